#include "runtime/core/memory.h"

#include <errno.h>

#include "runtime/core/sandbox.h"

namespace profvet::runtime {
namespace {

// Small scratch memory comes from here, so that it costs neither stack nor a system call. Any
// thread or signal handler claims a run of units by setting their bits.
constexpr size_t kScratchUnit = 512;
constexpr size_t kLargestSmallScratch = 4096;
alignas(64) char small_scratch[64 * kScratchUnit];
uint64_t claimed_units = 0;

}  // namespace

bool Populate(char* start, size_t size) {
  constexpr int kPopulateForWriting = 23;  // MADV_POPULATE_WRITE, of Linux 5.14.
  const size_t lead = AddressOf(start) % PageSize();
  errno = ENOSYS;
  return !InSandbox() && madvise(start - lead, lead + size, kPopulateForWriting) == 0;
}

Scratch::Scratch(size_t size) : data_(small_scratch), size_(size) {
  if (size == 0) return;
  if (size <= kLargestSmallScratch) {
    const size_t count = RoundUp(size, kScratchUnit) / kScratchUnit;
    uint64_t claimed = __atomic_load_n(&claimed_units, __ATOMIC_RELAXED);
    for (size_t first = 0; first + count <= 64; ++first) {
      const uint64_t units = ((uint64_t{1} << count) - 1) << first;
      if ((claimed & units) != 0 ||
          !__atomic_compare_exchange_n(&claimed_units, &claimed, claimed | units, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
        continue;
      }
      units_ = units;
      data_ += first * kScratchUnit;
      memset(data_, 0, size);
      return;
    }
  }
  data_ = MapZeros(size).data();
}

Scratch::~Scratch() {
  if (units_ != 0) {
    __atomic_fetch_and(&claimed_units, ~units_, __ATOMIC_RELEASE);
  } else if (size_ != 0 && data_ != nullptr) {
    munmap(data_, size_);
  }
}

}  // namespace profvet::runtime
