// A shared object that is linked with the real archives of the runtime or the logger. The fuzzer
// makes up its sections, and sees its calls of libc.

#ifndef PROFVET_FUZZ_LOADED_LOADED_MODULE_H_
#define PROFVET_FUZZ_LOADED_LOADED_MODULE_H_

#include <cerrno>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/harness/memory_file.h"
#include "fuzz/loaded/module/symbol.h"
#include "runtime/core/memory.h"

namespace profvet::fuzz {

// The files of the modules that CMakeLists.txt lists, in that order.
const std::vector<Bytes>& ModuleImages();

// A call that a module is making. Unless the spy answers it, it is made afterwards.
struct LibcCall {
  absl::string_view name;
  LibcFunction real;
  int64_t* arguments;
  int error = errno;
  std::optional<int64_t> result;

  template <typename T = int>
  T Argument(size_t index) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(arguments[index]);
    } else {
      return static_cast<T>(arguments[index]);
    }
  }
  // Does nothing if it has a result already.
  int64_t Make();
  void Fail(int cause) { result = -1, error = cause; }
};

// One at a time, in a process that may be thrown away: the runtime changes the environment.
class LoadedModule {
 public:
  LoadedModule(Bytes image, std::function<void(LibcCall&)> spy)
      : file_(image), spy_(std::move(spy)) {}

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
  std::function<void(LibcCall&)> spy_;
  void* handle_ = nullptr;
  std::function<void()> on_hook_;
  std::map<std::string, runtime::Region> symbols_;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_LOADED_LOADED_MODULE_H_
