// The functions that programs call: those of <profvet/runtime.h>, and the rest of the stock
// runtime's that programs are known to declare for themselves.

#include <stdlib.h>

#include "profvet/runtime.h"
#include "runtime/continuous.h"
#include "runtime/core/buffer.h"
#include "runtime/guards.h"
#include "runtime/lifecycle.h"
#include "runtime/messages.h"
#include "runtime/naming.h"
#include "runtime/self.h"

namespace profvet::runtime {
namespace {

const Module& OwnModule() { return ThisModule().module; }

void CopyCurrentName(Region out) {
  const RuntimeLock lock;
  out[0] = '\0';
  if (HasPattern()) CurrentName(out);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
extern "C" {

void __llvm_profile_initialize_file() { InitializeFile(); }
int __llvm_profile_register_write_file_atexit() { return WriteAtExit() ? 0 : -1; }
void __llvm_profile_initialize() {
  InitializeFile();
  WriteAtExit();
}

int __llvm_profile_write_file() { return WriteNow() ? 0 : -1; }
int __llvm_profile_dump() { return Dump() ? 0 : -1; }
void __llvm_profile_set_dumped() { MarkDumped(); }
void __llvm_profile_reset_counters() { ResetCounts(); }
void __llvm_profile_set_filename(const char* pattern) { SetPattern(pattern); }
int __llvm_profile_set_file_object(FILE* file, int merge) {
  return SetFileObject(file, merge != 0) ? 0 : 1;
}

const char* __llvm_profile_get_filename() {
  char name[PATH_MAX];
  CopyCurrentName(name);
  const char* copy = strdup(name);
  return copy == nullptr ? "" : copy;
}

const char* __llvm_profile_get_path_prefix() {
  static char prefix[PATH_MAX];
  char name[PATH_MAX];
  CopyCurrentName(name);
  const char* slash = strrchr(name, '/');
  name[slash == nullptr ? 0 : slash + 1 - name] = '\0';
  const RuntimeLock lock;
  if (strcmp(prefix, name) != 0) Text(prefix) << name;
  return prefix;
}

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

#define PROFVET_SECTION_QUERIES(name, section)                         \
  const char* __llvm_profile_begin_##name() { return section.data(); } \
  const char* __llvm_profile_end_##name() { return section.data() + section.size(); }

PROFVET_SECTION_QUERIES(data, OwnModule().records)
PROFVET_SECTION_QUERIES(counters, OwnModule().counters)
PROFVET_SECTION_QUERIES(bitmap, OwnModule().bitmap)
PROFVET_SECTION_QUERIES(names, OwnModule().names)
PROFVET_SECTION_QUERIES(vtables, OwnModule().vtables)
PROFVET_SECTION_QUERIES(vtabnames, OwnModule().vtable_names)
PROFVET_SECTION_QUERIES(vnodes, ThisModule().value_nodes)
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

}  // namespace profvet::runtime
