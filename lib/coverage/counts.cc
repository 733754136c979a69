#include "coverage/counts.h"

#include <algorithm>
#include <utility>

#include "base/saturating.h"
#include "format/indexed.h"
#include "instr/io/indexed_reader.h"

namespace profvet::coverage {

Result<ProfileCounts> ProfileCounts::FromIndexed(Bytes file, bool with_names) {
  constexpr size_t kSmallestItem = 48;
  ASSIGN_OR_RETURN(const instr::IndexedFile indexed, instr::IndexedFile::Open(file));
  ProfileCounts counts;
  if (const auto directory = indexed.ReadDirectory(); directory.ok()) {
    const size_t names = std::min<uint64_t>(directory->num_names, file.size() / kSmallestItem);
    counts.records_.reserve(names + names / 64);
    counts.first_of_name_.reserve(names);
  }
  const auto copy = [&](Bytes bytes) {
    return Bytes(counts.stored_.Keep(bytes).data(), bytes.size());
  };
  // A walk over all records costs about as much as looking each one up, and it notices damage.
  RETURN_IF_ERROR(indexed.ForEachRecord([&](const instr::IndexedRecord& record) {
    counts.Add(record.stored_name_ref,
               {record.hash, with_names ? copy(record.name) : "", copy(record.counters),
                copy(record.bitmap), record.bitmap_stride});
  }));
  ASSIGN_OR_RETURN(instr::Profile rest, indexed.ReadAllButRecords());
  counts.flags_ = rest.flags;
  counts.binary_ids_ = std::move(rest.binary_ids);
  counts.has_old_bitmaps_ = !format::IndexedHasNewBitmapMeaning(indexed.version());
  return counts;
}

ProfileCounts ProfileCounts::FromProfile(const instr::Profile& profile) {
  ProfileCounts counts;
  counts.flags_ = profile.flags;
  counts.binary_ids_ = profile.binary_ids;
  counts.has_old_bitmaps_ = profile.origin.encoding == instr::Encoding::kIndexed &&
                            !format::IndexedHasNewBitmapMeaning(profile.origin.version);
  size_t size = 0;
  for (const instr::Record& record : profile.records) {
    size += record.counters.size() * 8 + record.bitmap.size();
  }
  char* unused = counts.stored_.Keep(std::vector<char>(size)).data();
  for (const instr::Record& record : profile.records) {
    const size_t counters_size = record.counters.size() * 8;
    const Record* twin = counts.Find(record.name.ref(), record.hash);
    char* sum = unused;
    if (twin == nullptr) {
      counts.Add(record.name.ref(), {record.hash, record.name.text(), Bytes(sum, counters_size),
                                     Bytes(sum + counters_size, record.bitmap.size())});
      unused += counters_size + record.bitmap.size();
    } else if (twin->counters.size() == counters_size &&
               twin->bitmap.size() == record.bitmap.size()) {
      sum += twin->counters.data() - unused;
    } else {
      continue;
    }
    for (const uint64_t counter : record.counters) {
      Store(sum, SaturatingAdd(Load<uint64_t>(sum), counter));
      sum += 8;
    }
    for (const uint8_t bits : record.bitmap) *sum++ |= bits;
  }
  return counts;
}

void ProfileCounts::Add(uint64_t name_hash, const Record& record) {
  const uint32_t index = records_.size();
  records_.push_back(record);
  const auto [first, is_new] = first_of_name_.try_emplace(name_hash, index);
  if (!is_new) records_[index].next = std::exchange(records_[first->second].next, index);
}

const ProfileCounts::Record* ProfileCounts::FindName(uint64_t name_hash) const {
  const auto found = first_of_name_.find(name_hash);
  return found == first_of_name_.end() ? nullptr : &records_[found->second];
}

const ProfileCounts::Record* ProfileCounts::Find(uint64_t name_hash, uint64_t hash) const {
  const Record* record = FindName(name_hash);
  while (record != nullptr && record->hash != hash) record = NextOfName(*record);
  return record;
}

}  // namespace profvet::coverage
