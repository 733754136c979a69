#include "fuzz/harness/run.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/threshold.h"

// Null unless a sanitizer runtime is linked.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t),
                                                            void (*)(const volatile void*));
[[gnu::weak]] size_t __sanitizer_get_allocated_size_fast(const volatile void*);
[[gnu::weak]] void __sanitizer_print_stack_trace();
}
// NOLINTEND(bugprone-reserved-identifier)

namespace profvet::fuzz {
namespace {

constexpr int64_t kNoLimit = INT64_MAX / 2;
std::atomic<int64_t> heap_left = kNoLimit;

void OnMalloc(const volatile void*, size_t size) {
  const auto left = heap_left -= size;
  if (left >= 0) return;
  heap_left = kNoLimit;
  __sanitizer_print_stack_trace();
  Violated("memory stays in proportion to the input");
}

void OnFree(const volatile void* block) { heap_left += __sanitizer_get_allocated_size_fast(block); }

// The input's size chooses, so that a failure comes back with its input and an engine can steer.
size_t ThresholdCapFor(Bytes input) {
  constexpr size_t kCaps[] = {SIZE_MAX, 1, 3, SIZE_MAX, 20, 300, 4000};
  return kCaps[input.size() % std::size(kCaps)];
}

}  // namespace

const Target& ChosenTarget(absl::string_view program) {
  const Target* target = FindTarget(program.substr(program.rfind('/') + 1));
  if (const char* name = std::getenv("PROFVET_FUZZ_TARGET"); !target && name) {
    target = FindTarget(name);
  }
  if (target != nullptr) return *target;
  std::fputs("Set PROFVET_FUZZ_TARGET to a name that `scripts/fuzz --list` prints.\n", stderr);
  std::exit(2);
}

void Run(const Target& target, Bytes input) {
  [[maybe_unused]] static const bool hooked =
      __sanitizer_get_allocated_size_fast != nullptr &&
      __sanitizer_install_malloc_and_free_hooks(OnMalloc, OnFree) != 0;
  const std::vector<char> exact(input.begin(), input.end());
  threshold_cap = ThresholdCapFor(input);
  heap_left = target.memory_floor + target.memory_per_byte * input.size();
  target.run(Bytes(exact.data(), exact.size()));
  heap_left = kNoLimit;
}

std::string Generate(const Target& target, Random& random) {
  if (target.generate != nullptr) return target.generate(random);
  return random.String(random.Between(1, std::min<size_t>(target.largest_input, 1024)));
}

std::optional<std::string> Mutate(const Target& target, Bytes input, Random& random) {
  std::string result;
  if (random.OneIn(16)) {
    result = Generate(target, random);
  } else if (target.mutate != nullptr && random.OneIn(2)) {
    result = target.mutate(input, random);
  }
  if (result.empty() || result.size() > target.largest_input || result == input) {
    return std::nullopt;
  }
  return result;
}

}  // namespace profvet::fuzz
