// Lots: how they are earned, shared, written and let go.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "audit/ledger/books.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/saturating.h"
#include "instr/check/plausibility.h"

namespace profvet::audit {
namespace {

// Past this many lots, a process no longer tells apart which child first wrote each, and where.
constexpr size_t kLotsKeptApart = 128;

void Hold(Instance& instance, std::shared_ptr<Lot> lot, bool written = false) {
  lot->holders += instance.mark;
  instance.holdings.push_back({std::move(lot), written});
}

void Pool(Earnings& into, const Earnings& more) {
  if (into.counts.empty()) into.earner = more.earner;
  into.counts = Sum(into.counts, more.counts);
  into.with_others |= more.with_others || into.earner != more.earner;
  into.from_start |= more.from_start;
}

// The entry for `key` in a short list of pairs.
template <typename Key, typename Value>
Value& EntryFor(std::vector<std::pair<Key, Value>>& list, const Key& key) {
  const auto found = std::ranges::find(list, key, &std::pair<Key, Value>::first);
  return found != list.end() ? found->second : list.emplace_back(key, Value()).second;
}

// Joins neighbours that will share one fate, so that a parent's list does not grow with its forks.
void JoinLots(std::vector<Holding>& holdings) {
  const bool crowded = holdings.size() > kLotsKeptApart;
  std::vector<Holding> joined;
  for (Holding& holding : holdings) {
    Lot& lot = *holding.lot;
    if (lot.counts.empty()) continue;
    Lot* last = joined.empty() ? nullptr : joined.back().lot.get();
    const auto identity = [](const Lot& it) {
      return std::tuple(it.holders, it.earner, it.merged_in, it.excused, it.deposit == nullptr,
                        it.fate.has_value());
    };
    if (last != nullptr && identity(*last) == identity(lot) &&
        joined.back().written == holding.written &&
        (crowded || (last->deposit == lot.deposit && last->first_writer == lot.first_writer))) {
      Pool(*last, lot);
      lot.counts = Counts();  // Its other holders drop it when they next pass.
    } else {
      joined.push_back(std::move(holding));
    }
  }
  holdings = std::move(joined);
}

// A race or a stray store lowers a few counters a little. A reset lowers most, and some to zero.
bool LooksLikeReset(const Counts& before, const Counts& after) {
  const Counts fallen = Excess(before, after);
  return 2 * fallen.size() > before.size() || Least(before, after).size() < before.size();
}

}  // namespace

void Ledger::Books::Observe(Instance& instance, const Counts& memory) {
  const Counts fallen = Excess(instance.memory, memory);
  if (!fallen.empty() && instance.mapping != nullptr) {
    // The stock runtime gives the pages of the unused counters back to the system.
    Release(instance, fallen, FateOf(instance, {}));
  } else if (!fallen.empty() && instance.stripped && LooksLikeReset(instance.memory, memory)) {
    AddStep(instance, {.kind = EventKind::kReset}, instance.memory);
    Release(instance, Counts(instance.memory),
            instance.failure.value_or(Fate{&kLostToReset, "the counters fell, as after a reset"}));
  } else if (!fallen.empty()) {
    const uint64_t index = fallen.front().index;
    if (!instance.unobserved) {
      Report(kCounterDecreased, instance.pid,
             absl::StrCat("in pid ", instance.pid, ", ",
                          CounterName(instance.binary->layout.get(), index), " fell from ",
                          ValueAt(instance.memory, index), " to ", ValueAt(memory, index)));
    }
    Release(instance, fallen, std::nullopt);
  }
  Earn(instance, Excess(memory, instance.memory));
}

// Snapshots cannot prove a stray store, but some values give it away.
void Ledger::Books::Suspect(const Instance& instance, const Counts& gained) const {
  Counts large;
  std::vector<uint64_t> values;
  for (const Count& count : gained) {
    if (count.value < check::kLeastSuspectCount) continue;
    large.push_back(count);
    values.push_back(count.value);
  }
  for (const check::Suspicion& suspicion : check::FindImplausibleCounters(values)) {
    Report(*suspicion.rule, instance.pid,
           absl::StrCat("in pid ", instance.pid, ", ",
                        CounterName(instance.binary->layout.get(), large[suspicion.index].index),
                        " gained ", suspicion.value, ", which ", suspicion.evidence),
           instance.binary->path,
           suspicion.value > format::kLargestRawCount ? Severity::kError : Severity::kWarning);
  }
}

void Ledger::Books::Credit(Instance& instance, const Counts& counts) {
  Suspect(instance, counts);
  BinaryBook& binary = *instance.binary;
  binary.earned =
      binary.IsCoverageOnly() ? Greatest(binary.earned, counts) : Sum(binary.earned, counts);
  uint64_t& earned = AccountOf(instance).earned;
  earned = SaturatingAdd(earned, Total(counts));
}

void Ledger::Books::Earn(Instance& instance, Counts counts) {
  if (counts.empty()) return;
  Credit(instance, counts);
  instance.memory = Sum(instance.memory, counts);
  auto lot = std::make_shared<Lot>();
  lot->counts = std::move(counts);
  lot->earner = instance.pid;
  lot->from_start = std::exchange(instance.fresh, false);
  JoinLots(instance.holdings);
  Hold(instance, std::move(lot));
}

// Usually all of them. But while one thread forks or writes, another may be seen to earn more; then
// a lot is split, for all who hold it.
std::vector<size_t> Ledger::Books::HoldingsThatMakeUp(Instance& instance, const Counts& counts) {
  const bool all = counts == instance.memory;
  Counts wanted = all ? Counts() : counts;
  std::vector<size_t> chosen;
  for (size_t i = 0, size = instance.holdings.size(); i < size; ++i) {
    const std::shared_ptr<Lot> lot = instance.holdings[i].lot;
    if (all) {
      chosen.push_back(i);
      continue;
    }
    Counts part = Least(lot->counts, wanted);
    if (part.empty()) continue;
    chosen.push_back(i);
    wanted = Excess(wanted, part);
    if (part == lot->counts) continue;
    const auto rest = std::make_shared<Lot>(*lot);
    rest->counts = Excess(lot->counts, part);
    lot->counts = std::move(part);
    for (auto& [pid, process] : processes_) {
      for (auto& [address, holder] : process.instances) {
        const auto held = std::ranges::find(holder.holdings, lot, &Holding::lot);
        if (held != holder.holdings.end()) holder.holdings.push_back({rest, held->written});
      }
    }
  }
  return chosen;
}

void Ledger::Books::Inherit(Instance& child, Instance& parent, const Counts& memory) {
  if (parent.stripped && parent.mapping == nullptr && LooksLikeReset(parent.memory, memory)) {
    Observe(parent, memory);
  }
  Earn(parent, Excess(memory, parent.memory));
  for (const size_t i : HoldingsThatMakeUp(parent, memory)) Hold(child, parent.holdings[i].lot);
  child.memory = memory;
  AccountOf(child).inherited = Total(memory);
}

void Ledger::Books::Commit(Instance& instance, const Counts& counts, FileBook& file) {
  BinaryBook& binary = *instance.binary;
  Earn(instance, Excess(counts, instance.memory));
  if (binary.IsCoverageOnly()) binary.reached_on_file = Greatest(binary.reached_on_file, counts);
  std::vector<std::pair<std::pair<const Rule*, Pid>, Earnings>> doubled;
  for (const size_t i : HoldingsThatMakeUp(instance, counts)) {
    Holding& holding = instance.holdings[i];
    Lot& lot = *holding.lot;
    if (lot.counts.empty()) continue;
    if (!lot.merged_in && (lot.deposit == nullptr || lot.deposit->destroyed)) {
      lot.deposit = file.deposit;
      lot.first_writer = instance.pid;
    } else if (holding.written) {
      Pool(EntryFor(doubled, {&kDoubledByRewrite, instance.pid}), lot);
    } else {
      // The heir is to blame, even if it happened to write first.
      const Pid heir = lot.earner == instance.pid ? lot.first_writer : instance.pid;
      Pool(EntryFor(doubled, {&kDoubledByFork, heir}), lot);
    }
    holding.written = true;
  }
  if (binary.IsCoverageOnly()) return;
  for (const auto& [blame, earnings] : doubled) {
    const auto [rule, pid] = blame;
    binary.doubled = Sum(binary.doubled, earnings.counts);
    Settle(*file.deposit, binary, earnings);
    Finding finding(*rule, "");
    finding.message = absl::StrCat(
        "pid ", pid, " doubled ", Describe(binary, earnings, &finding.function), ": ",
        rule == &kDoubledByFork
            ? absl::StrCat("inherited from pid ", earnings.earner, " at fork, and written twice")
            : "written again with no reset in between",
        instance.stripped ? ", unless the stripped module reset them unseen" : "");
    // Both sides of a fork do finish main, and llvm-cov needs two entries to make sense of that.
    if (rule == &kDoubledByFork && IsOnePassOfMain(binary.layout.get(), earnings.counts)) {
      finding.severity = Severity::kWarning;
    }
    finding.file = file.path;
    finding.pid = static_cast<int64_t>(pid);
    options_.report(std::move(finding));
  }
}

void Ledger::Books::Absorb(Instance& instance, const Counts& counts, const FileBook& file) {
  auto lot = std::make_shared<Lot>();
  lot->counts = instance.binary->IsCoverageOnly() ? Excess(counts, instance.memory) : counts;
  lot->earner = lot->first_writer = instance.pid;
  lot->merged_in = true;
  lot->deposit = file.deposit;
  instance.memory = Sum(instance.memory, lot->counts);
  // Into an earlier lot of the same kind, so that the list stays short under repeated writes.
  for (const Holding& holding : instance.holdings) {
    if (holding.lot->merged_in && holding.written && holding.lot->holders == instance.mark) {
      return Pool(*holding.lot, *lot);
    }
  }
  Hold(instance, std::move(lot), /*written=*/true);
}

void Ledger::Books::Release(Instance& instance, const Counts& counts,
                            const std::optional<Fate>& fate) {
  std::vector<std::pair<std::pair<Pid, Fate>, Earnings>> losses;
  for (const size_t i : HoldingsThatMakeUp(instance, counts)) {
    const std::shared_ptr<Lot> lot = std::move(instance.holdings[i].lot);
    lot->holders -= instance.mark;
    lot->excused |= !fate || instance.unobserved;
    if (lot->earner == instance.pid) lot->fate = fate;
    if (lot->holders != 0 || lot->merged_in || lot->counts.empty()) continue;
    if (lot->deposit != nullptr && !lot->deposit->destroyed) {
      Settle(*lot->deposit, *instance.binary, *lot);
    } else if (lot->deposit != nullptr) {
      Pool(EntryFor(losses, {lot->earner, *lot->deposit->destroyed}), *lot);
    } else if (!lot->excused) {
      Pool(EntryFor(losses, {lot->earner, lot->fate.value_or(*fate)}), *lot);
    }
  }
  std::erase_if(instance.holdings, [](const Holding& holding) { return holding.lot == nullptr; });
  instance.memory = Excess(instance.memory, counts);
  for (auto& [key, earnings] : losses) Lose(*instance.binary, std::move(earnings), key.second);
}

void Ledger::Books::Settle(Deposit& deposit, BinaryBook& binary, const Earnings& earnings) {
  if (earnings.counts.empty()) return;
  if (deposit.destroyed) return Lose(binary, earnings, *deposit.destroyed);
  Pool(EntryFor(deposit.settled, &binary), earnings);
}

void Ledger::Books::Lose(BinaryBook& binary, Earnings earnings, const Fate& fate) {
  if (!binary.IsCoverageOnly()) {
    binary.lost = Sum(binary.lost, earnings.counts);
    return ReportLoss(binary, earnings, fate);
  }
  // Each counter is charged to the first loss only, which bounds the list.
  for (const auto& [earlier, its_fate] : binary.unsettled_losses) {
    earnings.counts = Excess(earnings.counts, earlier.counts);
  }
  earnings.from_start = false;
  if (!earnings.counts.empty()) binary.unsettled_losses.emplace_back(std::move(earnings), fate);
}

void Ledger::Books::ReportLoss(BinaryBook& binary, const Earnings& earnings, const Fate& fate) {
  Finding finding(*fate.rule, "");
  finding.message =
      absl::StrCat("pid ", earnings.earner, earnings.with_others ? " and others" : "", " lost ",
                   Describe(binary, earnings, &finding.function), ": ", fate.how);
  if (!earnings.from_start && !earnings.abridged &&
      !IncludesCall(binary.layout.get(), earnings.counts)) {
    finding.severity = Severity::kNote;
  }
  finding.file = fate.file;
  finding.pid = static_cast<int64_t>(fate.culprit != 0 ? fate.culprit : earnings.earner);
  options_.report(std::move(finding));
}

std::string Ledger::Books::Describe(BinaryBook& binary, const Earnings& earnings,
                                    std::string* function) const {
  CountsPhrase phrase = PhraseCounts(binary.layout.get(), earnings.counts, Selected(binary));
  *function = std::move(phrase.function);
  return (earnings.abridged ? "at least " : "") + phrase.text;
}

}  // namespace profvet::audit
