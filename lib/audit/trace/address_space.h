// The memory of a traced process: its modules, their counters and the breakpoints in them.

#ifndef PROFVET_AUDIT_TRACE_ADDRESS_SPACE_H_
#define PROFVET_AUDIT_TRACE_ADDRESS_SPACE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/ledger/event.h"
#include "audit/trace/image.h"
#include "audit/trace/tracee.h"
#include "os/input_file.h"

namespace profvet::audit {

// The file that holds a module's live counters in continuous mode.
struct CounterMapping {
  Descriptor file;  // Not valid if the audit has none to spare; then `path` is opened each time.
  FileId id;
  std::string path;
  uint64_t offset = 0;
};

// An image in one process.
struct Module {
  std::shared_ptr<const Image> image;
  uint64_t bias = 0;
  FileId file;
  bool armed = false;
  bool code_differs = false;  // From the file's, so it gets no breakpoints.

  std::string pattern;
  bool pattern_from_environment = false;
  bool renamed = false;
  std::string directory;  // Where the process was when the pattern was set.
  bool dumped = false;
  bool merging = false;  // Its counters may hold part of a pool file's.
  bool damage_reported = false;
  std::shared_ptr<CounterMapping> mapping;

  bool IsAudited() const {
    return image->layout != nullptr && image->obstacle.empty() && !code_differs;
  }
  uint64_t id() const { return bias + image->counters.address; }
};

// Shared by threads, and by a vfork child with its parent. All events carry the pid of the process
// that made it. A `tid` is any stopped thread that uses it.
class AddressSpace {
 public:
  struct Breakpoint {
    std::shared_ptr<Module> module;
    const Hook* hook = nullptr;
  };

  AddressSpace(Tid owner, ImageCache& images, const EventSink& sink)
      : owner_(owner), images_(images), sink_(sink) {}

  // The copy that a fork gave to `child`.
  std::shared_ptr<AddressSpace> ForkedInto(Tid child) const;

  Tid owner() const { return owner_; }
  std::vector<std::shared_ptr<Module>> Audited() const;
  bool SeesExit() const;

  // Finds the modules that came and went, and arms their breakpoints.
  void Rescan(Tid tid);
  // At the dynamic linker's hook.
  void OnLoaderChange(Tid tid, const Module& loader);
  // At a hook in an audited module's runtime. `argument` is the function's first.
  void OnRuntimeCall(Tid tid, Module& module, Hook::Kind kind, uint64_t argument) const;
  // Around a call that may make the process unreadable. Breakpoints could not be lifted afterwards,
  // so they are lifted before, and planted again if the process can still be read.
  void BeforePossibleLockOut(Tid tid);
  void AfterPossibleLockOut(Tid tid);
  // Plants every breakpoint again, in a child whose parent may have had one lifted at the fork.
  void Replant(Tid tid);

  std::optional<Breakpoint> BreakpointAt(uint64_t address) const;
  void Rearm(Tid tid, uint64_t address) const;
  // Arms or lifts the breakpoint on fclose. False if there is none.
  bool StopAtClose(Tid tid, bool stop) const;

  bool Read(Tid tid, uint64_t address, char* into, size_t size) const;
  std::string ReadString(Tid tid, uint64_t address) const;

  // An event about `module`, with nothing else filled in.
  Event EventAbout(EventKind kind, const Module& module) const;
  // The same, with the counters in memory if they can be read.
  Event Look(Tid tid, EventKind kind, const Module& module) const;
  void Emit(const Event& event) const { sink_(event); }
  void EmitUnobserved(std::string reason) const;
  void EmitUnobserved(const Module& module, std::string reason) const;
  void Sample(const Module& module) const;
  void Snapshot(Tid tid, const Module& module) const;
  void SnapshotAll(Tid tid) const;
  // Reports overwritten records, and a used-up pool of value nodes.
  void InspectForDamage(Tid tid, Module& module) const;

 private:
  void Admit(Tid tid, Module& module);
  void ArmAll(Tid tid);
  void Disarm(Tid tid, Module& module) const;
  Event TryToLook(Tid tid, EventKind kind, const Module& module) const;
  void Introduce(Event& event, const Module& module) const;
  std::optional<uint64_t> FirstChangedRecord(Tid tid, const Module& module) const;

  Tid owner_;
  ImageCache& images_;
  const EventSink& sink_;
  std::vector<std::shared_ptr<Module>> modules_;  // Those that are instrumented or have hooks.
  std::vector<std::pair<uint64_t, FileId>> other_code_;  // Mappings that need no second look.
  int lock_outs_under_way_ = 0;
  bool locked_out_ = false;
  Descriptor memory_file_;  // Opened before a lock-out, it still works afterwards.
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_ADDRESS_SPACE_H_
