#include "sample/profgen/accounts.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "fuzz/profgen/execution.h"
#include "tests/support/results.h"

namespace profvet::sample::profgen {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

// A report without damaged lines, which can be written as a list of fields.
struct ReportFields {
  ScriptReport Report() const {
    return {by_fate,     fit,          Findings(), program_is_mapped,
            other_build, without_code, other_pids, other_files};
  }

  std::array<uint64_t, kFates> by_fate{};
  Fit fit;
  bool program_is_mapped = false;
  std::optional<Mapping> other_build, without_code;
  std::set<int64_t> other_pids;
  std::set<std::string> other_files;
};

TEST(Accounts, GiveEachReasonThatHasSamples) {
  EXPECT_EQ(Account(ReportFields{{1}, {.ranges = 9}}.Report()), "used 1 of 1 sample");
  EXPECT_EQ(Account(ReportFields{{0, 1, 2, 3, 4, 5, 6, 7}, {0, 0, 2, 1}}.Report()),
            "used 0 of 28 samples; dropped 1 with a damaged line, 2 without branch records, 3 of "
            "other processes, 4 of another build, 5 outside the program, 6 without a stack, 7 in a "
            "prologue or epilogue; left out 1 of 2 ranges that cannot have run without a branch");
}

TEST(Accounts, NameTheLikeliestCauseOfTrouble) {
  struct Case {
    ReportFields fields;
    std::string verdict;
    std::optional<int64_t> pid;
  };
  constexpr std::array<uint64_t, kFates> kOutside = {0, 1, 1, 0, 0, 1};
  const Mapping old{.build_id = "\x0b", .path = "/old"};
  const std::string no_event =
      "the script has no mmap event, so no mapping says where 'app' was loaded";
  const std::string misfit = " sampled branches start where the program has no branch instruction";
  const Case cases[] = {
      {{}, "error: the script has no branch records; Record with"},
      {{.by_fate = {0, 1}}, "error: no line can be read as a sample with branch records; Make"},
      {{.by_fate = {0, 1, 2}}, "error: the script has no branch records"},
      {{.by_fate = kOutside}, "error: " + no_event + "; Give `perf script` --show", 7},
      {{.by_fate = kOutside, .other_build = old, .without_code = old, .other_pids = {1}},
       "error: the recorded '/old' has build ID 0b, but 'app' has 0a; Name the very",
       7},
      {{.by_fate = kOutside, .without_code = old, .other_pids = {1, 2}},
       "error: pid 7 has no mapping of 'app'; those that do include 1, 2; Give one",
       7},
      {{.by_fate = kOutside, .without_code = old, .other_pids = {1}, .other_files = {"a"}},
       "error: the mapping of '/old' has a file offset at which 'app' has no code; Name the very"},
      {{.by_fate = kOutside, .other_files = {"a", "b"}},
       "error: no mmap event names the program 'app'; the mapped files include a, b; Name the"},
      {{.by_fate = kOutside, .program_is_mapped = true},
       "error: no sampled branch lies in 'app'; Record while"},
      {{.by_fate = kOutside, .fit = {2, 1}, .program_is_mapped = true}, "error: 1 of 2" + misfit},
      {{.by_fate = {0, 0, 0, 0, 0, 0, 1}, .program_is_mapped = true},
       "error: no sample has a stack"},
      {{.by_fate = {0, 0, 0, 0, 0, 0, 0, 1}, .program_is_mapped = true},
       "error: no sample has a stack"},
      {{.by_fate = {0, 0, 0, 0, 0, 0, 1, 1}, .program_is_mapped = true},
       "error: no sample has a stack"},
      // One branch in twenty may be an interrupt. Without a mapping, half must fit.
      {{.by_fate = {1}, .fit = {100, 5}, .program_is_mapped = true}, "ok"},
      {{.by_fate = {1}, .fit = {99, 5}, .program_is_mapped = true},
       "profgen-code-mismatch: 5 of 99" + misfit},
      {{.by_fate = {1}, .fit = {100, 50}}, "profgen-no-mapping: " + no_event},
      {{.by_fate = {1}, .fit = {100, 51}}, "error: " + no_event},
  };
  for (const auto& [fields, verdict, pid] : cases) {
    Findings warnings;
    const Status status = Judge(fields.Report(), {{"app", "target"}, "\x0a"}, pid, warnings);
    std::string found;
    for (const Finding& it : warnings.list())
      absl::StrAppend(&found, it.rule->name, ": ", it.message);
    found +=
        status.ok() ? "ok" : "error: " + status.finding().message + "; " + status.finding().remedy;
    EXPECT_THAT(found, StartsWith(verdict));
  }
}

class ScriptReading : public testing::Test {
 protected:
  static std::string Mapped(int pid, const std::string& path,
                            const std::string& place = "0x1000 0]: r-xp") {
    return absl::StrCat("PERF_RECORD_MMAP2 ", pid, "/1: [0x1000(0x1000) @ ", place, " ", path,
                        "\n");
  }

  // The source gives one byte at a time, and then `end`.
  Result<ScriptReport> Read(Bytes script, const ScriptOptions& options, const Status& end = {}) {
    const auto source = [&](char* into, size_t) -> Result<size_t> {
      if (script.empty()) RETURN_IF_ERROR(end);
      const size_t size = script.copy(into, 1);
      script.remove_prefix(size);
      return size;
    };
    Image image = program_.image();
    image.build_id = "A";
    return ReadScript(source, "script", image, program_, options,
                      [&](const Unwound&, bool) { ++batches_; });
  }

