// Property: any text gives a remapping or a finding. Renaming equals a plain merge of a profile
// that had the new names from the start, in its records, call targets and traces.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/renamings.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/merge/remapping.h"

namespace profvet::fuzz::merge_remapping {
namespace {

constexpr const char* kFunctions[] = {"a", "b", "c", "d.c;e"};

std::string GenerateRenamings(Random& random) {
  std::string text;
  while (!random.OneIn(5)) {
    absl::StrAppend(&text, kFunctions[random.Below(4)], random.OneIn(4) ? "\t" : " ");
    absl::StrAppend(&text, random.OneIn(4) ? "new" : kFunctions[random.Below(4)]);
    absl::StrAppend(&text, random.OneIn(4) ? " \r\n# A comment.\n" : "\n");
  }
  return text;
}

// Each function calls each, and two unknown targets. The last has a counter more.
instr::Profile ProfileUnder(const std::vector<Renaming>& renamings) {
  instr::Profile profile{.traces = {{}}, .origin = {instr::Encoding::kIndexed}};
  std::map<uint64_t, uint64_t> calls;
  for (uint64_t count = 2; const char* function : kFunctions) {
    const auto line = std::ranges::find(renamings, function, &Renaming::old_name);
    const instr::Name name(line != renamings.end() ? line->new_name : function);
    profile.records.push_back({name, 1, {count *= 2}});
    profile.traces[0].name_refs.push_back(name.ref());
    calls[name.ref()] += count;
  }
  profile.records.back().counters.push_back(1);
  instr::ValueSite site = {{0, 1}, {0, 2}};
  for (const auto& [callee, count] : calls) site.push_back({callee, count});
  for (instr::Record& record : profile.records) record.sites[format::kCallTarget] = {site};
  return profile;
}

void Check(Bytes text) {
  const Result<merge::Remapping> remapping = merge::Remapping::Parse(text);
  if (!remapping.ok()) return;
  instr::Profile profile = ProfileUnder({});
  Findings findings;
  remapping->Apply(profile, findings);
  const PlainResult expected =
      PlainMergeInFull({{ProfileUnder(*ParseRenamings(text))}}, {"the renamed functions"});
  RequireSameContent(profile, expected.profile, "records, calls and traces follow the new names");
  RequireSameFindings(findings.list(), expected.findings.list(), "renaming reports what it drops");
}

const Registration kTarget({
    .name = "merge_remapping",
    .covers = "lib/(instr/merge/remapping|base/renamings)",
    .run = Check,
    .generate = GenerateRenamings,
    .largest_input = 256,
});

}  // namespace
}  // namespace profvet::fuzz::merge_remapping
