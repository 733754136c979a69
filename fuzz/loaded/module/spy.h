// What each module has: the way to the fuzzer, and a wrapper for each function in SPIED_CALLS.

#ifndef PROFVET_FUZZ_LOADED_MODULE_SPY_H_
#define PROFVET_FUZZ_LOADED_MODULE_SPY_H_

#include <stdlib.h>

#include "symbol.h"

inline profvet::fuzz::ModuleHook hook = nullptr;
inline profvet::fuzz::LibcSpy spy = nullptr;

inline void Introduce(const profvet::fuzz::ModuleSymbol* symbols) {
  const char* address = getenv(profvet::fuzz::kModuleHookVariable);
  hook = reinterpret_cast<profvet::fuzz::ModuleHook>(strtoull(address, nullptr, 10));
  hook(symbols);
}

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define SPY(name)                                                                          \
  extern "C" [[gnu::visibility("default")]] int64_t __real_##name(int64_t, ...);           \
  extern "C" [[gnu::used]] inline int64_t __wrap_##name(int64_t a, int64_t b, int64_t c,   \
                                                        int64_t d, int64_t e, int64_t f) { \
    int64_t arguments[] = {a, b, c, d, e, f};                                              \
    return spy(#name, __real_##name, arguments);                                           \
  }
SPIED_CALLS
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

#endif  // PROFVET_FUZZ_LOADED_MODULE_SPY_H_
