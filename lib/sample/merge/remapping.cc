#include "sample/merge/remapping.h"

#include "absl/strings/str_split.h"
#include "base/lines.h"

namespace profvet::sample {

Result<Remapping> Remapping::Parse(Bytes file) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  Remapping remapping;
  while (const std::optional<absl::string_view> line = lines.Next()) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(*line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.size() != 2) return lines.Error("expected OLD_NAME NEW_NAME, found " + Quoted(*line));
    remapping.renamed_.emplace(GuidOf(words[0]), remapping.new_names_.Add(words[1]));
  }
  return remapping;
}

void Remapping::Rename(Guid& symbol) const {
  if (const auto found = renamed_.find(symbol); found != renamed_.end()) symbol = found->second;
}

void Remapping::Rename(Samples& samples) const {
  for (Target& call : samples.calls) Rename(call.symbol);
  for (Target& vtable : samples.vtables) Rename(vtable.symbol);
  for (Inlinee& inlinee : samples.inlinees) {
    Rename(inlinee.callee);
    Rename(inlinee.samples);
  }
}

void Remapping::Apply(Profile& profile) const {
  if (renamed_.empty()) return;
  profile.names.Add(new_names_);
  profile.traits.unique_suffixes |= new_names_.AnyHasUniqueSuffix();
  for (Record& record : profile.records) {
    for (Frame& frame : record.context) Rename(frame.function);
    Rename(record.samples);
    Normalize(record.samples);
  }
}

std::set<Guid> Remapping::WithOldNames(const std::set<Guid>& functions) const {
  std::set<Guid> all = functions;
  for (const auto& [old_name, new_name] : renamed_) {
    if (functions.contains(new_name)) all.insert(old_name);
  }
  return all;
}

}  // namespace profvet::sample
