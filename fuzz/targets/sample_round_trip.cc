// Property: a sample profile keeps its content in each encoding and in any spelling of the text.
// What is left out is warned of, and writing what was read gives the same bytes.

#include "fuzz/harness/target.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/check/check.h"
#include "sample/io/fields.h"
#include "sample/io/rules.h"

namespace profvet::fuzz::sample_round_trip {
namespace {

void CheckSizeLimit(const sample::Profile& profile, const sample::WriteOptions& options,
                    uint64_t limit) {
  Findings warnings;
  const Result<std::string> file = sample::WriteWithin(limit, profile, options, warnings);
  if (!file.ok()) return;
  Require(file->size() <= limit, "the output keeps to its size limit");
  const sample::Profile kept = MustReadSamples(*file);
  for (const sample::Record& record : profile.records) {
    if (kept.Find(record.context) != nullptr) continue;
    Require(warnings.Count(sample::kNotWritten) > 0, "what a size limit drops is warned of");
    for (const sample::Record& hotter : kept.records) {
      Require(hotter.samples.total >= record.samples.total, "a size limit drops the coldest");
    }
  }
}

void CheckMarks(sample::Profile profile, const sample::WriteOptions& options, Random random) {
  sample::Traits& traits = profile.traits;
  traits.partial = random.OneIn(2);
  traits.flow_sensitive = random.OneIn(2);
  if (random.OneIn(2)) profile.symbol_list = {"a", "b"};
  Findings warnings;
  const std::string file =
      RequireOk(sample::Write(profile, options, warnings), "a marked profile is written");
  const bool marked = random.OneIn(2);
  const sample::Profile read =
      RequireOk(sample::Read(file, warnings, {.discriminators = {marked, 0}}), "and read").profile;
  traits.unique_suffixes = read.traits.unique_suffixes;  // Only a name in use sets it.
  const bool ext = options.encoding == sample::Encoding::kExtBinary;
  Require(ext ? read.traits == traits && read.symbol_list == profile.symbol_list
              : warnings.Count(sample::kNotWritten) >=
                    traits.flow_sensitive + profile.symbol_list.size() / 2,
          "flags and symbols are kept, or warned of");
  std::vector<sample::Record> expected = WhatSurvives(profile, options);
  EditSamples(expected, [&](sample::Samples& it) {
    const auto mask = [&](auto&... lists) {
      (std::ranges::for_each(lists, [](auto& item) { item.at.discriminator = 0; }), ...);
    };
    if (ext ? traits.flow_sensitive : marked) mask(it.lines, it.calls, it.vtables, it.inlinees);
  });
  RequireSame(SampleFacts(read.records), SampleFacts(PlainSampleMerge({{expected}})),
              "what differs only in dropped bits adds up");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const Random aside(random.U64());
  const SampleShape shape = AnySampleShape(random);
  const sample::WriteOptions options = GenerateWriteOptions(random, {shape.contexts, shape.probes});
  const sample::Profile profile = GenerateSampleProfile(random, shape);
  RequireSame(SampleFacts(MustReadSamples(ScrambledText(profile, random)).records),
              SampleFacts(profile.records), "any spelling of the text has the same content");

  CheckMarks(profile, options, aside);
  Findings warnings;
  const std::string file =
      RequireOk(sample::Write(profile, options, warnings), "a profile can be written");
  const sample::Profile read = MustReadSamples(file);
  RequireSame(SampleFacts(read.records), SampleFacts(WhatSurvives(profile, options)),
              "a profile survives each encoding");
  const bool lost = read.records != profile.records;
  Require(lost == (warnings.Count(sample::kNotWritten) > 0), "just what is lost is warned of");
  bool differs = false;
  sample::Diff(profile, read, [&](const Difference& found) { differs |= !found.function.empty(); });
  Require(differs == lost, "diff sees just what is lost");

  if (lost) return;
  Require(MustWriteSamples(read, options) == file, "writing what was read gives the same bytes");
  Findings findings;
  sample::Checker(findings).Check("output", file);
  Require(findings.Count(Severity::kError) + findings.Count(sample::kStaleSummary) == 0,
          "check passes what was written");
  CheckSizeLimit(profile, options, file.size() - random.Below(file.size()));
}

const Registration kTarget({.name = "sample_round_trip",
                            .covers = "lib/sample/.*/(.*writer|output_order)",
                            .run = Check,
                            .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_round_trip
