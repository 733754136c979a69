// The entry points for AFL++'s persistent-mode driver.
//
// The product is compiled once, with libFuzzer's inline edge counters. After each run they are
// folded into AFL++'s map, so that no second build with AFL++'s instrumentation is needed.

#include <csignal>
#include <cstring>

#include "fuzz/harness/run.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
extern uint8_t __start___sancov_cntrs[];
extern uint8_t __stop___sancov_cntrs[];
extern uint8_t* __afl_area_ptr;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

namespace fuzz = profvet::fuzz;

constexpr size_t kAflMapSize = 1 << 16;
const fuzz::Target* target = nullptr;

[[clang::no_sanitize("address", "undefined")]] void PublishCounters() {
  uint8_t* const counters = __start___sancov_cntrs;
  const size_t size = __stop___sancov_cntrs - counters;
  for (size_t i = 0; i < size;) {
    uint64_t eight = 1;
    if (i + 8 <= size) std::memcpy(&eight, counters + i, 8);
    if (eight == 0) {
      i += 8;
      continue;
    }
    __afl_area_ptr[i % kAflMapSize] += std::exchange(counters[i], 0);
    ++i;
  }
}

// AFL++ keeps a crash only if its map is new.
void PublishAndAbort(int) {
  PublishCounters();
  std::signal(SIGABRT, SIG_DFL);
  std::raise(SIGABRT);
}

}  // namespace

extern "C" {

int LLVMFuzzerInitialize(int*, char*** arguments) {
  target = &fuzz::ChosenTarget(**arguments);
  std::signal(SIGABRT, PublishAndAbort);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::Run(*target, profvet::Bytes(reinterpret_cast<const char*>(data), size));
  PublishCounters();
  return 0;
}

}  // extern "C"
