// Property: merging sample profiles gives what the plain merger gives, in any order and encoding.
// Bad inputs add nothing. Renaming there and back changes nothing. Blame adds up to the merge.

#include <deque>

#include "base/saturating.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/io/fields.h"
#include "sample/io/rules.h"
#include "sample/merge/merger.h"

namespace profvet::fuzz::sample_merge {
namespace {

void CheckRenaming(sample::Profile profile) {
  const sample::Guid function = profile.records[0].function();
  const std::string spelling = sample::Names().Spell(function);
  const std::string before = SampleFacts(profile.records);
  const auto there =
      RequireOk(sample::Remapping::Parse(spelling + " renamed\n"), "a remapping is read");
  const auto back =
      RequireOk(sample::Remapping::Parse("renamed\t" + spelling), "a remapping is read");
  Require(!sample::Remapping::Parse(spelling).ok(), "a remapping has two names");
  Require(there.WithOldNames({sample::GuidOf("renamed")}).contains(function),
          "the old name is wanted too");
  there.Apply(profile);
  Require(sample::SharesOf(profile, FunctionQuery(spelling)).empty(), "the old name is gone");
  Require(!sample::SharesOf(profile, FunctionQuery("renamed")).empty(), "the new name is there");
  back.Apply(profile);
  RequireSame(SampleFacts(profile.records), before, "renaming there and back changes nothing");
}

uint64_t BlamedTotal(const sample::Profile& profile, const FunctionQuery& function) {
  uint64_t total = 0;
  for (const Share& share : sample::SharesOf(profile, function)) {
    total = SaturatingAdd(total, share.counts[0].value);
  }
  return total;
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  SampleShape shape = AnySampleShape(random);
  shape.most_records = 4;
  std::deque<MemoryFile> files;
  std::vector<WeightedInput> inputs;
  std::vector<WeightedRecords> plain;
  std::vector<sample::Profile> profiles;
  size_t bad = 0;
  for (uint64_t left = random.Between(2, 4); left > 0; --left) {
    sample::WriteOptions options = GenerateWriteOptions(random, {shape.contexts, shape.probes});
    const uint64_t weight = random.OneIn(3) ? std::max<uint64_t>(1, random.Interesting()) : 1;
    sample::Profile profile = GenerateSampleProfile(random, shape);
    if (random.OneIn(4)) profile.symbol_list = {random.String(1, "ab")};
    const std::string file = MustWriteSamples(profile, options);
    inputs.push_back({files.emplace_back(file).path(), weight});
    plain.push_back({WhatSurvives(profile, options), weight});
    profiles.push_back(MustReadSamples(file));
    if (!random.OneIn(6)) continue;
    const bool text = options.encoding == sample::Encoding::kText;
    inputs.push_back({files
                          .emplace_back(random.OneIn(3) ? ""
                                        : text          ? file + " oops"
                                                        : file.substr(0, file.size() - 1))
                          .path()});
    ++bad;
  }
  const sample::Merged merged = sample::Merge(inputs, {});
  RequireOk(merged.status, "profiles of one kind can be merged");
  Require(merged.skipped.size() == bad, "each bad input is listed");
  RequireSame(SampleFacts(merged.profile.records), SampleFacts(PlainSampleMerge(plain)),
              "the merger agrees with the plain one");
  random.Shuffle(inputs);
  const sample::Merged shuffled = sample::Merge(inputs, {.threads = random.OneIn(16) ? 3U : 1U});
  Require(MustWriteSamples(shuffled.profile, {}) == MustWriteSamples(merged.profile, {}),
          "the order of the inputs makes no difference");

  const FunctionQuery function(sample::Names().Spell(merged.profile.records[0].function()));
  uint64_t blamed = 0;
  for (size_t i = 0; i < profiles.size(); ++i) {
    blamed = SaturatingAdd(blamed,
                           SaturatingMultiply(BlamedTotal(profiles[i], function), plain[i].weight));
  }
  Require(blamed == BlamedTotal(merged.profile, function) ||
              merged.warnings.Count(sample::kChecksumConflict) > 0,
          "the inputs' shares add up to the merge, unless a conflict is reported");
  CheckRenaming(merged.profile);

  if (random.OneIn(4)) {
    (random.OneIn(2) ? shape.contexts : shape.probes) ^= true;
    const sample::Profile other = GenerateSampleProfile(random, shape);
    inputs.push_back({files.emplace_back(MustWriteSamples(other, {})).path()});
    Require(!sample::Merge(inputs, {}).status.ok(), "profiles of different kinds are not merged");
  }
}

const Registration kTarget({.name = "sample_merge",
                            .covers = "lib/sample/.*/(merger|record_sum|remapping|fields)",
                            .run = Check,
                            .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_merge
