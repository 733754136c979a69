// A shared object that is linked with the runtime's real archives, and whose sections are made up.

#ifndef PROFVET_FUZZ_LOADED_LOADED_MODULE_H_
#define PROFVET_FUZZ_LOADED_LOADED_MODULE_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "fuzz/harness/memory_file.h"
#include "runtime/core/memory.h"

namespace profvet::fuzz {

// The files of the modules that CMakeLists.txt lists, in that order.
const std::vector<Bytes>& ModuleImages();

// One at a time, in a process that may be thrown away: the runtime changes the environment.
class LoadedModule {
 public:
  explicit LoadedModule(Bytes image) : file_(image) {}

  // `fill` runs before the runtime starts, and `late` after it has written at the unloading.
  void Load(std::function<void()> fill);
  void Unload(std::function<void()> late);

  const std::string& path() const { return file_.path(); }
  // See module/module.cc for the names. Empty if the module has no such object.
  runtime::Region Object(const std::string& name) const;
  template <typename Return = uint64_t, typename... Arguments>
  Return Call(const std::string& name, Arguments... arguments) const {
    return reinterpret_cast<Return (*)(Arguments...)>(Object(name).data())(arguments...);
  }

 private:
  MemoryFile file_;
  void* handle_ = nullptr;
  std::function<void()> on_hook_;
  std::map<std::string, runtime::Region> symbols_;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_LOADED_LOADED_MODULE_H_
