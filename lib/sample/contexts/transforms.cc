#include "sample/contexts/transforms.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "sample/contexts/context_trie.h"

namespace profvet::sample {
namespace {

void Subtract(uint64_t& count, uint64_t less) { count -= std::min(count, less); }

void FlattenInlinees(Guid function, Samples samples, std::vector<Record>& flat) {
  for (Inlinee& inlinee : std::exchange(samples.inlinees, {})) {
    const uint64_t entries = EntryEstimate(inlinee.samples, /*contexts=*/false);
    samples.lines.push_back({inlinee.at, entries});
    samples.calls.push_back({inlinee.at, inlinee.callee, entries});
    Subtract(samples.total, inlinee.samples.total);
    AddCount(samples, samples.total, entries);
    FlattenInlinees(inlinee.callee, std::move(inlinee.samples), flat);
  }
  Normalize(samples);
  flat.push_back({{{function}}, std::move(samples)});
}

class Nester {
 public:
  explicit Nester(bool copy_to_base) : copy_to_base_(copy_to_base) {}

  void NestChildren(ContextTrie::Node& caller) {
    std::set<Location> emptied;
    for (const auto& [key, callee] : caller.children) {
      NestChildren(*callee);
      if (callee->profile == nullptr) continue;
      Samples& samples = callee->profile->samples;
      if (caller.profile == nullptr) {
        AddToBase(key.function, std::move(samples));
        continue;
      }
      if (copy_to_base_) {
        AddToBase(key.function, samples);
        samples.attributes |= kDuplicatedIntoBase;
      }
      samples.head = 0;
      Samples& into = caller.profile->samples;
      AddCount(into, into.total, samples.total);
      if (!emptied.contains(key.site) && TakeOutCall(into, key)) emptied.insert(key.site);
      into.inlinees.push_back({key.site, key.function, std::move(samples)});
    }
    if (caller.profile == nullptr || caller.children.empty()) return;
    Samples& samples = caller.profile->samples;
    std::erase_if(samples.lines, [&](const Line& line) { return emptied.contains(line.at); });
    std::erase_if(samples.calls, [&](const Target& call) {
      const ContextTrie::Node* callee = ContextTrie::Child(caller, call.at, call.symbol);
      return emptied.contains(call.at) || (callee != nullptr && callee->profile != nullptr);
    });
    Normalize(samples);
  }

  std::vector<Record> Take() && { return std::move(functions_); }

 private:
  // A base profile or an inlinee in one: the number of its caller, its site and its function.
  using SumKey = std::tuple<size_t, uint64_t, Guid>;
  static constexpr size_t kNoCaller = SIZE_MAX;

  // Takes a call's count off its line and the total. True if that leaves the line at 0.
  static bool TakeOutCall(Samples& caller, const ContextTrie::ChildKey& call) {
    const auto line = std::ranges::lower_bound(caller.lines, call.site, {}, &Line::at);
    if (line == caller.lines.end() || line->at != call.site) return false;
    const uint64_t count = std::min(line->count, CallCount(caller, call.site, call.function));
    line->count -= count;
    Subtract(caller.total, count);
    return line->count == 0;
  }

  void AddToBase(Guid function, Samples samples) {
    KeepFirstAttributes({kNoCaller, 0, function}, samples);
    functions_.push_back({{{function}}, std::move(samples)});
  }

  // As in LLVM, a sum keeps the attributes of the first samples that are added to it, at any depth.
  void KeepFirstAttributes(const SumKey& key, Samples& samples) {
    const auto [entry, is_first] = sum_numbers_.emplace(key, sum_numbers_.size());
    if (!is_first) samples.attributes = 0;
    const size_t caller = entry->second;
    for (Inlinee& inlinee : samples.inlinees) {
      KeepFirstAttributes({caller, inlinee.at.packed(), inlinee.callee}, inlinee.samples);
    }
  }

  bool copy_to_base_;
  std::vector<Record> functions_;
  absl::flat_hash_map<SumKey, size_t> sum_numbers_;
};

}  // namespace

void Flatten(Profile& profile, Conflicts& conflicts) {
  if (std::exchange(profile.traits.contexts, false)) {
    profile.records = SumByFunction(profile.records, conflicts);
    return;
  }
  for (Record& record : std::exchange(profile.records, {})) {
    FlattenInlinees(record.function(), std::move(record.samples), profile.records);
  }
  Settle(profile.records, conflicts);
  for (Record& record : profile.records) {
    record.samples.head = EntryEstimate(record.samples, /*contexts=*/false);
  }
}

void Nest(Profile& profile, bool copy_to_base, Conflicts& conflicts) {
  if (!std::exchange(profile.traits.contexts, false)) return;
  ContextTrie trie(std::move(profile.records));
  Nester nester(copy_to_base);
  nester.NestChildren(trie.root());
  profile.records = std::move(nester).Take();
  Settle(profile.records, conflicts);
}

void ReduceColdContexts(Profile& profile, const ColdContexts& cold, Conflicts& conflicts) {
  if (!profile.traits.contexts || (!cold.merge && !cold.trim)) return;
  std::vector<Record> shortened;
  for (Record& record : std::exchange(profile.records, {})) {
    if (record.samples.total >= cold.below) {
      profile.records.push_back(std::move(record));
    } else if (cold.merge) {
      Context& context = record.context;
      context.erase(context.begin(), context.end() - std::min(cold.frames, context.size()));
      shortened.push_back(std::move(record));
    }
  }
  Settle(shortened, conflicts);
  std::vector<Record> returning;
  for (Record& record : shortened) {
    if (profile.Find(record.context) != nullptr) {
      record.samples.attributes = 0;  // Those of the context that is not cold stand.
    } else if (cold.trim && record.samples.total < cold.below) {
      continue;
    }
    returning.push_back(std::move(record));
  }
  std::ranges::move(returning, std::back_inserter(profile.records));
  Settle(profile.records, conflicts);
}

}  // namespace profvet::sample
