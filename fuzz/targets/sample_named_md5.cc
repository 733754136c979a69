// Property: whatever is done to a profile with contexts, it makes no difference whether it was read
// with names or with GUIDs; and the names can be put back afterwards.

#include "fuzz/harness/target.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/check/byte_map.h"
#include "sample/contexts/context_views.h"
#include "sample/contexts/preinliner.h"
#include "sample/contexts/transforms.h"
#include "sample/io/losses.h"

namespace profvet::fuzz::sample_named_md5 {
namespace {

using sample::Encoding;
using sample::Profile;

std::string Views(const Profile& profile, const sample::Names& names) {
  const sample::ContextTrie trie(profile.records);
  sample::NodeList nodes = sample::Subtree(trie.root());
  const sample::CallGraph graph =
      profile.traits.contexts ? sample::CallGraphOf(trie) : sample::CallGraphOf(profile.records);
  std::string text = sample::ShowTree(nodes, names) + sample::ShowNodesAsJson(nodes, names) +
                     sample::ShowAsDot(graph, names);
  std::erase_if(nodes, [](const auto* node) { return node->profile == nullptr; });
  text += sample::ShowContexts(nodes, names);
  const std::vector<sample::Guid> order = sample::TopDownOrder(graph, 3);
  Require(
      std::set(order.begin(), order.end()).size() == graph.size() && order.size() == graph.size(),
      "the top-down order has each function once");
  for (const sample::Guid function : order) text += names.Spell(function) + "\n";
  return text;
}

void Transform(Profile& profile, Random random) {
  using Policy = sample::PreInlineOptions::Policy;
  sample::Conflicts conflicts;
  if (random.OneIn(2)) {
    sample::PreInline(profile,
                      {random.Pick({Policy::kByHotness, Policy::kReplay, Policy::kNothing}),
                       random.Below(40), random.Pick<uint64_t>({1500, 0, 1})},
                      conflicts);
  }
  sample::ReduceColdContexts(
      profile, {random.Below(300), random.OneIn(2), random.OneIn(3), random.Between(1, 3)},
      conflicts);
  if (random.OneIn(2)) sample::Nest(profile, random.OneIn(2), conflicts);
  if (random.OneIn(3)) sample::Flatten(profile, conflicts);
  sample::ForgetOverflows(profile);
  Require(sample::LossReport(profile, conflicts).empty() == conflicts.empty(),
          "an overflow is reported once");
}

size_t ExplainedProfiles(Bytes file, const std::string& function) {
  size_t count = 0;
  Findings damage;
  sample::MapBytes(
      file, FunctionQuery(function), 3, {},
      [&](const MapEntry& entry) { count += entry.depth == 2; }, damage);
  return count;
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const Random steps(random.U64());
  SampleShape shape = AnySampleShape(random);
  shape.contexts = true;
  shape.oddities.anywhere = false;
  shape.most_records = 16;
  Profile named = GenerateSampleProfile(random, shape);
  const sample::WriteOptions hex{.encoding = Encoding::kText, .md5 = true};
  const std::string hex_text = MustWriteSamples(named, hex);
  Profile hashed;
  for (const Encoding encoding : {Encoding::kText, Encoding::kExtBinary}) {
    for (const bool md5 : {false, true}) {
      const std::string file =
          MustWriteSamples(named, {.encoding = encoding, .md5 = md5, .vtables = true});
      hashed = MustReadSamples(file);
      RequireSame(MustWriteSamples(hashed, hex), hex_text, "each encoding gives the same hex text");
      Require(ExplainedProfiles(file, sample::Names().Spell(named.records[0].function())) > 0,
              "explain finds a function by its GUID");
    }
  }
  Transform(named, steps);
  Transform(hashed, steps);
  RequireSame(SampleFacts(hashed.records), SampleFacts(named.records),
              "transformations ignore names");
  hashed.names.Add(named.names);
  RequireSame(Views(hashed, hashed.names), Views(named, named.names), "names come back");
}

const Registration kTarget(
    {.name = "sample_named_md5",
     .covers = "lib/sample/.*/(context_views|transforms|preinliner|call_graph)",
     .run = Check,
     .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_named_md5
