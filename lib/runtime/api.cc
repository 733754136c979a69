// The functions that programs call: those of <profvet/runtime.h>, and the rest of the stock
// runtime's that programs are known to declare for themselves.

#include "profvet/runtime.h"
#include "runtime/continuous.h"
#include "runtime/core/buffer.h"
#include "runtime/guards.h"
#include "runtime/lifecycle.h"
#include "runtime/naming.h"
#include "runtime/self.h"

namespace profvet::runtime {

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void __llvm_profile_initialize_file() { InitializeFile(); }
int __llvm_profile_register_write_file_atexit() { return WriteAtExit() ? 0 : -1; }
void __llvm_profile_initialize() {
  InitializeFile();
  WriteAtExit();
}

int __llvm_profile_write_file() { return WriteNow() ? 0 : -1; }
int __llvm_profile_dump() { return Dump() ? 0 : -1; }
void __llvm_profile_set_dumped() { SetDumped(); }
void __llvm_profile_reset_counters() { ResetCounts(); }
void __llvm_profile_set_filename(const char* pattern) { SetPattern(pattern); }
int __llvm_profile_set_file_object(FILE* file, int merge) {
  return SetFileObject(file, merge != 0) ? 0 : 1;
}

const char* __llvm_profile_get_filename() { return CopyOfFileName(); }
const char* __llvm_profile_get_path_prefix() { return FolderOfFile(); }

void __llvm_profile_set_dir_mode(unsigned mode) { folder_mode = mode; }
unsigned __llvm_profile_get_dir_mode() { return folder_mode; }

uint64_t __llvm_profile_get_size_for_buffer() { return PlanImage(OwnModule(), 0).end; }

int __llvm_profile_write_buffer(char* buffer) {
  if (!ThisModule().version_matches) return -1;
  WriteWithoutValues(OwnModule(), buffer);
  return 0;
}

uint64_t profvet_write_profile(char* buffer, uint64_t capacity) {
  if (!ThisModule().version_matches) return 0;
  const RuntimeLock lock;
  return WriteWithValues(OwnModule(), value_store, Region(buffer, capacity));
}

int __llvm_profile_check_compatibility(const char* profile, uint64_t size) {
  Image image;
  if (!ThisModule().version_matches) return 1;
  return CheckImage(OwnModule(), View(profile, size), {.values_optional = true}, image) == nullptr
             ? 0
             : 1;
}

int __llvm_profile_merge_from_buffer(const char* profile, uint64_t size) {
  if (!ThisModule().version_matches) return 1;
  const RuntimeLock lock;
  return MergeFromBuffer(OwnModule(), value_store, View(profile, size)) == nullptr ? 0 : 1;
}

uint64_t __llvm_profile_get_magic() { return format::kRawMagic64; }
uint64_t __llvm_profile_get_version() { return __llvm_profile_raw_version; }

int __llvm_profile_is_continuous_mode_enabled() {
  return PlannedMapping() != Mapping::kNone ? 1 : 0;
}
void __llvm_profile_enable_continuous_mode() { WantContinuousMode(true); }
void __llvm_profile_disable_continuous_mode() { WantContinuousMode(MappedCounters() != nullptr); }
// The system is asked instead.
void __llvm_profile_set_page_size(unsigned /*size*/) {}

// The archive may come before the program's objects, so this pulls queries.cc out of it.
uint64_t __llvm_profile_counter_entry_size();
[[gnu::used]] static uint64_t (*const pull_in_queries)() = __llvm_profile_counter_entry_size;
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace profvet::runtime
