#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fuzz/profgen/execution.h"
#include "sample/profgen/scan.h"

namespace profvet::sample::profgen {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// One line for each event.
struct Transcript : ScriptListener {
  void OnMapping(const Mapping& mapping) override {
    absl::StrAppend(&text, "map ", mapping.pid, " ", absl::Hex(mapping.address), " ",
                    absl::Hex(mapping.offset), mapping.executable ? " x " : " ", mapping.build_id,
                    mapping.path, "\n");
  }
  void OnSample(const RawSample& sample) override {
    if (sample.damaged) return;
    absl::StrAppend(&text, sample.repeats, "x");
    if (sample.pid) absl::StrAppend(&text, " pid ", *sample.pid);
    for (const uint64_t frame : sample.stack) absl::StrAppend(&text, " ", absl::Hex(frame));
    for (const Branch& each : sample.branches) {
      absl::StrAppend(&text, " ", absl::Hex(each.from), ">", absl::Hex(each.to));
    }
    text += "\n";
  }
  void OnDamage(uint64_t line, std::string) override { absl::StrAppend(&text, "bad ", line, "\n"); }

  std::string text;
};

std::string Parsed(const std::string& script) {
  const std::string padded = script + std::string(kScanPadding, 'f');
  Transcript transcript;
  ParseScript({padded.data(), script.size()}, HasStacks(script).value_or(false), transcript);
  return transcript.text;
}

TEST(PerfScript, ReadsEachFormOfASample) {
  EXPECT_EQ(
      Parsed(
          "  4a 0x1/0x2/P/-/-/0  0xFFFFFFFFFFFFFFFF/0Xa/M/-/-/3/COND/- \n"
          "# a comment\n12\n0x3/0x4\n    77   4a 0x5/0x6/P\n my app 77/78 4a 0x7/0x8/P\n   4a\n"),
      "1x 1>2 ffffffffffffffff>a\n12x 3>4\n1x pid 77 5>6\n1x pid 77 7>8\n1x\n");
}

TEST(PerfScript, TellsCountsAndPidsFromFrames) {
  EXPECT_EQ(Parsed("\n3\n\t 400634\n\t 400700\n 0x1/0x2\n\n   77 \n\t 4a\n 0x1/0x2\n"
                   "\n2113428 \n\t 4a\n 0x1/0x2\n400634\n400700\n0x1/0x2\n\t4a\n\n"),
            "3x 400634 400700 1>2\n1x pid 77 4a 1>2\n1x pid 2113428 4a 1>2\n"
            "1x 400634 400700 1>2\n1x 4a\n");
}

TEST(PerfScript, ReadsEachFormOfAMapping) {
  EXPECT_EQ(Parsed("app 7 PERF_RECORD_MMAP2 7/8: [0x40(0x10) @ 0x20 fe:00 1 0]: r-xp /a b/c\n"
                   "PERF_RECORD_MMAP2 7/7: [0x40(0x10) @ 0 <4142>]: r--p /c (deleted)\r\n"
                   "PERF_RECORD_MMAP -1/0: [0x40(0x10) @ 0x40]: x [kernel]\nPERF_RECORD_EXIT(7:7)\n"
                   "PERF_RECORD_MMAP2 7/7: [0x40(0x1\n"),
            "map 7 40 20 x /a b/c\nmap 7 40 0 AB/c\nmap -1 40 40 x [kernel]\nbad 5\n");
}

TEST(PerfScript, DamageCostsOneSample) {
  for (const std::string line :
       {"0x1/0x2/P 0x3/0x4", "0x1/0x2 0x3", "0x1/0x", "0x1/0x2z", " 0x1", "0x1/0x12345678123456789",
        "what 0x1/0x2", "4g 0x1/0x2", "7/a 4a 0x1/0x2", "a 4a 0x1/0x2", "a/b"}) {
    EXPECT_EQ(Parsed("0x5/0x6\n" + line + "\n0x7/0x8\n"), "1x 5>6\nbad 2\n1x 7>8\n") << line;
    EXPECT_EQ(Parsed("\ta\n 0x5/0x6\n\tb\n" + line + "\n\tc\n 0x7/0x8\n"),
              "1x a 5>6\nbad 4\n1x c 7>8\n")
        << line;
  }
  EXPECT_EQ(Parsed("\ta\n\tb?\n\tc\n 0x5/0x6\n\td\n 0x7/0x8\n"), "bad 2\n1x d 7>8\n");
}

TEST(PerfScript, APidIsPaddedToFiveColumnsAndACountIsNot) {
  for (const auto& [heading, sample] : {std::pair("12345 ", "1x pid 12345"),
                                        {"12345 \r", "1x pid 12345"},
                                        {"12345", "12345x"},
                                        {"1234 ", "1234x"},
                                        {"12345  ", "12345x"},
                                        {"app 7/8", "1x pid 7"}}) {
    EXPECT_EQ(Parsed(absl::StrCat(heading, "\n\ta\n 0x1/0x2\n")), absl::StrCat(sample, " a 1>2\n"));
  }
}

TEST(PerfScript, EachFieldOfAMappingIsNeeded) {
  const std::string whole = "PERF_RECORD_MMAP2 7/8: [0x40(0x10) @ 0x20 <41>]: r-xp /a\n";
  EXPECT_THAT(MappingsIn("[\n# " + whole + "[]\n"),
              testing::ElementsAre(Mapping{7, 0x40, 0x10, 0x20, true, "A", "/a"}));
  EXPECT_EQ(Parsed("# " + whole), "map 7 40 20 x A/a\n");
  EXPECT_EQ(Parsed("0x1/0x2 0x3/" + whole), "bad 1\nmap 7 40 20 x A/a\n");
  for (const auto& [good, bad] : {std::pair("2 7", "27"),
                                  {"7/", "x/"},
                                  {"/8", "/x"},
                                  {" [", " x["},
                                  {"0x40", "0xz"},
                                  {"0x10", ""},
                                  {" @", " x@"},
                                  {"0x20", "2z"},
                                  {"41", "411"},
                                  {"41", "4z"},
                                  {"]:", "]"},
                                  {" /a", ""}}) {
    EXPECT_EQ(Parsed(absl::StrReplaceAll(whole, {{good, bad}})), "bad 1\n") << good;
  }
}

TEST(PerfScript, HasStacksIfHalfOfTheFirstHundredSamplesDo) {
  const auto script = [](int flat, int stacked) {
    std::string text;
    for (int i = 0; i < flat + stacked; ++i) text += i < flat ? "0x1/0x2\n" : "\ta\n 0x1/0x2\n";
    return text;
  };
  EXPECT_EQ(HasStacks("\ta\n/0/0y\n"), std::nullopt);
  EXPECT_EQ(HasStacks(script(50, 50) + script(9, 0)), true);
  EXPECT_EQ(HasStacks(script(51, 200)), false);
  EXPECT_EQ(HasStacks(script(50, 49)), false);
  for (const std::string frame : {"\t?", " 12", "1a"})
    EXPECT_EQ(HasStacks(frame + "\n0x1/0x2\n"), true);
  for (const std::string other : {"12\n", "\ta/b\n", " ?\n", "\ta\n4a "}) {
    EXPECT_EQ(HasStacks(other + "0x1/0x2\n"), false) << other;
  }
}

TEST(PerfScript, IsCutAfterBranchesOrElseAfterABlankLineOrElseAnyLine) {
  for (const std::string text : {"|", "|0x1/0x2", "a\nb\n|c", "\n|a\n", "a\n\nb\n \n|c\n",
                                 "/0/0X2\n|\na\n", "0x1/0x2\n0x1/0x2\n|0x1/0x2"}) {
    EXPECT_EQ(WholeSamplesIn(absl::StrReplaceAll(text, {{"|", ""}})), text.find('|')) << text;
  }
}

TEST(PerfScript, DamageIsQuotedWithItsKind) {
  fuzz::Random random(1);
  const fuzz::MadeUpProgram program(random);
  for (const auto& [script, message] :
       {std::pair("0x1/0x2  0x3/z 0x5/0x6", "'0x3/z' is not a whole branch record"),
        {" a b? 0x1/0x2 ", "'a b? 0x1/0x2' has other fields than a pid, an address and branches"},
        {"\t?\n 0x1/0x2", "'?' is neither the address of a frame nor a list of branches"},
        {"PERF_RECORD_MMAP", "'PERF_RECORD_MMAP' is not an mmap event"},
        {" what\t", "'what' is not a sample"}}) {
    EXPECT_THAT(ReadMadeUpScript(script, program, {}).remarks,
                HasSubstr(absl::StrCat("line 1: ", message)));
  }
}

class MadeUpRun : public testing::TestWithParam<uint64_t> {
 protected:
  fuzz::Random random_{GetParam()};
  fuzz::MadeUpProgram program_{random_};
};

TEST_P(MadeUpRun, IsUnwoundToItsTrueContextsOnAnyNumberOfThreads) {
  for (unsigned threads = 1; threads <= 4; ++threads) {
    const fuzz::SampledRun run = SampleRuns(program_, random_);
    ScriptOptions options = run.options;
    options.threads = threads;
    options.piece_size = 4096;
    options.most_steps = 40 * threads;
    const fuzz::ScriptOutcome outcome = ReadMadeUpScript(run.script, program_, options);
    EXPECT_EQ(fuzz::Listing(outcome.counts), fuzz::Listing(run.counts));
    EXPECT_THAT(outcome.remarks, testing::StartsWith(run.remarks[0]));
    EXPECT_EQ(outcome.remarks, ReadMadeUpScript(run.script, program_, run.options).remarks);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, MadeUpRun, testing::Range<uint64_t>(0, 8));

TEST(PerfScript, AnotherFileStaysAnotherIfTheProgramIsMappedThereLater) {
  fuzz::Random random(1);
  const std::string script =
      "PERF_RECORD_MMAP2 1/1: [0x71000(0x1000) @ 0x1000 0]: r-xp /bin/other\n"
      "PERF_RECORD_MMAP2 2/2: [0x71000(0x1000) @ 0x1000 0]: r-xp /bin/app\n"
      " 1 71000 0x7102c/0x71000\n"
      " 2 71000 0x7102c/0x71000\n";
  EXPECT_EQ(ReadMadeUpScript(script, fuzz::MadeUpProgram(random), {}).remarks,
            "used 1 of 2 samples; dropped 1 outside the program");
}

TEST(PerfScript, NamesWhatIsNoScriptAndOutlivesALongLine) {
  fuzz::Random random(1);
  const fuzz::MadeUpProgram program(random);
  const auto remarks = [&](const std::string& script) {
    return ReadMadeUpScript(script, program, {.threads = 2, .piece_size = 64}).remarks;
  };
  const std::string sample = "0x102c/0x1000\n";
  EXPECT_THAT(remarks("\xef\xbb\xbf" + sample + std::string(500, '\0') + "\n" + sample + "?"),
              AllOf(HasSubstr("used 2 of 4"), HasSubstr("line 2"), HasSubstr("line 4")));
  EXPECT_THAT(remarks("PERFILE2"), HasSubstr("not a script"));
  EXPECT_THAT(remarks("\xff\xfe" + sample), HasSubstr("UTF-16"));
  EXPECT_THAT(remarks(absl::StrReplaceAll(sample + sample, {{"\n", "\r"}})),
              HasSubstr("carriage return"));
}

}  // namespace
}  // namespace profvet::sample::profgen
