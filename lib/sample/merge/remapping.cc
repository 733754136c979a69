#include "sample/merge/remapping.h"

#include "base/renamings.h"

namespace profvet::sample {

Result<Remapping> Remapping::Parse(Bytes file) {
  ASSIGN_OR_RETURN(const std::vector<Renaming> renamings, ParseRenamings(file));
  Remapping remapping;
  for (const auto& [old_name, new_name] : renamings) {
    remapping.renamed_.emplace(GuidOf(old_name), remapping.new_names_.Add(new_name));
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
