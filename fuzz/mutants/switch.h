// The run-time switch of the mutants. The `mutants` preset puts this at the top of every source
// file, and pass.cc calls it. It needs only libc, since the profile runtime has mutants too.

#ifndef PROFVET_FUZZ_MUTANTS_SWITCH_H_
#define PROFVET_FUZZ_MUTANTS_SWITCH_H_

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace profvet::mutants {

inline constexpr size_t kHitSlots = size_t{1} << 21;  // As in mutant.py.

inline bool has_settings = false;
inline uint32_t chosen = 0;
inline uint32_t* hits = nullptr;

// $PROFVET_MUTANT is the mutant to switch on. In the file $PROFVET_MUTANT_HITS, all processes count
// how often each mutant would have changed a value or a path.
[[gnu::constructor(1), gnu::used]] inline void ReadSettings() {
  if (has_settings) return;
  has_settings = true;
  if (const char* id = std::getenv("PROFVET_MUTANT")) chosen = std::strtoul(id, nullptr, 10);
  const char* path = std::getenv("PROFVET_MUTANT_HITS");
  if (path == nullptr) return;
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  void* mapping =
      mmap(nullptr, kHitSlots * sizeof(*hits), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapping != MAP_FAILED) hits = static_cast<uint32_t*>(mapping);
  close(file);
}

// It gives no feedback, so that a fuzzer is not led to the mutants.
extern "C" [[gnu::used, gnu::noinline, clang::no_sanitize("coverage")]] inline bool
ProfvetMutantIsOn(uint32_t id, bool differs) {
  if (!has_settings) ReadSettings();  // The profile runtime starts before every constructor.
  if (hits != nullptr && differs) ++hits[id % kHitSlots];
  return id == chosen;
}

}  // namespace profvet::mutants

#endif  // PROFVET_FUZZ_MUTANTS_SWITCH_H_
