// Zydis is loaded when it is needed, since linking its shared library would slow the start of every
// command, and make it a dependency of programs that link profvet.

#include "program/zydis.h"

#include <dlfcn.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "base/rules.h"

namespace profvet::program {

Result<ZydisFunctions> FindZydis() {
  const std::string release =
      absl::StrCat(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), ".", ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
  const std::string name = "libZydis.so." + release;
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const auto find = [&]<typename Function>(Function*& function, const char* symbol) {
    function = reinterpret_cast<Function*>(dlsym(library, symbol));
    return function != nullptr;
  };
  ZydisFunctions zydis;
  if (library != nullptr && find(zydis.init, "ZydisDecoderInit") &&
      find(zydis.enable_mode, "ZydisDecoderEnableMode") &&
      find(zydis.decode, "ZydisDecoderDecodeInstruction")) {
    return zydis;
  }
  Finding finding(kUnsupported,
                  absl::StrCat("cannot decode x86-64 code: ", absl::NullSafeStringView(dlerror())));
  finding.remedy =
      absl::StrCat("Install the package that holds ", name, " (in Debian, libzydis", release, ").");
  return finding;
}

}  // namespace profvet::program
