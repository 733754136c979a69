// Property: any text gives a remapping or a finding, and renaming neither loses a count nor leaves
// a call target or a trace without its function.

#include <set>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/target.h"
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

void Check(Bytes text) {
  const Result<merge::Remapping> remapping = merge::Remapping::Parse(text);
  if (!remapping.ok()) return;
  // Each function runs once, and calls each function once.
  instr::Profile profile{.traces = {{}}};
  instr::ValueSite calls;
  for (const char* name : kFunctions) calls.push_back({instr::Name(name).ref(), 1});
  for (const char* name : kFunctions) {
    profile.records.push_back({instr::Name(name), 1, {1}});
    profile.records.back().sites[format::kCallTarget] = {calls};
    profile.traces[0].name_refs.push_back(instr::Name(name).ref());
  }
  Findings findings;
  remapping->Apply(profile, findings);
  Require(findings.empty(), "records of one shape add up without a finding");

  const std::multiset traced(profile.traces[0].name_refs.begin(),
                             profile.traces[0].name_refs.end());
  uint64_t runs = 0;
  for (const instr::Record& record : profile.records) {
    runs += record.counters[0];
    Require(record.counters[0] == traced.count(record.name.ref()), "traces follow the records");
    const instr::ValueSite& site = record.sites[format::kCallTarget][0];
    Require(site.size() == profile.records.size(), "each function is one call target");
    for (const auto& [callee, count] : site) {
      Require(count == record.counters[0] * traced.count(callee), "calls follow the records");
    }
  }
  Require(runs == std::size(kFunctions), "no count is lost");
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
