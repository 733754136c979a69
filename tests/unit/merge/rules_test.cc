// The rules of docs/merge.md, one case each.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/md5.h"
#include "base/threshold.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/merge/encode.h"
#include "instr/merge/rules.h"
#include "tests/support/results.h"

namespace profvet::merge {
namespace {

using instr::ValueCount;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The inputs are called a, b, c and so on.
Merged MergeFiles(const std::vector<std::string>& files, const Options& options = {}) {
  std::vector<Input> inputs;
  inputs.reserve(files.size());
  for (const std::string& file : files) {
    inputs.push_back({.path = {static_cast<char>('a' + inputs.size())}, .content = file});
  }
  return Merge(inputs, options);
}

std::string Messages(const Merged& merged) {
  return absl::StrJoin(merged.findings.list(), "\n",
                       [](std::string* out, const Finding& finding) { *out += Describe(finding); });
}

std::string AsRaw(const std::string& text, uint32_t version = 10) {
  return Must(instr::WriteRaw(Must(instr::ReadProfile(text)), {.version = version}));
}

TEST(Mismatch, TheMostCountersWinAndBothSidesAreNamed) {
  const Merged merged = MergeFiles({"f\n1\n1\n9\n", "f\n1\n2\n1\n2\n", AsRaw("f\n1\n2\n3\n4\n")});
  EXPECT_THAT(merged.profile.records.at(0).counters, ElementsAre(4, 6));
  EXPECT_EQ(Messages(merged),
            "f: kept 2 counters from b, c; dropped 1 counter from a [counter-mismatch]");
}

// Comparing the name once for each record would take hours.
TEST(Records, ManyOfOneHugeNameAreMerged) {
  constexpr size_t kRecords = 100'000;
  const std::string name(16 << 20, 'f');
  const uint64_t ref = Md5Hash(name);
  const uint64_t one = 1;
  for (const size_t cap :
       {SIZE_MAX, size_t{1} << 20}) {  // A thread's own table, and the shared one.
    instr::FlatRecords records;
    for (size_t hash = 0; hash < kRecords; ++hash)
      records.list.push_back({ref, name, hash, {&one, 1}});
    const std::string file =
        Must(Must(instr::IndexedWriter::Plan({}, std::move(records), 12, 1)).ToString());
    threshold_cap = cap;
    const Merged merged = MergeFiles({file, file}, {.threads = 2});
    threshold_cap = SIZE_MAX;
    ASSERT_EQ(merged.profile.records.size(), kRecords);
    EXPECT_THAT(merged.profile.records.back().counters, ElementsAre(2));
  }
}

TEST(Mismatch, WithinOneTextFileTheFirstRecordWins) {
  const Merged merged = MergeFiles({"f\n1\n1\n9\nf\n1\n2\n1\n2\n"});
  EXPECT_THAT(merged.profile.records.at(0).counters, ElementsAre(9));
  EXPECT_THAT(Describe(merged.inputs[0].findings.at(0)), HasSubstr("a: f: kept the first record"));
}

TEST(Mismatch, OfValueSitesKeepsAllCounters) {
  const Merged merged = MergeFiles({"f\n1\n1\n9\n", "f\n1\n1\n1\n1\n1\n1\n1\n8:5\n"});
  EXPECT_THAT(merged.profile.records.at(0).counters, ElementsAre(10));
  EXPECT_THAT(merged.profile.records[0].sites[1], ElementsAre(ElementsAre(ValueCount{8, 5})));
  EXPECT_THAT(Messages(merged), HasSubstr("kept 1 memory operation site from b; dropped 0"));
}

TEST(Mismatch, HundredsFoldIntoASummary) {
  std::vector<std::string> files(2);
  for (int i = 0; i < 300; ++i) {
    absl::StrAppend(&files[0], "f", i, "\n1\n1\n1\n");
    absl::StrAppend(&files[1], "f", i, "\n1\n2\n1\n1\n");
  }
  const Merged merged = MergeFiles(files);
  EXPECT_EQ(merged.findings.list().size(), 11U);
  EXPECT_EQ(merged.findings.Count(kCounterMismatch), 300U);
}

TEST(Overflow, SaturatesAndNamesTheCounterAndTheLargestShares) {
  const Merged merged = MergeFiles({"f\n1\n2\n1\n7\n", "f\n1\n2\n1\n18446744073709551610\n"});
  EXPECT_THAT(merged.profile.records.at(0).counters, ElementsAre(2, instr::kLargestCount));
  EXPECT_EQ(Messages(merged),
            "f: counter 1 overflows; the largest shares are 18446744073709551610 from b, 7 from a "
            "[counter-overflow]");
}

TEST(ValueSites, AreCutOnlyAfterAllInputsAreSummed) {
  std::string crowded = "f\n1\n1\n1\n1\n1\n1\n256\n999:2\n";
  for (int size = 0; size < 255; ++size) absl::StrAppend(&crowded, size, ":3\n");
  const Merged merged = MergeFiles({crowded, "f\n1\n1\n1\n1\n1\n1\n1\n999:2\n"});
  const instr::ValueSite& site = merged.profile.records.at(0).sites[1].at(0);
  EXPECT_EQ(site.size(), 255U);
  EXPECT_EQ(site.front(), (ValueCount{999, 4}));
  EXPECT_THAT(Messages(merged),
              HasSubstr("has 256 values; dropped all but the 255 most frequent, 3 counts"));
}

TEST(ValueSites, TiesKeepTheirOrderUntilSomethingIsAdded) {
  const std::string file = AsRaw("f\n1\n1\n1\n1\n1\n1\n2\n8:3\n4:3\n");
  EXPECT_EQ(MergeFiles({file}).profile.records.at(0).sites[1][0][0].value, 8U);
  EXPECT_EQ(MergeFiles({file, file}).profile.records.at(0).sites[1][0][0].value, 4U);
}

TEST(BadInputs, ContributeNothingEvenIfTheyStartWell) {
  const std::string good = AsRaw("f\n1\n1\n5\n");
  const Merged merged = MergeFiles({good, good + good.substr(0, 100), "f\n1\n1\n5\ng\n"});
  EXPECT_THAT(merged.profile.records.at(0).counters, ElementsAre(5));
  EXPECT_EQ(merged.inputs[1].state, InputOutcome::kInvalid);
  EXPECT_EQ(merged.inputs[2].state, InputOutcome::kInvalid);
}

TEST(BadInputs, AKnownLayoutIsStillValidated) {
  const std::vector<std::string> files = {AsRaw("f\n1\n1\n5\n"),
                                          AsRaw("f\n1\n1\n72057594037927937\n")};
  EXPECT_THAT(Describe(MergeFiles(files).inputs[1].findings.at(0)),
              HasSubstr("b: byte 192: f: counter 0 is 72057594037927937"));
  EXPECT_EQ(MergeFiles(files, {.keep_huge_counters = true}).inputs[1].state, InputOutcome::kMerged);
}

TEST(IndexedShards, OneThatDiffersFromTheLastInAnyByteIsReadForWhatItIs) {
  const std::string shard = Must(
      instr::WriteIndexed(Must(instr::ReadProfile("f\n1\n2\n5\n6\nf\n2\n1\n7\ng\n1\n1\n8\n")), 13));
  for (size_t at = 0; at < shard.size(); ++at) {
    std::string other = shard;
    other[at] ^= 1;
    // After a file of another size, the merger has nothing to compare with.
    const std::string spacer = Must(instr::WriteIndexed({}, 13));
    const Merged next_to = MergeFiles({shard, other, spacer});
    const Merged apart = MergeFiles({shard, spacer, other});
    ASSERT_EQ(next_to.inputs[1].state, apart.inputs[2].state) << at;
    ASSERT_TRUE(instr::SameContent(next_to.profile, apart.profile)) << at;
  }
}

TEST(Kinds, FrontEndWithIrWarnsUnlessItIsDeclared) {
  EXPECT_TRUE(MergeFiles({":fe\n:ir\n"}).status.ok());
  EXPECT_THAT(Messages(MergeFiles({":ir\n", "f\n1\n1\n1\n"})),
              HasSubstr("[mixed-instrumentation]"));
  EXPECT_THAT(Complaint(MergeFiles({":ir\n", ":fe\n"}).status),
              HasSubstr("front-end profiles (b)"));
}

uint32_t VersionFor(const std::vector<std::string>& files) {
  Merged merged = MergeFiles(files);
  return Must(instr::ReadProfile(Must(Encode(merged)))).origin.version;
}

TEST(OutputVersion, IsTheOldestThatTheRawVersionsReleasesWrite) {
  const std::string text = "f\n24\n1\n1\n";
  for (const auto& [raw, indexed] :
       {std::pair(4U, 5U), {5U, 5U}, {7U, 7U}, {8U, 7U}, {9U, 11U}, {10U, 12U}, {11U, 14U}}) {
    EXPECT_EQ(VersionFor({AsRaw(text, raw)}), indexed) << raw;
  }
  EXPECT_EQ(VersionFor({text}), 7U);
  EXPECT_EQ(VersionFor({AsRaw(text, 8), AsRaw(text, 10)}), 7U);
  EXPECT_EQ(VersionFor({AsRaw(text, 8), AsRaw(text + "$1\n1\n", 10)}), 12U);
}

TEST(OutputVersion, FrontEndHashesTellClang22FromClang19) {
  const std::string masked = "f\n0x0b435d4c487d49fc\n1\n1\n";
  const std::string unmasked = "g\n0xdb435d4c487d49fc\n1\n1\n";
  const std::string ten_statements = absl::StrCat("h\n", 0x0'61'86'18'61'86'18'61'8, "\n1\n1\n");
  EXPECT_EQ(VersionFor({AsRaw(masked)}), 13U);
  EXPECT_EQ(VersionFor({AsRaw(masked + unmasked)}), 12U);
  EXPECT_EQ(VersionFor({AsRaw(masked), AsRaw(unmasked)}), 12U);
  EXPECT_EQ(VersionFor({AsRaw(ten_statements)}), 12U);
  EXPECT_EQ(VersionFor({AsRaw(":ir\n" + masked)}), 12U);
  EXPECT_EQ(VersionFor({AsRaw("_R" + masked)}), 12U);
  const auto shard = [](const std::string& text) {
    return Must(instr::WriteIndexed(Must(instr::ReadProfile(text)), 12));
  };
  EXPECT_EQ(VersionFor({shard(ten_statements), AsRaw(masked)}), 13U);
  EXPECT_EQ(VersionFor({shard(masked)}), 12U);
}

TEST(OutputVersion, AHashOfNineOrTenStatementCodesIsNoClue) {
  // Two octal digits are one code, from 1 to 040.
  for (const auto& [hash, version] : {std::pair(0'40'01'01'01'01'01'01'01'01'40UL, 12U),
                                      {0'40'01'01'01'01'01'01'01'01'41, 13},
                                      {0'41'01'01'01'01'01'01'01'01'01, 13},
                                      {0'01'01'01'01'01'01'01'01'00'01, 13},
                                      {0'01'01'01'01'01'01'01'01'01, 12},
                                      {(1UL << 48) - 1, 12},
                                      {1UL << 48, 13},
                                      {(1UL << 60) - 1, 13},
                                      {1UL << 60, 12}}) {
    EXPECT_EQ(VersionFor({AsRaw(absl::StrCat("f\n", hash, "\n1\n1\n"))}), version) << hash;
  }
}

TEST(OutputVersion, AnIndexedInputKeepsItsOwnWhateverItsHashes) {
  for (const std::string hash : {"1", "0x0b435d4c487d49fc", "0xdb435d4c487d49fc"}) {
    const instr::Profile profile = Must(instr::ReadProfile("f\n" + hash + "\n1\n1\n"));
    for (uint32_t version = 5; version <= 14; ++version) {
      Merged merged = MergeFiles({Must(instr::WriteIndexed(profile, version))});
      EXPECT_EQ(Must(instr::ReadProfile(Must(Encode(merged)))).origin.version, version) << hash;
      EXPECT_EQ(Messages(merged), "");
    }
  }
}

TEST(OutputVersion, BitmapsThatWillBeMisreadDrawAWarning) {
  for (const auto& [raw, indexed] : {std::pair(9U, 12U), {10, 11}}) {
    Merged merged = MergeFiles({AsRaw("f\n1\n1\n1\n$1\n1\n", raw)});
    Must(Encode(merged, {.indexed_version = indexed}));
    EXPECT_THAT(Messages(merged), HasSubstr(absl::StrCat("version ", indexed, ", some of these")));
    EXPECT_EQ(merged.findings.Count(Severity::kWarning), 1U);
  }
}

TEST(Overflow, EachThatIsListedNamesTheThreeLargestWeightedShares) {
  const auto eleven = [](uint64_t count) {
    std::string text;
    for (int hash = 0; hash < 11; ++hash) absl::StrAppend(&text, "f\n", hash, "\n1\n", count, "\n");
    return InputOf(absl::StrCat("in", count), Must(instr::ReadProfile(text)));
  };
  std::vector<Input> inputs = {eleven(5), eleven(6), eleven(3), eleven(1), eleven(0)};
  inputs[2].weight = 2;
  inputs[3].weight = UINT64_MAX;
  const Merged merged = Merge(inputs);
  EXPECT_EQ(merged.findings.list().size(), 11U);
  for (const Finding& finding : merged.findings.list()) {
    EXPECT_EQ(finding.message,
              "counter 0 overflows; the largest shares are 1 times 18446744073709551615 from in1, "
              "6 from in6, 3 times 2 from in3");
  }
}

TEST(Traces, AtMost100Of10000FunctionsAreKept) {
  instr::Profile profile{.flags = format::kTemporal, .trace_stream_size = 101};
  for (uint64_t i = 0; i < 100; ++i) profile.traces.push_back({1, {i}});
  profile.traces[0].name_refs.resize(10001);
  std::vector<instr::Trace> expected = profile.traces;
  expected[0].name_refs.pop_back();
  const Options defaults;
  EXPECT_TRUE(Merge({InputOf("a", profile)}, defaults).profile.traces == expected);
  profile.traces.push_back({1, {100}});
  EXPECT_EQ(Merge({InputOf("a", profile)}, defaults).profile.traces.size(), 100U);
}

TEST(PseudoCounts, BeginJustAboveTheLargestCountInEveryEncoding) {
  const uint64_t largest = instr::kLargestCount;
  const uint64_t warm = largest + 1;
  const uint64_t hot = largest + 2;
  for (const auto& [first, second, sum] : {std::tuple(uint64_t{5}, warm, uint64_t{5}),
                                           {5, hot, 5},
                                           {5, largest, largest},
                                           {warm, warm, warm},
                                           {warm, hot, hot},
                                           {largest, warm, largest}}) {
    std::vector<std::string> files = {absl::StrCat("f\n1\n1\n", first, "\n"),
                                      absl::StrCat("f\n1\n1\n", second, "\n")};
    EXPECT_THAT(MergeFiles(files).profile.records.at(0).counters, ElementsAre(sum));
    for (std::string& file : files) {
      file = Must(instr::WriteIndexed(Must(instr::ReadProfile(file)), 12));
    }
    EXPECT_THAT(MergeFiles(files).profile.records.at(0).counters, ElementsAre(sum));
  }
}

TEST(Records, ThatShareTheirCountersInARawFileAreSummedAndCappedApart) {
  const auto sharing = [](const std::string& count, uint32_t version) {
    std::string file = AsRaw("f\n1\n1\n" + count + "\ng\n1\n1\n0\n", version);
    const instr::RawSegment raw = Must(instr::RawSegment::Open(file));
    Store(&file[raw.RecordOffset(1) + raw.record_fields().counter_ptr],
          raw.codec().PointerTo(1, 0, raw.header().counters_delta));
    return file;
  };
  const std::string five = sharing("5", 10);
  const Merged merged = MergeFiles({five, sharing("7", 9)});
  for (const size_t i : {0, 1}) EXPECT_THAT(merged.profile.records.at(i).counters, ElementsAre(12));
  EXPECT_EQ(Merge({{.weight = UINT64_MAX, .content = five}}).findings.Count(kCounterOverflow), 2U);
}

}  // namespace
}  // namespace profvet::merge
