// Records as views. A merge hands its sums to the indexed writer in this form, which takes a
// quarter of the memory of a Record, and no allocation for each.

#ifndef PROFVET_INSTR_IO_FLAT_RECORDS_H_
#define PROFVET_INSTR_IO_FLAT_RECORDS_H_

#include <memory>
#include <vector>

#include "instr/io/profile.h"
#include "instr/io/sections.h"

namespace profvet::instr {

// What most records lack. See Record.
struct FlatExtras {
  absl::Span<const uint8_t> bitmap;
  absl::Span<const uint64_t> uniform_counters;
  absl::Span<const uint8_t> uniformity;
  ValueBlock values;
};
inline constexpr FlatExtras kNoExtras;

bool HasExtras(const Record& record);

// The records of one name mostly share its text, which may be long.
inline bool IsSameName(Bytes a, Bytes b) {
  return a.size() == b.size() && (a.data() == b.data() || a == b);
}

struct FlatRecord {
  uint64_t name_ref = 0;
  Bytes name;
  uint64_t hash = 0;
  absl::Span<const uint64_t> counters;
  const FlatExtras* extras = &kNoExtras;

  bool HasNameOf(const FlatRecord& other) const {
    return name_ref == other.name_ref && IsSameName(name, other.name);
  }
  Record WithoutName() const;
};

struct FlatRecords {
  std::vector<FlatRecord> list;                      // By name ref, then name, then hash.
  std::vector<std::shared_ptr<const void>> storage;  // Keeps what they view.
};

// The result also views `records`. Fails if a site has more values than a file can hold.
Result<FlatRecords> Flatten(const std::vector<Record>& records);
std::vector<Record> Unflatten(const FlatRecords& flat, unsigned threads = 1);

// Drops each name whose records have only zero counters and zero bitmaps.
void MakeSparse(FlatRecords& flat);

// How many of `threads` are worth starting for work on this many records.
unsigned ThreadsFor(size_t records, unsigned threads);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_FLAT_RECORDS_H_
