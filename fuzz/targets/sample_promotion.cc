// Property: the context trie holds just the contexts that it was given, and promotion moves their
// samples as a plain map of contexts would, losing none.

#include <algorithm>
#include <map>

#include "base/saturating.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/contexts/context_trie.h"
#include "sample/contexts/preinliner.h"

namespace profvet::fuzz::sample_promotion {
namespace {

using sample::Context;
using sample::ContextTrie;
using Node = ContextTrie::Node;
using Totals = std::map<Context, uint64_t>;

Totals TotalsOf(const ContextTrie& trie) {
  Totals totals;
  for (const Node* node : trie.Nodes()) {
    const Context context = ContextTrie::ContextOf(*node);
    Require(trie.Find(context) == node, "a node's context leads to it");
    if (node->profile == nullptr) continue;
    Require(node->profile->node == node, "a profile knows its node");
    totals[context] = node->samples()->total;
  }
  return totals;
}

// Cuts the callers off `promoted` and off every context that continues it.
Totals PlainPromote(const Totals& before, const Context& promoted) {
  Totals after;
  for (const auto& [context, total] : before) {
    const size_t cut = promoted.size() - 1;
    const bool below = context.size() > cut && context[cut].function == promoted[cut].function &&
                       std::equal(promoted.begin(), promoted.begin() + cut, context.begin());
    uint64_t& sum = after[Context(context.begin() + (below ? cut : 0), context.end())];
    sum = SaturatingAdd(sum, total);
  }
  return after;
}

// For each function, over all of its contexts.
std::map<sample::Guid, uint64_t> SamplesOf(const std::vector<sample::Record>& records,
                                           const sample::Conflicts& dropped = {}) {
  std::map<sample::Guid, uint64_t> sums;
  const auto add = [&](const Context& context, uint64_t total) {
    sums[context.back().function] = SaturatingAdd(sums[context.back().function], total);
  };
  for (const sample::Record& record : records) add(record.context, record.samples.total);
  for (const sample::Conflict& conflict : dropped) add(conflict.path, conflict.dropped_total);
  return sums;
}

void CheckCallSite(ContextTrie& trie, Node& node, bool indirect) {
  Node& caller = *node.parent;
  const sample::Location site = node.site;
  const sample::Guid callee = node.function;
  const Node* hottest = ContextTrie::HottestChild(caller, site);
  for (const Node* other : ContextTrie::Callees(caller, site)) {
    Require(other->samples()->total <= (hottest != nullptr ? hottest->samples()->total : 0),
            "no callee is hotter than the hottest");
  }
  const bool stays = node.profile != nullptr && node.profile->inlined;
  const Context context = ContextTrie::ContextOf(node);
  const bool recursive = std::ranges::any_of(caller.children, [&](const auto& child) {
    return child.first.function == context[0].function;
  });
  trie.PromoteCallSite(caller, site, indirect ? std::nullopt : std::optional(callee));
  // Promoting a recursive call can bring another context to the same place.
  Require((ContextTrie::Child(caller, site, callee) != nullptr) == stays || (recursive && !stays),
          "a call site keeps just its inlined callees");
}

void CheckStep(ContextTrie& trie, Random& random, bool one_checksum) {
  const std::vector<Node*> nodes = trie.Nodes();
  Node& node = *random.Pick(nodes);
  const Totals before = TotalsOf(trie);
  const Context context = ContextTrie::ContextOf(node);
  switch (random.Below(4)) {
    case 0:
      Require(trie.Promote(node).IsBase(), "promotion gives a base node");
      Require(!one_checksum || TotalsOf(trie) == PlainPromote(before, context),
              "promotion agrees with the plain model");
      break;
    case 1: {
      const Node* base = trie.BaseProfile(context.back().function);
      const Totals once = TotalsOf(trie);
      Require(trie.BaseProfile(context.back().function) == base && TotalsOf(trie) == once,
              "asking for a base profile twice changes nothing");
      break;
    }
    case 2:
      if (node.profile != nullptr) ContextTrie::MarkInlined(node);
      break;
    default:
      if (!node.IsBase()) CheckCallSite(trie, node, random.OneIn(2));
  }
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Random steps(random.U64());
  SampleShape shape = AnySampleShape(random);
  shape.contexts = true;
  shape.oddities.anywhere = false;
  shape.most_records = 24;
  sample::Profile profile = GenerateSampleProfile(random, shape);
  const auto samples = SamplesOf(profile.records);

  sample::Conflicts dropped;
  RequireSame(SampleFacts(ContextTrie(profile.records).TakeRecords(dropped)),
              SampleFacts(profile.records), "the trie holds the contexts that it was given");
  ContextTrie trie(profile.records);
  for (int step = 0; step < 6; ++step) CheckStep(trie, steps, !shape.oddities.checksums);
  const std::vector<sample::Record> promoted = std::move(trie).TakeRecords(dropped);
  Require(SamplesOf(promoted, dropped) == samples, "promotion conserves each function's samples");

  dropped.clear();
  sample::PreInline(profile, {.hot_threshold = steps.Pick<uint64_t>({1500, 0})}, dropped);
  Require(SamplesOf(profile.records, dropped) == samples,
          "pre-inlining conserves each function's samples");
  for (const auto& [context, kept] : profile.records) {
    Require(context.size() == 1 || (kept.attributes & sample::kShouldBeInlined) != 0,
            "pre-inlining leaves only base and inlined contexts");
  }
}

const Registration kTarget({.name = "sample_promotion",
                            .covers = "lib/sample/.*/(context_trie|preinliner)",
                            .run = Check,
                            .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_promotion
