#include "runtime/hooks.h"

#include <errno.h>

#include "runtime/self.h"

namespace profvet::runtime {
namespace {

// Where a record points to its sites. It stays 0 until the records are known to have this version.
uint64_t sites_field = 0;
uint64_t last_timestamp = 0;

[[gnu::noinline]] void AddValueSlowly(uint64_t value, char* record, uint32_t site, uint64_t count) {
  const int saved_errno = errno;
  if (const Self& self = ThisModule(); self.version_matches && record != nullptr) {
    SetRelaxed(sites_field, self.module.fields.values_ptr);
    ValueGroup** sites = value_store.SitesOf(self.module, record);
    if (sites != nullptr) value_store.Add(sites[site], value, count);
  }
  errno = saved_errno;
}

[[gnu::always_inline]] inline void AddValue(uint64_t value, char* record, uint32_t site) {
  if (const uint64_t field = Relaxed(sites_field); field != 0 && record != nullptr) [[likely]] {
    if (ValueGroup** sites = Acquire(*reinterpret_cast<ValueGroup***>(record + field))) [[likely]] {
      return CountValue(value_store, sites[site], value);
    }
  }
  AddValueSlowly(value, record, site, 1);
}

}  // namespace

void RestartTimestamps() { SetRelaxed(last_timestamp, 0); }

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

[[gnu::aligned(64)]] void __llvm_profile_instrument_target(uint64_t value, char* record,
                                                           uint32_t site) {
  AddValue(value, record, site);
}

[[gnu::aligned(64)]] void __llvm_profile_instrument_memop(uint64_t size, char* record,
                                                          uint32_t site) {
  AddValue(MemopBucket(size), record, site);
}

void __llvm_profile_instrument_target_value(uint64_t value, char* record, uint32_t site,
                                            uint64_t count) {
  AddValueSlowly(value, record, site, count);
}

void __llvm_profile_set_timestamp(uint64_t* slot) {
  if (const uint64_t held = Relaxed(*slot); held != 0 && held != UINT64_MAX) return;
  SetRelaxed(*slot, __atomic_add_fetch(&last_timestamp, 1, __ATOMIC_RELAXED));
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace profvet::runtime
