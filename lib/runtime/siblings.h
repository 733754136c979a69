// Lets the copies of the runtime in one process find each other. They export no symbols, so each
// module has an ELF note that points to its link.

#ifndef PROFVET_RUNTIME_SIBLINGS_H_
#define PROFVET_RUNTIME_SIBLINGS_H_

namespace profvet::runtime {

// Modules from different releases meet here. A change of these fields needs a new note type.
struct ModuleLink {
  void (*write_late_counts)();
  // These two are set only in the executable's link.
  bool exiting;  // It has been asked to write at exit.
  bool emptied_file;
};

extern "C" [[gnu::visibility("hidden")]] ModuleLink profvet_module_link;

// All false if the executable does not have this runtime. It takes no lock.
ModuleLink ExecutableLink();
inline bool ProcessIsExiting() { return ExecutableLink().exiting; }

// Takes a lock of the loader.
void WriteLateCountsOfAllModules();

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_SIBLINGS_H_
