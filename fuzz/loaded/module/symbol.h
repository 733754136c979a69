// What a module shows the fuzzer that loads it.

#ifndef PROFVET_FUZZ_LOADED_MODULE_SYMBOL_H_
#define PROFVET_FUZZ_LOADED_MODULE_SYMBOL_H_

#include <stddef.h>
#include <stdint.h>

namespace profvet::fuzz {

struct ModuleSymbol {
  const char* name;  // Null at the end of the list.
  void* address;
  size_t size = 0;
};

// Stands between the module and a function of libc, whose arguments are all integers or pointers.
using LibcFunction = int64_t (*)(int64_t, ...);
using LibcSpy = int64_t (*)(const char* name, LibcFunction real, int64_t* six_arguments);

// Gets the symbols before the runtime starts, and null from a destructor after it has written.
using ModuleHook = void (*)(const ModuleSymbol*);
inline constexpr char kModuleHookVariable[] = "PROFVET_FUZZ_MODULE_HOOK";

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_LOADED_MODULE_SYMBOL_H_
