#include "collect/restore.h"

#include <algorithm>
#include <map>

#include "base/names.h"
#include "collect/rules.h"
#include "instr/io/read.h"
#include "instr/merge/rules.h"

namespace profvet::collect {
namespace {

// Leaves in `files` only what the audit may have missed.
void TakeOutEarned(const instr::Profile& earned, bool is_all, instr::Profile& files) {
  std::map<std::pair<uint64_t, uint64_t>, const instr::Record*> records;
  for (const instr::Record& record : earned.records) {
    records.emplace(std::pair(record.name.ref(), record.hash), &record);
  }
  for (instr::Record& record : files.records) {
    const auto twin = records.find({record.name.ref(), record.hash});
    if (twin == records.end() || twin->second->counters.size() != record.counters.size()) continue;
    for (size_t i = 0; i < record.counters.size(); ++i) {
      uint64_t& counter = record.counters[i];
      counter -= is_all ? counter : std::min(counter, twin->second->counters[i]);
    }
  }
}

// A process that the command did not start, such as a container's, can write to the inbox too.
bool HasCountsFromOutside(const AuditedRun& audit, const State& state) {
  constexpr double kRounding = 1e-12;
  // Many processes can each add 1 for a one-byte counter that the audit counts once.
  return (audit.earned.flags & format::kOneByteCounters) == 0 &&
         state.counts > audit.on_file * (1 + kRounding);
}

}  // namespace

Result<Collected> FinishAudited(Collector& collector, const Folder& folder, const AuditedRun& audit,
                                const ops::MergePolicy& policy, const ops::OutputShape& output,
                                bool command_has_ended) {
  RETURN_IF_ERROR(collector.TakeRest(command_has_ended));
  const bool outside = HasCountsFromOutside(audit, folder.state());
  const bool measured = audit.observed && command_has_ended && !outside;
  ASSIGN_OR_RETURN(Collected collected,
                   collector.Total(measured ? ops::MergePolicy{.salvage = true} : policy,
                                   {.keep_vtable_names = true}));
  collected.measured = measured;
  ops::MergeResult& merged = collected.merged;
  if (audit.observed && outside) {
    Finding finding(kInboxDisturbed, "the files hold counts that the audit did not see earned");
    finding.cause = "A process that the command did not start wrote to the inbox.";
    finding.remedy = "Its counts are kept. To have its losses measured, start it from the command.";
    merged.examined.findings.Add(std::move(finding));
  }
  // Without an intact file the merge fails under any limit, but the audit still has the counts.
  const bool audit_suffices = folder.state().files == 0 && (measured || policy.most_loss >= 100);
  if (!merged.file && !audit_suffices) return collected;

  ops::MergeRequest request{
      .trusted = {{merge::InputOf("the audit's counts", audit.earned)},
                  folder.path(),
                  Plural(folder.state().files, "intact file") + " and the audit's counts"},
      .policy = {.salvage = true},
      .output = output};
  if (merged.file) {
    ASSIGN_OR_RETURN(instr::Profile files, instr::ReadProfile(*merged.file));
    files.binary_ids = merged.profile.binary_ids;
    TakeOutEarned(audit.earned, collected.measured, files);
    if (!files.records.empty()) {
      request.trusted.inputs.push_back(merge::InputOf(folder.path(), std::move(files)));
    }
  }
  ops::MergeResult restored = ops::Merge(request);
  for (const Finding& finding : merged.findings.list()) {
    // These are about an encoding that is not the output's.
    if (finding.rule != &merge::kLeftOut && finding.rule != &merge::kVersionSkew)
      restored.findings.Add(finding);
  }
  if (!collected.measured) {
    restored.inputs = std::move(merged.inputs);
    restored.examined = std::move(merged.examined);
    restored.loss = merged.loss;
  }
  merged = std::move(restored);
  return collected;
}

}  // namespace profvet::collect
