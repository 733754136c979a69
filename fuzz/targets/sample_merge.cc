// Property: merging sample profiles gives what the plain merger gives, in any order and encoding.
// Bad inputs add nothing. Renaming there and back changes nothing. Blame adds up to the merge.
// Each loss is reported with the files behind it.

#include <deque>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "base/saturating.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/expected_findings.h"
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

// The first three by falling weight, and then by name.
std::string Listed(const std::set<std::pair<int64_t, std::string>>& files) {
  std::string text;
  for (int shown = 0; const auto& [lightness, path] : files) {
    if (++shown <= 3) text += (shown > 1 ? ", " : "") + path;
  }
  return files.size() > 3 ? absl::StrCat(text, " and ", files.size() - 3, " more") : text;
}

// All functions of a file are alike. They differ from those of other files in their checksum, or in
// one count, which is 0 or a quarter of 2^64.
void CheckLosses(Random& random) {
  constexpr const char* kCounters[] = {"total", "line 1", "line 1 calls h", "line 1 vtable h"};
  const size_t counter = random.Below(4);
  const bool total_too = random.OneIn(2), overflows = random.OneIn(2), inlined = random.OneIn(2);
  const size_t functions = random.Pick({1, 2, 11});
  std::deque<MemoryFile> files;
  std::vector<WeightedInput> inputs;
  std::set<std::pair<int64_t, std::string>> sources[3];  // By checksum, or by having the count.
  uint64_t sums[3] = {};
  for (uint64_t left = random.Between(2, 7); left > 0; --left) {
    const uint64_t kind = random.Below(overflows ? 2 : 3), weight = random.Between(1, 4);
    const auto count = [&](size_t i) {
      return overflows && (i == counter || (i == 0 && total_too)) ? kind << 62 : 1;
    };
    std::string text;
    for (size_t i = 0; i < functions; ++i) {
      absl::StrAppendFormat(
          &text,
          "f%1$d:%2$s%3$d%4$s\n%5$s1: %6$d h:%7$d\n%5$s1: vtables h:%8$d\n%5$s!CFGChecksum: %9$d\n",
          i, inlined ? "1:1\n 2: g:" : "", count(0), inlined ? "" : ":1", inlined ? "  " : " ",
          count(1), count(2), count(3), overflows ? 1 : kind);
    }
    inputs.push_back({files.emplace_back(text).path(), weight});
    sources[kind].emplace(overflows ? -weight : 0, files.back().path());
    sums[kind] += weight;
  }
  const int kept = sums[1] >= sums[2] ? 1 : 2;
  const std::string loss =
      overflows
          ? absl::StrFormat("%s overflowed (from %s) [", kCounters[counter], Listed(sources[1]))
          : absl::StrFormat(
                "kept checksum %d (from %s) and dropped %d samples with checksum %d (from %s) [",
                kept, Listed(sources[kept]), sums[3 - kept], 3 - kept, Listed(sources[3 - kept]));
  const bool loses = overflows ? sums[1] >= 4 : sums[3 - kept] > 0;
  std::map<sample::Guid, std::string> by_guid;
  for (size_t i = 0; loses && i < functions; ++i) {
    const std::string name = absl::StrCat("f", i);
    by_guid[sample::GuidOf(name)] = absl::StrCat(name, inlined ? ":2 @ g: " : ": ", loss);
  }
  std::vector<std::string> expected;
  expected.reserve(by_guid.size());
  for (const auto& [guid, line] : by_guid) expected.push_back(line);
  RequireFindings(sample::Merge(inputs, {}).warnings.list(), expected, "each loss names its files");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  if (Random aside(random.U64()); aside.OneIn(3)) return CheckLosses(aside);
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
    profile.traits.partial = random.OneIn(4);
    profile.traits.flow_sensitive = random.OneIn(4);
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
  size_t done = 0;
  const sample::Merged merged = sample::Merge(inputs, {.on_input_done = [&] { ++done; }});
  RequireOk(merged.status, "profiles of one kind can be merged");
  Require(merged.skipped.size() == bad && done == inputs.size(), "each bad input is listed");
  sample::Traits marks{shape.contexts, shape.probes};
  std::set<std::string> symbols;
  for (const sample::Profile& it : profiles) {
    for (const auto mark : {&sample::Traits::pre_inlined, &sample::Traits::flow_sensitive,
                            &sample::Traits::partial, &sample::Traits::unique_suffixes})
      marks.*mark |= it.traits.*mark;
    symbols.insert(it.symbol_list.begin(), it.symbol_list.end());
  }
  Require(merged.profile.traits == marks && merged.profile.symbol_list == symbols,
          "the merge has the marks and the symbols of each input");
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
    const bool by_contexts = random.OneIn(2);
    const bool has_it = (by_contexts ? shape.contexts : shape.probes) ^= true;
    const sample::Profile other = GenerateSampleProfile(random, shape);
    inputs.push_back({files.emplace_back(MustWriteSamples(other, {})).path()});
    const Status status = sample::Merge(inputs, {}).status;
    RequireRefusal(status, by_contexts ? "with contexts (" : "with pseudo-probes (");
    RequireRefusal(status, absl::StrCat("(", inputs.back().path, has_it ? ") and without" : ") ["));
  }
}

const Registration kTarget({.name = "sample_merge",
                            .covers = "lib/sample/.*/(merger|record_sum|remapping|fields|losses)",
                            .run = Check,
                            .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_merge
