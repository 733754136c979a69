#include <gtest/gtest.h>

#include <deque>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/merge/merger.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

TEST(SampleMerge, AgreesWithThePlainMergerInAnyOrderOnAnyThreads) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    fuzz::Random random(seed);
    fuzz::SampleShape shape = fuzz::AnySampleShape(random);
    shape.most_records = 40;
    std::deque<fuzz::MemoryFile> files;
    std::vector<WeightedInput> inputs;
    std::vector<fuzz::WeightedRecords> plain;
    for (uint64_t weight = 1; weight <= 6; ++weight) {
      const Profile profile = fuzz::GenerateSampleProfile(random, shape);
      inputs.push_back({files.emplace_back(fuzz::ScrambledText(profile, random)).path(), weight});
      plain.push_back({profile.records, weight});
    }
    const Merged alone = Merge(inputs, {.threads = 1});
    EXPECT_EQ(fuzz::SampleFacts(alone.profile.records),
              fuzz::SampleFacts(fuzz::PlainSampleMerge(plain)))
        << seed;
    random.Shuffle(inputs);
    const Merged together = Merge(inputs, {.threads = 4});
    EXPECT_EQ(FileOf(together.profile), FileOf(alone.profile)) << seed;
    EXPECT_EQ(Lines(together.warnings.list()), Lines(alone.warnings.list())) << seed;
  }
}

TEST(SampleMerge, ThousandsOfFunctionsAreWrittenAndFoundAgainOnAnyThreads) {
  std::string text;
  for (int i = 1; i <= 2100; ++i)
    absl::StrAppend(&text, "f", i, ":", i, ":0\n 1: g:", i, "\n  2: ", i, "\n");
  const Profile profile = ProfileOf(text);
  const std::string file = FileOf(profile, {.threads = 3});
  EXPECT_EQ(file, FileOf(profile));
  // With a listener for damage, the reader also verifies the offset of each function.
  Findings findings;
  const ReadOptions verifying{
      .on_damage = [&](Finding damage) { findings.Add(std::move(damage)); }};
  EXPECT_TRUE(Must(Read(file, findings, verifying)).profile.records == profile.records);
  EXPECT_EQ(Lines(findings.list()), "");
  EXPECT_TRUE(AnySamples(profile.records, 3, [&](const Samples& samples) {
    return &samples == &profile.records.back().samples.inlinees[0].samples;
  }));
}

TEST(SampleMerge, ManySmallAdditionsToOneLargeFunctionAddUp) {
  std::string text;
  for (int line = 5000; line > 0; --line) absl::StrAppend(&text, "f:1:0\n ", line, ": 1\n");
  const fuzz::MemoryFile file(text);
  const Profile merged = Merge({{file.path(), 1}, {file.path(), 2}}, {.threads = 2}).profile;
  ASSERT_EQ(merged.records.size(), 1U);
  EXPECT_EQ(merged.records[0].samples.total, 15000U);
  EXPECT_EQ(std::ranges::count(merged.records[0].samples.lines, 3U, &Line::count), 5000);
}

}  // namespace
}  // namespace profvet::sample
