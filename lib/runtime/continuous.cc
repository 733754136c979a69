#include "runtime/continuous.h"

#include <errno.h>
#include <fcntl.h>

#include "runtime/core/file_writes.h"
#include "runtime/naming.h"
#include "runtime/self.h"

namespace profvet::runtime {
namespace {

char* mapped_counters = nullptr;
uint64_t mapped_bitmap_distance = 0;

// `place` may be null. Returns null on failure.
char* MapRange(int fd, uint64_t offset, uint64_t size, char* place) {
  // A count that lands in a hole on a full disk would raise SIGBUS.
  if (!Reserve(fd, offset, size) && IsDiskFull(errno)) return nullptr;
  // A kernel rounds the size up itself, but an emulator with larger pages than its host's does not.
  void* pages =
      mmap(place, RoundUp(size, PageSize()), PROT_READ | PROT_WRITE,
           MAP_SHARED | (place == nullptr ? 0 : MAP_FIXED), fd, static_cast<off_t>(offset));
  return pages == MAP_FAILED ? nullptr : static_cast<char*>(pages);
}

int MapInPlace(const Module& module, int fd, uint64_t counters, uint64_t bitmap) {
  if (!module.bitmap.empty() &&
      MapRange(fd, bitmap, module.bitmap.size(), module.bitmap.data()) == nullptr) {
    return errno;
  }
  if (MapRange(fd, counters, module.counters.size(), module.counters.data()) == nullptr) {
    const int error = errno;
    // The bitmap must not stay in the file alone, where a reset would clear the bits of other runs.
    if (mapped_counters == nullptr && !module.bitmap.empty()) {
      [[maybe_unused]] const void* zeros =
          mmap(module.bitmap.data(), RoundUp(module.bitmap.size(), PageSize()),
               PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    }
    return error;
  }
  mapped_counters = module.counters.data();
  return 0;
}

int MapElsewhere(const Module& module, int fd, uint64_t counters, uint64_t bitmap) {
  const uint64_t lead = counters % PageSize();
  // Running functions hold the bias in a register, so a second mapping must not move anything.
  if (mapped_counters != nullptr && (AddressOf(mapped_counters) % PageSize() != lead ||
                                     mapped_bitmap_distance != bitmap - counters)) {
    return EINVAL;
  }
  char* pages = MapRange(fd, counters - lead, lead + bitmap - counters + module.bitmap.size(),
                         mapped_counters == nullptr ? nullptr : mapped_counters - lead);
  if (pages == nullptr) return errno;
  mapped_counters = pages + lead;
  mapped_bitmap_distance = bitmap - counters;
  const auto bias = [](const char* to, View from) {
    return static_cast<intptr_t>(AddressOf(to) - AddressOf(from.data()));
  };
  __llvm_profile_counter_bias = bias(mapped_counters, module.counters);
  if (ThisModule().bitmap_is_relocatable) {
    __llvm_profile_bitmap_bias = bias(mapped_counters + mapped_bitmap_distance, module.bitmap);
  }
  return 0;
}

}  // namespace

Mapping PlannedMapping() {
  if (!WantsContinuousMode()) return Mapping::kNone;
  // Relocation needs no padding in the file, so the stock runtime can add to the same pool.
  if (ThisModule().is_relocatable) return Mapping::kRelocated;
  return ThisModule().has_own_pages ? Mapping::kInPlace : Mapping::kNone;
}

int MapCounters(int fd, const Placement& placement) {
  const auto map = PlannedMapping() == Mapping::kInPlace ? MapInPlace : MapElsewhere;
  return map(ThisModule().module, fd, placement.start + placement.image.counters,
             placement.start + placement.image.bitmap);
}

char* MappedCounters() { return mapped_counters; }

}  // namespace profvet::runtime
