#include "sample/contexts/preinliner.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "sample/contexts/call_graph.h"
#include "sample/contexts/code_sizes.h"
#include "sample/contexts/context_trie.h"
#include "sample/io/summary.h"

namespace profvet::sample {
namespace {

// llvm-profgen's defaults.
constexpr uint64_t kGrowthLimit = 12;
constexpr uint64_t kLeastBudget = 100;
constexpr uint64_t kGreatestBudget = 50000;
constexpr uint64_t kHottestCutoff = 100000;
constexpr double kBonusForWasInlined = 100;

struct Candidate {
  ContextTrie::Node* node;
  uint64_t count;
  uint64_t size;

  // The greatest candidate is inlined first: one that costs nothing, else the hottest, else the
  // smallest.
  bool operator<(const Candidate& other) const { return Priority() < other.Priority(); }
  std::tuple<bool, uint64_t, uint64_t, Guid> Priority() const {
    return {size == 0, count, ~size, node->function};
  }
};

class PreInliner {
 public:
  PreInliner(const PreInlineOptions& options, const Summary& summary)
      : options_(options),
        cold_(options.cold_count.value_or(summary.Threshold(kColdCutoff))),
        hottest_(summary.Threshold(kHottestCutoff)) {}

  void Run(ContextTrie& trie) const {
    for (const Guid function : TopDownOrder(CallGraphOf(trie), cold_)) {
      const ContextTrie::Node* base = trie.BaseProfile(function);
      if (base != nullptr && base->profile != nullptr) InlineInto(*base);
    }
  }

 private:
  uint64_t SizeOf(const ContextTrie::Node& node) const {
    return options_.code_sizes != nullptr ? options_.code_sizes->Of(node)
                                          : node.samples()->lines.size();
  }

  void InlineInto(const ContextTrie::Node& base) const {
    std::priority_queue<Candidate> candidates;
    const auto offer_callees = [&](const ContextTrie::Node& caller) {
      for (const auto& [key, callee] : caller.children) {
        if (callee->profile == nullptr) continue;
        candidates.push({callee, ContextTrie::CallWeight(*callee), SizeOf(*callee)});
      }
    };
    uint64_t size = SizeOf(base);
    const uint64_t budget = std::clamp(size * kGrowthLimit, kLeastBudget, kGreatestBudget);
    offer_callees(base);
    while (!candidates.empty() && size < budget) {
      const Candidate candidate = candidates.top();
      candidates.pop();
      if (!ShouldInline(candidate)) continue;
      ContextTrie::MarkInlined(*candidate.node);
      candidate.node->profile->samples.attributes |= kShouldBeInlined;
      size += candidate.size;
      offer_callees(*candidate.node);
    }
  }

  bool ShouldInline(const Candidate& candidate) const {
    const bool was_inlined = (candidate.node->samples()->attributes & kWasInlined) != 0;
    if (options_.policy == PreInlineOptions::Policy::kReplay) return was_inlined;
    if (options_.policy == PreInlineOptions::Policy::kNothing || candidate.count <= cold_) {
      return false;
    }
    const double hotness = candidate.count >= hottest_
                               ? 1.0
                               : static_cast<double>(candidate.count - cold_) / (hottest_ - cold_);
    const double threshold = std::floor(options_.hot_threshold * hotness * 100 + 1);
    return candidate.size < threshold * (was_inlined ? kBonusForWasInlined : 1);
  }

  const PreInlineOptions& options_;
  uint64_t cold_;
  uint64_t hottest_;
};

}  // namespace

void PreInline(Profile& profile, const PreInlineOptions& options, Conflicts& conflicts) {
  const PreInliner inliner(options, Summarize(profile));
  ContextTrie trie(std::move(profile.records));
  inliner.Run(trie);
  profile.records = std::move(trie).TakeRecords(conflicts);
  profile.traits.pre_inlined |= options.policy != PreInlineOptions::Policy::kNothing;
}

}  // namespace profvet::sample
