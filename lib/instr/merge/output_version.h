// Choosing the indexed version that the compilers behind the inputs need. docs/merge.md has the
// rule.

#ifndef PROFVET_INSTR_MERGE_OUTPUT_VERSION_H_
#define PROFVET_INSTR_MERGE_OUTPUT_VERSION_H_

#include "base/finding.h"
#include "instr/io/profile.h"

namespace profvet::merge {

// What the records of one input tell about the compiler that made them.
struct Clues {
  // From release 22, clang clears the top four bits of the front-end hashes that it takes from MD5.
  bool has_unmasked_hash = false;
  bool has_masked_hash = false;
  bool has_bitmaps = false;

  void Add(absl::string_view name, uint64_t hash, bool has_bitmap);
  void Add(const Clues& other);
};

class VersionVotes {
 public:
  void Add(const instr::Origin& origin, uint64_t flags, const Clues& clues);

  // The version for a sum that fits in none before `oldest`. Tells `findings` if it cannot suit
  // every input.
  uint32_t Choose(uint32_t oldest, Findings& findings) const;

  // Tells `findings` if the bitmaps will be misread in a file of `version`.
  void CheckBitmaps(uint32_t version, Findings& findings) const;

 private:
  // Each input allows a range of versions: those written by the releases that may have made it.
  uint32_t lowest_floor_ = UINT32_MAX;
  uint32_t highest_floor_ = 0;
  uint32_t lowest_ceiling_ = UINT32_MAX;
  bool has_old_hashes_ = false;
  bool has_old_bitmaps_ = false;
  bool has_new_bitmaps_ = false;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_OUTPUT_VERSION_H_
