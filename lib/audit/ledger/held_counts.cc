#include "audit/ledger/held_counts.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/md5.h"
#include "base/saturating.h"

namespace profvet::audit {
namespace {

// Past this many batches, a process no longer tells apart which child first wrote each, and where.
constexpr size_t kBatchesKeptApart = 128;

void AddTo(Earnings& into, const Earnings& more) {
  if (into.counts.empty()) {
    into.earner = more.earner;
    into.actor = more.actor;
  }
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

// Joins neighbours that nothing can tell apart any more, so that a parent's list does not grow with
// its forks.
void JoinBatches(std::vector<Holding>& holdings) {
  const bool crowded = holdings.size() > kBatchesKeptApart;
  std::vector<Holding> joined;
  for (Holding& holding : holdings) {
    Batch& batch = *holding.batch;
    if (batch.counts.empty()) continue;
    Batch* last = joined.empty() ? nullptr : joined.back().batch.get();
    const auto identity = [](const Batch& it) {
      return std::tuple(it.holders, it.earner, it.merged_in, it.excused, it.content == nullptr,
                        it.cause.has_value());
    };
    if (last != nullptr && identity(*last) == identity(batch) &&
        joined.back().written == holding.written &&
        (crowded || (last->content == batch.content && last->first_writer == batch.first_writer))) {
      AddTo(*last, batch);
      batch.counts = Counts();  // Its other holders drop it when they next pass.
    } else {
      joined.push_back(std::move(holding));
    }
  }
  holdings = std::move(joined);
}

}  // namespace

void FileContent::Keep(ModuleBook& module, const Earnings& earnings) {
  if (earnings.counts.empty()) return;
  if (destroyed) return module.Lose(earnings, *destroyed);
  AddTo(EntryFor(kept, &module), earnings);
}

void FileContent::Reach(ModuleBook& module, const Counts& counts) {
  if (destroyed || !module.IsCoverageOnly()) return;
  Counts& own = EntryFor(reached, &module);
  module.files_reaching = Sum(module.files_reaching, Excess(counts, own));
  own = Greatest(own, counts);
}

void FileContent::Abridge() {
  for (auto& [module, earnings] : kept) {
    earnings.counts = {*std::ranges::max_element(earnings.counts, {}, &Count::value)};
    earnings.counts.shrink_to_fit();
    earnings.abridged = true;
    if (!module->IsCoverageOnly()) continue;
    Counts& own = EntryFor(reached, module);
    const Counts dropped = Excess(own, earnings.counts);
    module->files_reaching = Excess(module->files_reaching, dropped);
    module->presumed_on_file = Greatest(module->presumed_on_file, dropped);
    own = Least(own, earnings.counts);
    own.shrink_to_fit();
  }
}

void FileContent::Destroy(const LossCause& cause) {
  if (destroyed) return;
  destroyed = cause;
  for (const auto& [module, counts] : std::exchange(reached, {})) {
    module->files_reaching = Excess(module->files_reaching, counts);
  }
  for (auto& [module, earnings] : std::exchange(kept, {})) module->Lose(std::move(earnings), cause);
}

HeldCounts::HeldCounts(ModuleBook& module, Pid pid, uint64_t serial, bool inherits,
                       std::shared_ptr<const Actor> actor)
    : module_(module),
      pid_(pid),
      actor_(std::move(actor)),
      key_(Md5Hash(absl::StrCat(serial))),
      from_start_(!inherits) {
  module_.holders.insert(this);
}

void HeldCounts::Hold(std::shared_ptr<Batch> batch, bool written) {
  batch->holders += key_;
  holdings_.push_back({std::move(batch), written});
}

Earnings HeldCounts::Credit(Counts counts) {
  earned_ = SaturatingAdd(earned_, Total(counts));
  Earnings earnings{.counts = std::move(counts),
                    .earner = pid_,
                    .from_start = std::exchange(from_start_, false),
                    .actor = actor_};
  module_.Credit(earnings);
  return earnings;
}

void HeldCounts::Earn(Counts counts) {
  if (counts.empty()) return;
  memory_ = Sum(memory_, counts);
  JoinBatches(holdings_);
  Hold(std::make_shared<Batch>(Batch{Credit(std::move(counts))}));
}

// Gives the indexes of the holdings whose sum is `counts`, which are usually all of them. But while
// one thread forks or writes, another may be seen to earn more. Then a batch is split in two, for
// every process that holds it.
std::vector<size_t> HeldCounts::HoldingsThatMakeUp(const Counts& counts) {
  const bool all = counts == memory_;
  Counts wanted = all ? Counts() : counts;
  std::vector<size_t> chosen;
  for (size_t i = 0, size = holdings_.size(); i < size; ++i) {
    const std::shared_ptr<Batch> batch = holdings_[i].batch;
    if (all) {
      chosen.push_back(i);
      continue;
    }
    Counts part = Least(batch->counts, wanted);
    if (part.empty()) continue;
    chosen.push_back(i);
    wanted = Excess(wanted, part);
    if (part == batch->counts) continue;
    const auto rest = std::make_shared<Batch>(*batch);
    rest->counts = Excess(batch->counts, part);
    batch->counts = std::move(part);
    for (HeldCounts* holder : module_.holders) {
      const auto held = std::ranges::find(holder->holdings_, batch, &Holding::batch);
      if (held != holder->holdings_.end()) holder->holdings_.push_back({rest, held->written});
    }
  }
  return chosen;
}

void HeldCounts::InheritFrom(HeldCounts& parent, const Counts& memory) {
  parent.Earn(Excess(memory, parent.memory_));
  for (const size_t i : parent.HoldingsThatMakeUp(memory)) Hold(parent.holdings_[i].batch);
  memory_ = memory;
  unobserved = parent.unobserved;
}

void HeldCounts::Commit(const Counts& counts, const std::shared_ptr<FileContent>& content,
                        const std::string& path) {
  Earn(Excess(counts, memory_));
  content->Reach(module_, counts);
  std::vector<std::pair<std::tuple<const Rule*, Pid, std::shared_ptr<const Actor>>, Earnings>>
      doubled;
  for (const size_t i : HoldingsThatMakeUp(counts)) {
    Holding& holding = holdings_[i];
    Batch& batch = *holding.batch;
    if (batch.counts.empty()) continue;
    if (!batch.merged_in && (batch.content == nullptr || batch.content->destroyed)) {
      batch.content = content;
      batch.first_writer = pid_;
      batch.first_actor = actor_;
    } else if (holding.written) {
      AddTo(EntryFor(doubled, {&kDoubledByRewrite, pid_, actor_}), batch);
    } else {
      // The process that inherited the batch is to blame, even if it happened to write first.
      const bool is_parent = batch.earner == pid_;
      AddTo(EntryFor(doubled, {&kDoubledByFork, is_parent ? batch.first_writer : pid_,
                               is_parent ? batch.first_actor : actor_}),
            batch);
    }
    holding.written = true;
  }
  if (module_.IsCoverageOnly()) return;
  for (const auto& [blame, earnings] : doubled) {
    const auto& [rule, pid, actor] = blame;
    Charge charge{module_, earnings.counts, true, actor->command};
    module_.doubled = Sum(module_.doubled, earnings.counts);
    content->Keep(module_, earnings);
    Finding finding = FindingFor(*rule, pid, absl::StrCat("pid ", pid, " doubled "), path);
    std::string how = ": written again with no reset in between";
    if (rule == &kDoubledByFork) {
      charge.calls = actor->forked_at;
      how = absl::StrCat(": inherited from pid ", earnings.earner, " at fork, and written twice");
      // Both sides of a fork do finish main, and llvm-cov needs two entries to make sense of that.
      if (IsOnePassOfMain(module_.counter_map.get(), earnings.counts))
        finding.severity = Severity::kWarning;
    }
    if (stripped) how += ", unless the stripped module reset them unseen";
    module_.Report(std::move(finding), earnings, how, &charge);
  }
}

void HeldCounts::Absorb(const Counts& counts, const std::shared_ptr<FileContent>& content) {
  auto batch = std::make_shared<Batch>();
  batch->counts = module_.IsCoverageOnly() ? Excess(counts, memory_) : counts;
  batch->earner = batch->first_writer = pid_;
  batch->actor = batch->first_actor = actor_;
  batch->merged_in = true;
  batch->content = content;
  memory_ = Sum(memory_, batch->counts);
  // Adding it to an earlier batch of the same kind keeps the list short under repeated writes.
  for (const Holding& holding : holdings_) {
    if (holding.batch->merged_in && holding.written && holding.batch->holders == key_) {
      return AddTo(*holding.batch, *batch);
    }
  }
  Hold(std::move(batch), /*written=*/true);
}

void HeldCounts::Release(const Counts& counts, const std::optional<LossCause>& cause) {
  std::vector<std::pair<std::pair<Pid, LossCause>, Earnings>> losses;
  for (const size_t i : HoldingsThatMakeUp(counts)) {
    const std::shared_ptr<Batch> batch = std::move(holdings_[i].batch);
    batch->holders -= key_;
    batch->excused |= !cause || unobserved;
    if (batch->earner == pid_) batch->cause = cause;
    if (batch->holders != 0 || batch->merged_in || batch->counts.empty()) continue;
    if (batch->content != nullptr && !batch->content->destroyed) {
      batch->content->Keep(module_, *batch);
    } else if (batch->content != nullptr) {
      AddTo(EntryFor(losses, {batch->earner, *batch->content->destroyed}), *batch);
    } else if (!batch->excused) {
      AddTo(EntryFor(losses, {batch->earner, batch->cause.value_or(*cause)}), *batch);
    }
  }
  std::erase_if(holdings_, [](const Holding& holding) { return holding.batch == nullptr; });
  memory_ = Excess(memory_, counts);
  for (auto& [key, earnings] : losses) module_.Lose(std::move(earnings), key.second);
}

}  // namespace profvet::audit
