#include "audit/ledger/module_book.h"

#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "instr/check/plausibility.h"

namespace profvet::audit {
namespace {

// Snapshots cannot prove a stray store, but some values give it away.
void ReportImplausibleGains(const ModuleBook& module, Pid pid, const Counts& gained) {
  Counts large;
  std::vector<uint64_t> values;
  for (const Count& count : gained) {
    if (count.value < check::kLeastSuspectCount) continue;
    large.push_back(count);
    values.push_back(count.value);
  }
  for (const check::Suspicion& suspicion : check::FindImplausibleCounters(values)) {
    module.Report(FindingFor(
        *suspicion.rule, pid,
        absl::StrCat("in pid ", pid, ", ",
                     CounterName(module.counter_map.get(), large[suspicion.index].index),
                     " gained ", suspicion.value, ", which ", suspicion.evidence),
        module.path,
        suspicion.value > format::kLargestRawCount ? Severity::kError : Severity::kWarning));
  }
}

}  // namespace

Finding FindingFor(const Rule& rule, Pid pid, std::string message, std::string file,
                   std::optional<Severity> severity) {
  Finding finding(rule, std::move(message));
  finding.severity = severity.value_or(rule.severity);
  finding.file = std::move(file);
  if (pid != 0) finding.pid = static_cast<int64_t>(pid);
  return finding;
}

ModuleBook::ModuleBook(const events::Load& load, const LedgerOptions& options)
    : ModuleTotals{load.path, load.build_id, load.flags << 32, options.find_counter_map(load)},
      selected(counter_map != nullptr ? counter_map->Find(options.functions)
                                      : std::vector<const Function*>()),
      options_(options) {}

void ModuleBook::Report(Finding start, const Earnings& earnings, const std::string& end,
                        const Charge* charge) const {
  CountsPhrase phrase = PhraseCounts(counter_map.get(), earnings.counts, selected);
  start.function = std::move(phrase.function);
  absl::StrAppend(&start.message, earnings.abridged ? "at least " : "", phrase.text, end);
  if (charge != nullptr && options_.charge) return options_.charge(std::move(start), *charge);
  Report(std::move(start));
}

std::vector<events::Counter> ModuleBook::SelectedCounters(uint64_t address, const Counts& memory,
                                                          const events::Write& write) const {
  std::vector<events::Counter> counters;
  for (const Function* function : selected) {
    for (uint64_t i = 0; i < function->counters; ++i) {
      const uint64_t index = function->first + i;
      const uint64_t offset = index * counter_map->counter_size();
      counters.push_back({std::string(counter_map->NameOf(*function).text()), function->hash, i,
                          address + offset, ValueAt(memory, index)});
      if (!write.after) continue;
      counters.back().path = write.path;
      counters.back().offset = write.offset + offset;
      counters.back().value_before = write.before ? ValueAt(*write.before, index) : 0;
      counters.back().value_after = ValueAt(*write.after, index);
    }
  }
  return counters;
}

void ModuleBook::Credit(const Earnings& earnings) {
  const Counts& counts = earnings.counts;
  ReportImplausibleGains(*this, earnings.earner, counts);
  if (options_.earned && !counts.empty()) options_.earned(*this, earnings);
  AddToEarned(counts);
}

void ModuleBook::Lose(Earnings earnings, const LossCause& cause) {
  if (!IsCoverageOnly()) return ReportLoss(earnings, cause);
  for (Count& count : earnings.counts) count.value = 1;  // However many processes reached it.
  // Each counter is charged to the first loss only, which bounds the list.
  for (const auto& [earlier, its_cause] : coverage_losses_) {
    earnings.counts = Excess(earnings.counts, earlier.counts);
  }
  earnings.from_start = false;
  if (earnings.counts.empty()) return ReportDoubt(earnings, cause);
  coverage_losses_.emplace_back(std::move(earnings), cause);
}

void ModuleBook::ReportLoss(const Earnings& earnings, const LossCause& cause) {
  lost = Sum(lost, earnings.counts);
  lost_more |= earnings.abridged;
  const Charge charge{.module = *this,
                      .counts = earnings.counts,
                      .command = earnings.actor != nullptr ? earnings.actor->command : "",
                      .calls = cause.calls,
                      .signal = cause.signal};
  const bool only_branches = !earnings.from_start && !earnings.abridged &&
                             !IncludesCall(counter_map.get(), earnings.counts);
  Report(WithAdvice(FindingFor(*cause.rule, cause.culprit != 0 ? cause.culprit : earnings.earner,
                               absl::StrCat("pid ", earnings.earner,
                                            earnings.with_others ? " and others" : "", " lost "),
                               cause.file, only_branches ? Severity::kNote : cause.rule->severity),
                    cause.advice),
         earnings, ": " + cause.how, &charge);
}

// For a loss that has come to nothing. If it was abridged, that says nothing of its other counters.
void ModuleBook::ReportDoubt(const Earnings& earnings, const LossCause& cause) {
  if (!earnings.abridged || std::exchange(said_doubt_, true)) return;
  lost_more = true;
  Report(FindingFor(kNotAudited, cause.culprit != 0 ? cause.culprit : earnings.earner,
                    absl::StrCat("coverage of ", BaseName(path), " may be lost: ", cause.how,
                                 ", and the audit no longer knew all that this older file held"),
                    cause.file));
}

ModuleTotals ModuleBook::Finish() {
  const Counts on_file = Greatest(files_reaching, presumed_on_file);
  for (auto& [earnings, cause] : coverage_losses_) {
    earnings.counts = Excess(earnings.counts, on_file);
    earnings.counts.empty() ? ReportDoubt(earnings, cause) : ReportLoss(earnings, cause);
  }
  return static_cast<ModuleTotals&>(*this);
}

}  // namespace profvet::audit
