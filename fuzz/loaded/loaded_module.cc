#include "fuzz/loaded/loaded_module.h"

#include <dlfcn.h>

#include <cstdlib>

#include "fuzz/harness/embedded.h"
#include "fuzz/harness/target.h"

extern "C" const char profvet_fuzz_module_images[];

namespace profvet::fuzz {

const std::vector<Bytes>& ModuleImages() {
  static const std::vector<Bytes> images = EmbeddedFiles(profvet_fuzz_module_images);
  return images;
}

int64_t LibcCall::Make() {
  if (result) return *result;
  errno = error;
  result = real(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  error = errno;
  return *result;
}

void LoadedModule::Load(std::function<void()> fill) {
  static LoadedModule* loading;
  loading = this;
  on_hook_ = std::move(fill);
  static const LibcSpy spy = [](const char* name, LibcFunction real, int64_t* arguments) {
    LibcCall call{name, real, arguments};
    loading->spy_(call);
    const int64_t result = call.Make();
    errno = call.error;
    return result;
  };
  const ModuleHook hook = [](const ModuleSymbol* symbol) {
    for (; symbol != nullptr && symbol->name != nullptr; ++symbol) {
      loading->symbols_[symbol->name] = {static_cast<char*>(symbol->address), symbol->size};
    }
    *reinterpret_cast<LibcSpy*>(loading->Object("spy").data()) = spy;
    loading->on_hook_();
  };
  setenv(kModuleHookVariable, std::to_string(reinterpret_cast<uintptr_t>(hook)).c_str(), 1);
  handle_ = dlopen(path().c_str(), RTLD_NOW);
  if (handle_ == nullptr) Violated("the module can be loaded", dlerror());
}

void LoadedModule::Unload(std::function<void()> late) {
  on_hook_ = std::move(late);
  dlclose(handle_);
}

runtime::Region LoadedModule::Object(const std::string& name) const {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? runtime::Region() : found->second;
}

}  // namespace profvet::fuzz
