// The stock runtime's functions for programs that read the profile sections themselves, or that
// write a profile from sections of their own.
//
// Three of them gained parameters with new raw versions. Each archive serves one version, so they
// read the parameters that this version has, all of them integers or pointers, as variadic ones.

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "runtime/core/buffer.h"
#include "runtime/guards.h"
#include "runtime/messages.h"
#include "runtime/naming.h"
#include "runtime/self.h"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, *-variadic-functions)
extern "C" {
[[gnu::weak, gnu::visibility("hidden")]] extern char __start___llvm_covinit[],
    __stop___llvm_covinit[], __start___llvm_orderfile[], __stop___llvm_orderfile[];
}

namespace profvet::runtime {
namespace {

using format::PaddingTo8;

// LLVM 13, the last release without relative pointers, counts records and counters instead.
bool SizesAreInBytes() { return format::RawHasRelativePointers(profvet_raw_version); }

uint64_t Distance(const void* begin, const void* end) { return AddressOf(end) - AddressOf(begin); }

uint64_t UnitsBetween(const void* begin, const void* end, uint64_t unit) {
  return RoundUp(Distance(begin, end), unit) / unit;
}

Region NextRange(va_list& arguments) {
  char* begin = va_arg(arguments, char*);
  return {begin, Distance(begin, va_arg(arguments, char*))};
}

// Reads the bounds of the records, the counters, the bitmap and the names.
Module ModuleOfRanges(char* first, va_list& arguments) {
  Module module = OwnModule();
  module.records = {first, Distance(first, va_arg(arguments, char*))};
  module.counters = NextRange(arguments);
  module.bitmap = format::RawHasBitmaps(profvet_raw_version) ? NextRange(arguments) : Region();
  module.names = NextRange(arguments);
  module.vtables = module.vtable_names = {};
  return module;
}

// The stock runtime's ProfDataIOVec and ProfDataWriter.
struct StockPiece {
  const void* data;
  size_t unit;
  size_t count;
  int is_padding;
};
struct StockWriter {
  uint32_t (*write)(StockWriter* self, StockPiece* pieces, uint32_t count);
};

}  // namespace

extern "C" {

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
const char* __llvm_profile_begin_covinit() { return __start___llvm_covinit; }
const char* __llvm_profile_end_covinit() { return __stop___llvm_covinit; }
const char* __llvm_profile_begin_orderfile() { return __start___llvm_orderfile; }

uint64_t __llvm_profile_counter_entry_size() { return OwnModule().counter_size(); }
uint8_t __llvm_profile_get_num_padding_bytes(uint64_t size) { return PaddingTo8(size); }

uint64_t __llvm_profile_get_num_data(const void* begin, const void* end) {
  return UnitsBetween(begin, end, OwnModule().fields.stride);
}

uint64_t __llvm_profile_get_data_size(const void* begin, const void* end) {
  return __llvm_profile_get_num_data(begin, end) *
         (SizesAreInBytes() ? OwnModule().fields.stride : 1);
}

uint64_t __llvm_profile_get_num_counters(const void* begin, const void* end) {
  return UnitsBetween(begin, end, OwnModule().counter_size());
}

uint64_t __llvm_profile_get_counters_size(const void* begin, const void* end) {
  return __llvm_profile_get_num_counters(begin, end) * OwnModule().counter_size();
}

uint64_t __llvm_profile_get_num_vtable(const void* begin, const void* end) {
  return Distance(begin, end) / kVtableStride;
}

#define PROFVET_SIZE_QUERY(name)                                           \
  uint64_t __llvm_profile_get_##name(const void* begin, const void* end) { \
    return Distance(begin, end);                                           \
  }

PROFVET_SIZE_QUERY(num_bitmap_bytes)
PROFVET_SIZE_QUERY(name_size)
PROFVET_SIZE_QUERY(vtable_section_size)

// Takes the size of each part of a profile, and then a place for the padding that follows it.
int __llvm_profile_get_padding_sizes_for_counters(uint64_t records_size, ...) {
  const uint32_t raw = profvet_raw_version;
  const size_t parts = 3 + format::RawHasBitmaps(raw) + format::RawHasUniformCounters(raw) +
                       2 * format::RawHasVtables(raw);
  uint64_t paddings[7] = {0};
  va_list arguments;
  va_start(arguments, records_size);
  for (uint64_t& padding : std::span(paddings + 1, parts - 1)) {
    padding = PaddingTo8(va_arg(arguments, uint64_t));
  }
  if (!SizesAreInBytes()) paddings[1] = 0;
  for (const uint64_t padding : std::span(paddings, parts)) {
    if (uint64_t* place = va_arg(arguments, uint64_t*)) *place = padding;
  }
  va_end(arguments);
  return 0;
}

uint64_t __llvm_profile_get_size_for_buffer_internal(char* records, ...) {
  va_list arguments;
  va_start(arguments, records);
  Module module = ModuleOfRanges(records, arguments);
  if (format::RawHasVtables(profvet_raw_version)) {
    module.vtables = NextRange(arguments);
    module.vtable_names = NextRange(arguments);
  }
  va_end(arguments);
  return PlanImage(module, 0).end;
}

int __llvm_profile_write_buffer_internal(char* buffer, char* records, ...) {
  va_list arguments;
  va_start(arguments, records);
  const Module module = ModuleOfRanges(records, arguments);
  va_end(arguments);
  if (!ThisModule().version_matches) return -1;
  WriteWithoutValues(module, buffer);
  return 0;
}

// Returns their size, or -1.
int __llvm_write_binary_ids(StockWriter* writer) {
  const View ids = OwnModule().binary_ids;
  StockPiece piece = {ids.data(), 1, ids.size(), 0};
  return writer == nullptr || writer->write(writer, &piece, 1) == 0 ? ids.size() : -1;
}

const char* __llvm_profile_iterate_data(const char* record) {
  return record + OwnModule().fields.stride;
}

void* __llvm_get_function_addr(const char* record) {
  return Load<void*>(record + OwnModule().fields.function_ptr);
}

void __llvm_profile_set_num_value_sites(char* record, uint32_t kind, uint16_t sites) {
  Store(record + OwnModule().fields.num_value_sites + 2 * kind, sites);
}

void __llvm_profile_recursive_mkdir(const char* path) {
  const RuntimeLock lock;
  if (lock.held()) MakeParentFolders(path);
}

// Appends what -forder-file-instrumentation has recorded to the profile's name plus ".order".
int __llvm_orderfile_write_file() {
  RuntimeLock lock;
  Scratch name(2 * PATH_MAX);
  if (!lock.held() || !name.ok() || !HasPattern()) return -1;
  lock.EnterCriticalSection();
  CurrentName(name.region().first(PATH_MAX));
  Text(name.region().subspan(strlen(name.data()))) << ".order";
  const int fd = open(name.data(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (fd < 0) return -1;
  const char* order = __start___llvm_orderfile;
  const int error = WriteQuietly(fd, View(order, Distance(order, __stop___llvm_orderfile)));
  return (close(fd) == 0 || errno == EINTR) && error == 0 ? 0 : -1;
}

int __llvm_orderfile_dump() { return __llvm_orderfile_write_file(); }
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, *-variadic-functions)

}  // namespace profvet::runtime
