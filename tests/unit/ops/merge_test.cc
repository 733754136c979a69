#include "ops/merge.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "base/rules.h"
#include "instr/check/rules.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "ops/family.h"
#include "ops/merge_plan.h"
#include "tests/support/lowered_limit.h"
#include "tests/unit/check/specimen.h"

namespace profvet::ops {
namespace {

using check::Raw;
using check::Specimen;
using ::testing::HasSubstr;

std::string WithJunk() { return Raw(Specimen()) + "Segmentation fault\n"; }

uint64_t TotalOf(const MergeResult& result) {
  uint64_t total = 0;
  for (const instr::Record& record : Must(instr::ReadProfile(result.file.value())).records) {
    for (const uint64_t count : record.counters) total += count;
  }
  return total;
}

template <typename Work>
auto WithoutDescriptors(Work work) {
  const LoweredLimit none(RLIMIT_NOFILE, 0);
  return work();
}

// Salvages two files with that content. The second is emptied once the first has been summed.
MergeResult SalvageWhileOneVanishes(const std::string& content, uint64_t most_kept_bytes) {
  const Workspace space;
  int done = 0;
  return Merge({.inputs = {{space.Write("first", content)}, {space.Write("second", content)}},
                .policy = {.salvage = true},
                .most_kept_bytes = most_kept_bytes,
                .options = {.on_input_done = [&] {
                  if (++done == 3) space.Write("second", "");
                }}});
}

TEST(PipelineTest, BeyondTheMemoryBoundADamagedFileIsRecoveredOnlyWhenItsTurnComes) {
  const MergeResult result = SalvageWhileOneVanishes(WithJunk(), 1);
  EXPECT_EQ(result.examined.files.at(0).state, SalvagedFile::State::kRepaired);
  EXPECT_EQ(result.examined.files.at(1).state, SalvagedFile::State::kLost);
  EXPECT_THAT(result.inputs.at(1).findings.at(0).message, HasSubstr("changed while"));
  EXPECT_EQ(result.loss.Percent(), 50);
}

TEST(PipelineTest, WithinTheMemoryBoundADamagedFileIsNotReadForTheSum) {
  EXPECT_EQ(TotalOf(SalvageWhileOneVanishes(WithJunk(), 1 << 20)), 200);
  EXPECT_EQ(TotalOf(SalvageWhileOneVanishes("f\n1\n1\n100\n\ng\n1\n2\n5\n", 1 << 20)), 200);
}

TEST(PipelineTest, ASoundFileIsReadOnlyOnce) {
  const Workspace space;
  const MergeResult result =
      Merge({.inputs = {{space.Write("sound", Raw(Specimen()))}, {space.Write("junk", WithJunk())}},
             .policy = {.salvage = true},
             .options = {.on_input_done = [&] { space.Write("sound", ""); }}});
  EXPECT_EQ(TotalOf(result), 200);
}

TEST(PipelineTest, AFileThatIsOutvotedAfterItWasAddedIsTakenOutAgain) {
  const std::string whole = Raw(Specimen());
  std::string odd = whole;
  odd[check::SectionsOf(whole).records.offset + 10] ^= 4;  // A bit of a function's hash.
  const MergeResult result = Merge({.inputs = {{"odd", 1, odd}, {"a", 1, whole}, {"b", 1, whole}},
                                    .trusted = {{merge::InputOf("part", Specimen())}},
                                    .policy = {.salvage = true},
                                    .options = {.threads = 2}});
  EXPECT_EQ(TotalOf(result), 400);
  EXPECT_EQ(result.profile.records.size(), Specimen().records.size());
}

TEST(PipelineTest, InputsInMemoryAreSalvagedWithTheirWeights) {
  const std::string whole = Raw(Specimen());
  const std::string cut = whole.substr(0, check::SectionsOf(whole).names.offset + 1);
  for (const uint64_t most_kept_bytes : {0, 1 << 20}) {
    const MergeResult result = Merge({.inputs = {{"whole", 2, whole}, {"cut", 3, cut}},
                                      .policy = {.salvage = true, .most_loss = 0},
                                      .most_kept_bytes = most_kept_bytes,
                                      .options = {.threads = 2}});
    EXPECT_EQ(TotalOf(result), 500);
    EXPECT_EQ(result.examined.files.at(1).detail, "names taken from whole");
  }
}

TEST(PipelineTest, ATrustedInputIsNeverLeftOut) {
  const std::string whole = Raw(Specimen());
  for (const Bytes bad : {Bytes(), Bytes(whole).substr(0, 200)}) {
    const MergeResult result = Merge({.inputs = {{"whole", 1, whole}},
                                      .trusted = {{{"part", 1, bad}}},
                                      .policy = {FailureMode::kWarn, true}});
    EXPECT_FALSE(result.file.has_value());
    EXPECT_EQ(result.failure.finding().file, "part");
  }
}

TEST(PipelineTest, EachTrustedInputIsJudgedAndItsRefusalIsAnError) {
  const merge::Input part = merge::InputOf("part", Specimen());
  for (const size_t place : {0, 1, 2}) {
    MergeRequest request{.trusted = {{part, part, part}}};
    request.trusted.inputs[place] = {"empty", 1, Bytes()};
    const Status failure = Merge(request).failure;
    ASSERT_THAT(Complaint(failure), testing::StartsWith("empty: "));
    EXPECT_EQ(failure.finding().severity, Severity::kError);
  }
}

TEST(PipelineTest, LossFromBeforeTheMergeCountsAgainstTheLimit) {
  MergeRequest request{.trusted = {{merge::InputOf("part", Specimen())}},
                       .known_loss = {.kept = 100, .lost = 25},
                       .policy = {.salvage = true, .most_loss = 20}};
  EXPECT_EQ(TotalOf(Merge(request)), 100);
  request.policy.most_loss = 19;
  EXPECT_EQ(Merge(request).failure.finding().rule, &check::kTooMuchLoss);
}

TEST(PipelineTest, AShortageStopsTheMergeAndBlamesNoInput) {
  const Workspace space;
  const std::string whole = Raw(Specimen());
  const std::vector<merge::Input> inputs = {{"memory", 1, whole}, {space.Write("file", whole)}};
  for (const MergePolicy policy : {MergePolicy{FailureMode::kAll},
                                   {FailureMode::kWarn},
                                   {.failure_mode = FailureMode::kAll, .salvage = true},
                                   {.failure_mode = FailureMode::kAll, .strict = true}}) {
    const MergeResult result =
        WithoutDescriptors([&] { return Merge({.inputs = inputs, .policy = policy}); });
    EXPECT_FALSE(result.file.has_value());
    ASSERT_FALSE(result.failure.ok());
    EXPECT_EQ(result.failure.finding().rule, &kOutOfResources);
    EXPECT_EQ(result.tally.invalid, 0);
    EXPECT_EQ(result.loss.Describe(), "no counts are lost");
  }
}

TEST(PipelineTest, AFolderThatCannotBeListedIsALossOfUnknownSize) {
  const std::string whole = Raw(Specimen());
  MergeRequest request{.inputs = {{"whole", 1, whole}},
                       .folder_warnings = {{kUnreadableFolder, "cannot list"}},
                       .policy = {.salvage = true, .guess_unknown_loss = true}};
  const MergeResult unbounded = Merge(request);
  EXPECT_EQ(TotalOf(unbounded), 100);
  EXPECT_THAT(unbounded.loss.Describe(), HasSubstr("unknown"));
  request.policy.most_loss = 99;
  EXPECT_EQ(Merge(request).failure.finding().rule, &check::kTooMuchLoss);
}

TEST(PipelineTest, NoMoreThanAllIsLost) {
  // In doubles, 100 times this number, divided by it again, is above 100.
  EXPECT_EQ(salvage::Loss{.lost = 7362754637984569.0}.Percent(), 100);
}

TEST(FamilyTest, FilesAreSortedByKindAndWhatIsSkippedIsSaid) {
  const Workspace space;
  const std::string folder = std::filesystem::path(space.Write("a", Raw(Specimen()))).parent_path();
  space.Write("b", "main:10:1\n 1: 10\n");
  space.Write("c", "\1\2\3");
  std::filesystem::create_symlink("nowhere", folder + "/d");
  const SortedFiles files = Must(SortByFamily({folder}));
  EXPECT_EQ(files.groups.at(0).family->name, "instrumentation profiles");
  EXPECT_EQ(files.groups.at(1).family->name, "sample profiles");
  EXPECT_EQ(files.unclaimed.at(0).rule, &kUnknownFormat);
  EXPECT_EQ(files.warnings.Count(kSkippedEntry), 1);
}

TEST(FamilyTest, AShortageDoesNotMakeAFileUnclaimed) {
  const Workspace space;
  const std::string path = space.Write("a", Raw(Specimen()));
  const auto files = WithoutDescriptors([&] { return SortByFamily({path}); });
  ASSERT_FALSE(files.ok());
  EXPECT_EQ(files.finding().rule, &kOutOfResources);
}

TEST(FamilyTest, ACommandThatDoesNotApplyPointsToTheOthers) {
  const Finding finding = DoesNotApply("blame", {.name = "logs"});
  EXPECT_EQ(Describe(finding), "blame does not apply to logs [unsupported]");
  EXPECT_THAT(finding.remedy, HasSubstr("profvet --help"));
}

TEST(PipelineTest, TheRulesThatAdviseSalvageAreListed) {
  for (const absl::Span<const Rule* const> rules :
       {absl::MakeSpan(kBaseRules), absl::MakeSpan(instr::kInstrRules),
        absl::MakeSpan(check::kStructureRules), absl::MakeSpan(check::kPlausibilityRules),
        absl::MakeSpan(check::kComparisonRules)}) {
    for (const Rule* rule : rules) {
      EXPECT_EQ(IsRemediedBySalvage(*rule), absl::StrContains(rule->remedy, "profvet salvage"))
          << rule->name;
    }
  }
}

}  // namespace
}  // namespace profvet::ops
