// Renaming functions, as llvm-profdata's --remapping-file does.

#ifndef PROFVET_SAMPLE_MERGE_REMAPPING_H_
#define PROFVET_SAMPLE_MERGE_REMAPPING_H_

#include <unordered_map>

#include "base/bytes.h"
#include "base/status.h"
#include "sample/io/profile.h"

namespace profvet::sample {

class Remapping {
 public:
  // Each line is "OLD NEW". It goes by GUID, so it also applies to MD5 profiles.
  static Result<Remapping> Parse(Bytes file);

  // Two records may end up with one name, so call Settle afterwards.
  void Apply(Profile& profile) const;
  // `functions`, and those that are renamed to one of them.
  std::set<Guid> WithOldNames(const std::set<Guid>& functions) const;

 private:
  void Rename(Guid& symbol) const;
  void Rename(Samples& samples) const;

  std::unordered_map<Guid, Guid> renamed_;
  Names new_names_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_MERGE_REMAPPING_H_
