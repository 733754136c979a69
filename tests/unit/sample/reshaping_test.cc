// Summing, renaming, trimming and shrinking profiles.

#include <gmock/gmock.h>

#include "absl/strings/match.h"
#include "fuzz/harness/memory_file.h"
#include "sample/contexts/transforms.h"
#include "sample/io/losses.h"
#include "sample/merge/merger.h"
#include "sample/reduce/sample_profile.h"
#include "tests/support/lowered_limit.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

using testing::HasSubstr;

TEST(SampleSum, TermsWithOneHashAreStillToldApart) {
  const Profile profile = ProfileOf("f:1:0\ng:2:0\n");
  const Samples rival{.checksum = 7};
  std::vector<RecordSum::Term> terms = {{profile.records[0].context, rival}};
  for (const Record& record : profile.records) terms.emplace_back(record.context, record.samples);
  for (RecordSum::Term& term : terms) term.hash = UINT64_MAX;
  RecordSum sum;
  sum.Add(terms);
  sum.Add(terms);
  EXPECT_EQ(sum.size(), 3U);
}

TEST(SampleSum, ACountThatJustFitsHasNotOverflowed) {
  for (const uint64_t excess : {0, 1}) {
    Profile profile = ProfileOf("f:0:0\n");
    profile.records[0].samples.head = UINT64_MAX / 3 + excess;
    Scale(profile.records[0].samples, 3);
    EXPECT_EQ(profile.records[0].samples.head, UINT64_MAX);
    Findings findings;
    LossReport(profile, {}).AddTo(findings);
    EXPECT_EQ(Lines(findings.list()), excess > 0 ? "f: head overflowed [sample-overflow]\n" : "");
  }
}

TEST(SampleSum, ALossWithinAFileNamesTheFileAndTheFirstCounter) {
  const fuzz::MemoryFile file("f:1:0\n 1: 1\n 1: 18446744073709551615 g:18446744073709551615\n");
  Findings warnings;
  Must(ReadPath(file.path(), warnings));
  EXPECT_EQ(Lines(warnings.list()), file.path() + ": f: line 1 overflowed [sample-overflow]\n");
}

TEST(SampleSum, AShortageFailsAMergeAndBlamesNoInput) {
  const std::vector<WeightedInput> inputs = {{"/dev/null"}};
  const Merged merged = [&] {
    const LoweredLimit none(RLIMIT_NOFILE, 0);
    return Merge(inputs, {});
  }();
  EXPECT_THAT(Complaint(merged.status), HasSubstr("[out-of-resources]"));
  EXPECT_TRUE(merged.skipped.empty());
}

TEST(SampleSum, AnInputWithoutFunctionsFitsAnyKind) {
  const fuzz::MemoryFile none("# nothing\n");
  const fuzz::MemoryFile contexts("[f]:1:0\n");
  EXPECT_EQ(Complaint(Merge({{none.path()}, {contexts.path()}}, {}).status), "ok");
}

TEST(SampleRemapping, ReachesEveryPlaceAndMarksAUniqueSuffix) {
  const Remapping remapping = Must(Remapping::Parse("a b\nc d.__uniq.1\n"));
  Profile profile = ProfileOf("[a:1 @ a]:1:0\n 1: 3 a:1 b:2\n 1: vtables a:1\n 2: a:1\n  1: c:1\n");
  remapping.Apply(profile);
  EXPECT_EQ(TextOf(profile),
            "[b:1 @ b]:1:0\n 1: 3 b:3\n 1: vtables b:1 \n 2: b:1\n  1: d.__uniq.1:1\n");
  EXPECT_TRUE(profile.traits.unique_suffixes);
  EXPECT_EQ(remapping.WithOldNames({GuidOf("b")}), (std::set{GuidOf("a"), GuidOf("b")}));
}

TEST(SampleColdContexts, ATotalAtTheLimitIsNotCold) {
  const std::string all = "[a:1 @ f]:5:0\n[a:1 @ g]:3:0\n[b:1 @ g]:2:0\n[a:1 @ h]:0:0\n";
  const std::pair<ColdContexts, std::string> cases[] = {
      {{.below = 5}, all},
      {{.trim = true}, all},
      {{.below = 5, .trim = true}, "[a:1 @ f]:5:0\n"},
      {{.below = 4, .merge = true}, "[a:1 @ f]:5:0\n[g]:5:0\n[h]:0:0\n"},
      {{.below = 5, .merge = true, .trim = true}, "[a:1 @ f]:5:0\n[g]:5:0\n"}};
  for (const auto& [cold, left] : cases) {
    Profile profile = ProfileOf(all);
    Conflicts conflicts;
    ReduceColdContexts(profile, cold, conflicts);
    EXPECT_EQ(TextOf(profile), left);
  }
}

TEST(SampleSizeLimit, KeepsTheWarningsOfTheOutputThatFits) {
  const Profile profile = ProfileOf("0x1:9:0\n0x2:1:0\n");
  Findings warnings;
  EXPECT_EQ(Must(WriteWithin(15, profile, {Encoding::kText}, warnings)), "0x1:9:0\n");
  EXPECT_EQ(Lines(warnings.list()),
            "wrote GUIDs for 1 unknown name [sample-guids-for-names]\n"
            "the size limit leaves out the coldest 1 of 2 profiles [sample-not-written]\n");
  EXPECT_THAT(Complaint(WriteWithin(1, {}, {}, warnings)), HasSubstr("no profile fits"));
}

std::string ShrunkAround(const std::string& file, Bytes needed) {
  return reduce::ShrinkSampleProfile(
      file, [&](Bytes it) { return absl::StrContains(it, needed); }, reduce::NeverGiveUp);
}

TEST(SampleReduce, LeavesOnlyThePathToWhatIsNeeded) {
  const std::string file =
      "[m:1 @ f]:9:0\n 1: 1 a:1\n 1: vtables A:1 \n 2: g:5\n  1: 1\n  2: 2 b:1 needed:1\n"
      "  3: h:1\n 3: h:1\n[m]:1:0\n";
  EXPECT_EQ(ShrunkAround(file, "needed"), "[f]:9:0\n 2: g:5\n  2: 2 needed:1\n");
  EXPECT_EQ(ShrunkAround(file, "m:1 @ "), "[m:1 @ f]:9:0\n");
  EXPECT_EQ(ShrunkAround(file, ":9:"), "[f]:9:0\n");
}

TEST(SampleReduce, KeepsANeededSymbolListAndAFileWhoseFaultIsInItsBytes) {
  Profile profile = ProfileOf("f:1:0\n");
  profile.symbol_list = {"needed"};
  EXPECT_EQ(ShrunkAround(FileOf(profile), "needed"), FileOf({.symbol_list = {"needed"}}));
  for (const char* file : {"f:1:0\n# needed\n", "needed\n"}) {
    EXPECT_EQ(ShrunkAround(file, "needed"), file);
  }
}

}  // namespace
}  // namespace profvet::sample
