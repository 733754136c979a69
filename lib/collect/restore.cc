#include "collect/restore.h"

#include <algorithm>
#include <map>

#include "base/names.h"
#include "collect/rules.h"
#include "instr/io/read.h"

namespace profvet::collect {
namespace {

double SumOfCounters(const instr::Profile& profile) {
  double sum = 0;
  for (const instr::Record& record : profile.records) {
    for (const uint64_t counter : record.counters) sum += static_cast<double>(counter);
  }
  return sum;
}

// Leaves in `files` only what the audit may have missed. Returns how many of the earned counts
// `files` had too.
double TakeOutEarned(const instr::Profile& earned, bool is_all, instr::Profile& files) {
  std::map<std::pair<uint64_t, uint64_t>, const instr::Record*> records;
  for (const instr::Record& record : earned.records) {
    records.emplace(std::pair(record.name.ref(), record.hash), &record);
  }
  double in_both = 0;
  for (instr::Record& record : files.records) {
    const auto twin = records.find({record.name.ref(), record.hash});
    if (twin == records.end() || twin->second->counters.size() != record.counters.size()) continue;
    for (size_t i = 0; i < record.counters.size(); ++i) {
      uint64_t& counter = record.counters[i];
      const uint64_t common = std::min(counter, twin->second->counters[i]);
      in_both += static_cast<double>(common);
      // Only a counter that was earned can have been doubled.
      counter -= is_all && common > 0 ? counter : common;
    }
  }
  return in_both;
}

// A process that the command did not start, such as a container's, can write to the inbox too.
struct InboxShares {
  double audited = 0;
  double outside = 0;
  bool has_outsider = false;  // Also if its file is empty, or too damaged to tell what it holds.
};

// A name can stand for many files, and for many processes in different PID namespaces. So it is not
// enough that the audit knows the name.
InboxShares SharesOf(const CountsByName& received, const AuditedRun& audit) {
  constexpr double kRounding = 1e-12;
  CountsByName written;
  for (const auto& [name, counts] : audit.written) written[KeptName(name)] += counts;
  InboxShares shares;
  for (const auto& [name, counts] : received) {
    const auto seen = written.find(name);
    const double audited = seen != written.end() ? std::min(seen->second, counts) : 0;
    shares.audited += audited;
    if (seen != written.end() && counts <= audited * (1 + kRounding)) continue;
    shares.outside += counts - audited;
    shares.has_outsider = true;
  }
  return shares;
}

// Taking the larger of two counters restores a lost count only where no outsider has counted.
void ChargeUnrestored(const AuditedRun& audit, const InboxShares& shares, double added,
                      const ops::MergePolicy& policy, ops::MergeResult& merged) {
  // A one-byte counter says all there is to say once it is set.
  if ((audit.earned.flags & format::kOneByteCounters) != 0) return;
  const double unrestored = std::min(audit.due - shares.audited - added, shares.outside);
  if (unrestored <= 0) return;
  merged.loss.kept += added;
  merged.loss.lost += unrestored;
  merged.loss.estimated += unrestored;
  merged.examined.summary = merged.loss.Describe();
  const Status within = merged.loss.Within(policy.most_loss, policy.guess_unknown_loss);
  if (within.ok() || !merged.file) return;
  Finding failure = within.finding();
  failure.cause = "Counts that missed the inbox cannot be restored where an outsider counted too.";
  failure.remedy = "Start every process from the command, or resume with a higher --max-loss.";
  merged.failure = failure;
  merged.file.reset();
}

}  // namespace

Result<Collected> FinishAudited(Collector& collector, const Folder& folder, const AuditedRun& audit,
                                const ops::MergePolicy& policy, const ops::OutputShape& output,
                                bool command_has_ended) {
  RETURN_IF_ERROR(collector.TakeRest(command_has_ended));
  ASSIGN_OR_RETURN(const std::optional<CountsByName> received, ReadReceipts(folder));
  const InboxShares shares = SharesOf(received.value_or(CountsByName()), audit);
  const bool measured = audit.observed && command_has_ended && received && !shares.has_outsider;
  ASSIGN_OR_RETURN(Collected collected,
                   collector.Total(measured ? ops::MergePolicy{.salvage = true} : policy,
                                   {.keep_vtable_names = true}));
  collected.measured = measured;
  ops::MergeResult& merged = collected.merged;
  if (audit.observed && shares.has_outsider) {
    Finding finding(kInboxDisturbed,
                    shares.outside > 0 ? "the files hold counts that the audit did not see earned"
                                       : "the inbox got a file that the audit did not see written");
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
  double added = SumOfCounters(audit.earned);
  if (merged.file) {
    ASSIGN_OR_RETURN(instr::Profile files, instr::ReadProfile(*merged.file));
    files.binary_ids = merged.profile.binary_ids;
    added -= TakeOutEarned(audit.earned, collected.measured, files);
    if (!files.records.empty()) {
      request.trusted.inputs.push_back(merge::InputOf(folder.path(), std::move(files)));
    }
  }
  ops::MergeResult restored = ops::Merge(request);
  for (const Finding& finding : merged.findings.list()) {
    if (!IsNoteOnEncoding(finding)) restored.findings.Add(finding);
  }
  if (!collected.measured) {
    restored.inputs = std::move(merged.inputs);
    restored.examined = std::move(merged.examined);
    restored.loss = merged.loss;
    if (added > 0) collected.added_percent = 100 * added / (merged.loss.kept + added);
    ChargeUnrestored(audit, shares, added, policy, restored);
  }
  merged = std::move(restored);
  return collected;
}

}  // namespace profvet::collect
