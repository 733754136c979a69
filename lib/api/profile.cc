// Looking into a profile, and building one.

#include <cstddef>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "api/handles.h"
#include "base/md5.h"
#include "format/raw.h"

namespace profvet::c_api {
namespace {

static_assert(PROFVET_LOOP_ENTRIES == format::kLoopEntries);
static_assert(PROFVET_IR_LEVEL == format::kIrLevel);
static_assert(PROFVET_CONTEXT_SENSITIVE == format::kContextSensitive);
static_assert(PROFVET_ENTRY_FIRST == format::kEntryFirst);
static_assert(PROFVET_ONE_BYTE_COUNTERS == format::kOneByteCounters);
static_assert(PROFVET_FUNCTION_ENTRY_ONLY == format::kFunctionEntryOnly);
static_assert(PROFVET_CALL_TARGETS == int{format::kCallTarget} &&
              PROFVET_MEMORY_SIZES == int{format::kMemopSize} &&
              PROFVET_VTABLES == int{format::kVtableTarget});
static_assert(sizeof(profvet_value) == sizeof(instr::ValueCount) &&
              offsetof(profvet_value, count) == offsetof(instr::ValueCount, count));

// The other flags announce data that cannot be built here.
constexpr uint64_t kBuildableFlags = PROFVET_LOOP_ENTRIES | PROFVET_IR_LEVEL |
                                     PROFVET_CONTEXT_SENSITIVE | PROFVET_ENTRY_FIRST |
                                     PROFVET_ONE_BYTE_COUNTERS | PROFVET_FUNCTION_ENTRY_ONLY;

bool IsValueKind(int kind) { return kind >= 0 && kind < int{format::kValueKinds}; }

template <typename T>
const T* ItemAt(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

const instr::Record* RecordAt(const profvet_profile* profile, size_t index) {
  return profile != nullptr ? ItemAt(profile->content.records, index) : nullptr;
}

// Null only if `array` is: an empty container's own pointer may be null too.
template <typename Array>
const typename Array::value_type* Lend(const Array* array, size_t* size) {
  static constexpr typename Array::value_type kNothing{};
  if (size != nullptr) *size = array != nullptr ? array->size() : 0;
  if (array == nullptr) return nullptr;
  return array->empty() ? &kNothing : array->data();
}

Result<instr::Record*> LastRecord(profvet_profile& profile) {
  if (profile.content.records.empty()) return Finding(kUsage, "add a function first");
  return &profile.content.records.back();
}

}  // namespace

// In a namespace, g++ does not take the visibility from the declarations in c.h.
#pragma GCC visibility push(default)
extern "C" {

uint64_t profvet_name_hash(const char* name, size_t size) {
  return Md5Hash(name != nullptr ? Bytes(name, size) : Bytes());
}

uint64_t profvet_profile_flags(const profvet_profile* profile) {
  return profile != nullptr ? profile->content.flags : 0;
}

int profvet_profile_encoding(const profvet_profile* profile) {
  if (profile == nullptr) return 0;
  const instr::Encoding encoding = profile->content.origin.encoding;
  if (encoding == instr::Encoding::kRaw) return PROFVET_RAW;
  return encoding == instr::Encoding::kIndexed ? PROFVET_INDEXED : PROFVET_TEXT;
}

uint32_t profvet_profile_version(const profvet_profile* profile) {
  return profile != nullptr ? profile->content.origin.version : 0;
}

size_t profvet_profile_functions(const profvet_profile* profile) {
  return profile != nullptr ? profile->content.records.size() : 0;
}

const void* profvet_profile_build_id(const profvet_profile* profile, size_t index, size_t* size) {
  return Lend(profile != nullptr ? ItemAt(profile->content.binary_ids, index) : nullptr, size);
}

const char* profvet_function_name(const profvet_profile* profile, size_t function, size_t* size) {
  const instr::Record* record = RecordAt(profile, function);
  const absl::string_view name = record != nullptr ? record->name.text() : "";
  return Lend(record != nullptr ? &name : nullptr, size);
}

uint64_t profvet_function_hash(const profvet_profile* profile, size_t function) {
  const instr::Record* record = RecordAt(profile, function);
  return record != nullptr ? record->hash : 0;
}

const uint64_t* profvet_function_counters(const profvet_profile* profile, size_t function,
                                          size_t* size) {
  const instr::Record* record = RecordAt(profile, function);
  return Lend(record != nullptr ? &record->counters : nullptr, size);
}

const uint8_t* profvet_function_bitmap(const profvet_profile* profile, size_t function,
                                       size_t* size) {
  const instr::Record* record = RecordAt(profile, function);
  return Lend(record != nullptr ? &record->bitmap : nullptr, size);
}

const profvet_value* profvet_function_site(const profvet_profile* profile, size_t function,
                                           int kind, size_t site, size_t* size) {
  const instr::Record* record = IsValueKind(kind) ? RecordAt(profile, function) : nullptr;
  return reinterpret_cast<const profvet_value*>(
      Lend(record != nullptr ? ItemAt(record->sites[kind], site) : nullptr, size));
}

profvet_profile* profvet_profile_new(uint64_t flags) {
  auto* const profile = TryToMake<profvet_profile>();
  TryToChange(profile, [&]() -> Status {
    profile->content.flags = flags;
    if ((flags & ~kBuildableFlags) == 0) return {};
    return Finding(kUsage, absl::StrCat("a built profile cannot have the flags 0x",
                                        absl::Hex(flags & ~kBuildableFlags)));
  });
  return profile;
}

void profvet_profile_free(profvet_profile* profile) { delete profile; }

int profvet_profile_add_build_id(profvet_profile* profile, const void* id, size_t size) {
  return TryToChange(profile, [&]() -> Status {
    if (id == nullptr || size == 0) return Finding(kUsage, "a build ID is empty");
    profile->content.binary_ids.emplace_back(static_cast<const char*>(id), size);
    return {};
  });
}

int profvet_profile_add_function(profvet_profile* profile, const char* name, size_t name_size,
                                 uint64_t hash, const uint64_t* counters, size_t size) {
  return TryToChange(profile, [&]() -> Status {
    RETURN_IF_ERROR(RequireArray(name, name_size));
    const absl::string_view text(name, name_size);
    if (counters == nullptr || size == 0) {
      Finding finding(kUsage, "a function has at least one counter");
      finding.function = std::string(text);
      return finding;
    }
    profile->content.records.push_back(
        {instr::Name(text), hash, std::vector<uint64_t>(counters, counters + size)});
    return {};
  });
}

int profvet_profile_set_bitmap(profvet_profile* profile, const uint8_t* bitmap, size_t size) {
  return TryToChange(profile, [&]() -> Status {
    RETURN_IF_ERROR(RequireArray(bitmap, size));
    ASSIGN_OR_RETURN(instr::Record* const record, LastRecord(*profile));
    record->bitmap.assign(bitmap, bitmap + size);
    return {};
  });
}

int profvet_profile_add_site(profvet_profile* profile, int kind, const profvet_value* values,
                             size_t size) {
  return TryToChange(profile, [&]() -> Status {
    RETURN_IF_ERROR(RequireArray(values, size));
    if (!IsValueKind(kind)) {
      return Finding(kUsage, absl::StrCat("there is no kind of value site ", kind));
    }
    ASSIGN_OR_RETURN(instr::Record* const record, LastRecord(*profile));
    instr::ValueSite& site = record->sites[kind].emplace_back();
    for (size_t i = 0; i < size; ++i) site.push_back({values[i].value, values[i].count});
    return {};
  });
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace profvet::c_api
