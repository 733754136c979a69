// Renaming functions, as llvm-profdata's --remapping-file does.

#ifndef PROFVET_INSTR_MERGE_REMAPPING_H_
#define PROFVET_INSTR_MERGE_REMAPPING_H_

#include "absl/container/flat_hash_map.h"
#include "base/bytes.h"
#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::merge {

class Remapping {
 public:
  // Each line is "OLD NEW". Of two lines for one old name, the first counts.
  static Result<Remapping> Parse(Bytes file);

  bool empty() const { return new_names_.empty(); }

  // Renames records, call targets and the entries of traces. Records that now share a name and a
  // hash are summed by the rules of a merge, which may add to `findings`.
  void Apply(instr::Profile& profile, Findings& findings) const;

 private:
  // Returns whether the ref changed.
  bool Rename(uint64_t& name_ref) const;
  void Rename(instr::ValueSite& targets) const;

  absl::flat_hash_map<uint64_t, instr::Name> new_names_;  // By the old name's ref.
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_REMAPPING_H_