  fuzz::Random random_{1};
  fuzz::MadeUpProgram program_{random_};
  int batches_ = 0;
};

TEST_F(ScriptReading, KeepsTheFirstFewMappingsOfEachKindForMessages) {
  std::string script = Mapped(-1, "[kernel]") + Mapped(9, "data", "0x1000 0]: r--p");
  for (int pid = 0; pid < 7; ++pid) {
    const std::string folder = absl::StrCat(pid);
    script += Mapped(pid, folder) + Mapped(pid, "/app") +
              Mapped(9, folder + "/app", "0x90000 0]: r-xp") +
              Mapped(pid, folder + "/app", "0x1000 <42>]: r-xp");
  }
  std::string seen;
  ScriptOptions options{.only_pid = 9, .piece_size = 200, .meanwhile = [&] { seen += "first: "; }};
  options.on_mapping = [&](const Mapping& mapping) { seen += mapping.path + " "; };
  const ScriptReport report = Must(Read(script, options));
  EXPECT_THAT(seen, StartsWith("first: [kernel] data 0 /app 0/app 0/app 1 "));
  EXPECT_THAT(report.other_files, ElementsAre("0", "1", "2", "3", "4"));
  EXPECT_THAT(report.other_pids, ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(report.other_build.value_or(Mapping()).path, "0/app");
  EXPECT_EQ(report.without_code.value_or(Mapping()).path, "0/app");
  EXPECT_FALSE(report.program_is_mapped);
  const ScriptReport sound = Must(Read(Mapped(1, "/renamed", "0x1000 <410000>]: r-xp"), {}));
  EXPECT_TRUE(sound.program_is_mapped && !sound.without_code);
}

TEST_F(ScriptReading, HandsCountsOnOnlyWhenTheyTakeTooMuchRoom) {
  const std::string script = "0x102c/0x1000\n0\n0x102c/0x1000\n0x102c/0x1004\n";
  EXPECT_EQ(Account(Must(Read(script, {.piece_size = 20}))), "used 2 of 2 samples");
  EXPECT_EQ(std::exchange(batches_, 0), 1);
  Must(Read(script, {.piece_size = 20, .most_steps = 0}));
  EXPECT_GE(batches_, 3);
  EXPECT_EQ(Complaint(Read(script, {.threads = 2, .piece_size = 20}, Finding(kIoError, "lost"))),
            "script: lost [io-error]");
}

TEST_F(ScriptReading, ALineMayFillAPieceAndALongerOneCostsNoOther) {
  const std::string sample = "0x102c/0x1000";
  for (size_t size = 31; size < 100; ++size) {
    const std::string line = std::string(size - sample.size(), ' ') + sample + "\n";
    const ScriptReport report = Must(Read(line + line + sample, {.piece_size = 32}));
    EXPECT_EQ(report.samples(Fate::kUsed), size == 31 ? 3U : 1U) << size;
    ASSERT_EQ(report.damage.list().size(), size == 31 ? 0U : 2U) << size;
    if (size == 31) continue;
    EXPECT_THAT(Describe(report.damage.list()[1]),
                StartsWith("script: line 2: '(a line of more than 32 bytes)'"));
  }
  EXPECT_EQ(Must(Read(std::string(64, 'z'), {.piece_size = 32})).samples(Fate::kDamaged), 1U);
}

TEST(Mappings, CountOnlyIfTheyCanChangeThePlaceOfASample) {
  const Image image{{"app"}, std::string(32, 'A'), {{0x1000, 0x1000, 0x100}}, {0x1000, 0x100}};
  AddressSpaces spaces(image, 1);
  const auto add = [&](int pid, uint64_t address, const char* path, const std::string& id = "") {
    return spaces.Add({pid, address, 0x100, 0x1000, true, id, path});
  };
  EXPECT_FALSE(spaces.Add({1, 0x5000, 0x100, 0x1000, false, "", "app"}));
  EXPECT_FALSE(add(2, 0x5000, "app"));
  EXPECT_FALSE(add(2, 0x5000, "app", "B"));
  EXPECT_TRUE(add(1, 0x5000, "library"));
  // perf keeps just 20 bytes of an ID.
  for (const int kept : {19, 20}) {
    EXPECT_TRUE(add(1, 0x5000, "app", std::string(kept, 'A')));
    EXPECT_EQ(spaces.Place({.pid = 1}).owner, kept == 20 ? Owner::kProgram : Owner::kOtherBuild);
  }
  EXPECT_FALSE(add(1, 0x4f00, "library"));
  EXPECT_FALSE(add(1, 0x5100, "library"));
  EXPECT_TRUE(add(1, 0x50ff, "library"));
  EXPECT_FALSE(add(1, 0x5000, "library"));

  const auto offsets = [&](std::vector<uint64_t> stack) {
    return HasOffsetsForFrames({.stack = std::move(stack), .branches = {{0, 0x9000}}}, image,
                               0x4000);
  };
  EXPECT_TRUE(offsets({0x1000}) && offsets({0xa000, 0x5100}));
  EXPECT_FALSE(offsets({}) || offsets({0x9fff}) || offsets({0x1000, 0x50ff}));
}

}  // namespace
}  // namespace profvet::sample::profgen
