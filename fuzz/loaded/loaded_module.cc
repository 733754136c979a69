#include "fuzz/loaded/loaded_module.h"

#include <dlfcn.h>

#include <cstdlib>

#include "fuzz/harness/target.h"
#include "fuzz/loaded/module/symbol.h"

extern "C" const char profvet_fuzz_module_images[];

namespace profvet::fuzz {

const std::vector<Bytes>& ModuleImages() {
  static std::vector<Bytes> images;
  for (const char* at = images.empty() ? profvet_fuzz_module_images : images.back().end();
       Load<uint32_t>(at) != 0; at = images.back().end()) {
    images.emplace_back(at + 4, Load<uint32_t>(at));
  }
  return images;
}

void LoadedModule::Load(std::function<void()> fill) {
  static LoadedModule* loading;
  loading = this;
  on_hook_ = std::move(fill);
  const ModuleHook hook = [](const ModuleSymbol* symbol) {
    for (; symbol != nullptr && symbol->name != nullptr; ++symbol) {
      loading->symbols_[symbol->name] = {static_cast<char*>(symbol->address), symbol->size};
    }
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
