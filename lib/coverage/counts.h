// A profile's counters, as coverage looks them up.

#ifndef PROFVET_COVERAGE_COUNTS_H_
#define PROFVET_COVERAGE_COUNTS_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/bytes.h"
#include "base/status.h"
#include "coverage/pool.h"
#include "instr/io/profile.h"

namespace profvet::coverage {

class ProfileCounts {
 public:
  struct Record {
    uint64_t hash = 0;
    absl::string_view name;
    Bytes counters;  // Little-endian u64s.
    Bytes bitmap;    // MC/DC. Only every `bitmap_stride`th byte holds bits.
    uint32_t bitmap_stride = 1;
    uint32_t next = 0;  // The index of the next record of this name, or 0.
  };

  // A profile of a program that never ran.
  ProfileCounts() = default;
  // Copies what it needs of `file`. Names are most of a profile, and serve only for functions that
  // have none in their program.
  static Result<ProfileCounts> FromIndexed(Bytes file, bool with_names = true);
  // Views the names of `profile`, which must outlive it and any Coverage made from it. Records of
  // one name, hash and size are added up.
  static ProfileCounts FromProfile(const instr::Profile& profile);

  // The first record of that name, whatever its hash, or null.
  const Record* FindName(uint64_t name_hash) const;
  // Null after the last.
  const Record* NextOfName(const Record& record) const {
    return record.next == 0 ? nullptr : &records_[record.next];
  }
  const Record* Find(uint64_t name_hash, uint64_t hash) const;

  uint64_t flags() const { return flags_; }  // From format/raw.h.
  // Whether bitmaps have the meaning that LLVM 18 gave them.
  bool has_old_bitmaps() const { return has_old_bitmaps_; }
  const std::vector<std::string>& binary_ids() const { return binary_ids_; }

 private:
  void Add(uint64_t name_hash, const Record& record);

  std::vector<Record> records_;
  absl::flat_hash_map<uint64_t, uint32_t> first_of_name_;
  Pool<char> stored_;  // What the records view.
  uint64_t flags_ = 0;
  bool has_old_bitmaps_ = false;
  std::vector<std::string> binary_ids_;
};

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_COUNTS_H_
