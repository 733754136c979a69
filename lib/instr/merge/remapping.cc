#include "instr/merge/remapping.h"

#include <algorithm>
#include <utility>

#include "base/md5.h"
#include "base/renamings.h"
#include "base/saturating.h"
#include "instr/merge/merge.h"

namespace profvet::merge {

Result<Remapping> Remapping::Parse(Bytes file) {
  ASSIGN_OR_RETURN(const std::vector<Renaming> renamings, ParseRenamings(file));
  Remapping remapping;
  for (const auto& [old_name, new_name] : renamings) {
    remapping.new_names_.try_emplace(Md5Hash(old_name), new_name);
  }
  return remapping;
}

bool Remapping::Rename(uint64_t& name_ref) const {
  const auto found = new_names_.find(name_ref);
  if (found == new_names_.end()) return false;
  name_ref = found->second.ref();
  return true;
}

void Remapping::Rename(instr::ValueSite& targets) const {
  bool renamed = false;
  for (instr::ValueCount& target : targets) renamed |= Rename(target.value);
  if (!renamed) return;
  std::ranges::sort(targets);
  instr::ValueSite sums;
  for (const instr::ValueCount& target : targets) {
    // Unknown targets, whose value is 0, stay apart.
    if (target.value != 0 && !sums.empty() && sums.back().value == target.value) {
      sums.back().count = SaturatingAdd(sums.back().count, target.count);
    } else {
      sums.push_back(target);
    }
  }
  instr::SortByCount(sums);
  targets = std::move(sums);
}

void Remapping::Apply(instr::Profile& profile, Findings& findings) const {
  if (empty()) return;
  for (instr::Record& record : profile.records) {
    const auto found = new_names_.find(record.name.ref());
    if (found != new_names_.end()) record.name = found->second;
    for (instr::ValueSite& targets : record.sites[format::kCallTarget]) Rename(targets);
  }
  for (instr::Trace& trace : profile.traces) {
    for (uint64_t& name_ref : trace.name_refs) Rename(name_ref);
  }
  // The records' order is an accident, as in an indexed file, so it must not settle a mismatch.
  instr::Profile renamed{.records = std::move(profile.records),
                         .origin = {.encoding = instr::Encoding::kIndexed}};
  Merged sum = Merge({InputOf("the renamed functions", std::move(renamed))});
  profile.records = std::move(sum.profile.records);
  for (const Finding& finding : sum.findings.list()) findings.Add(finding);
}

}  // namespace profvet::merge
