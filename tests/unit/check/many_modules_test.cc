// Among many modules of one size, each profile must still find its own layout and its own donor.

#include "absl/strings/str_format.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

enum class Variety { kOwnBuildIds, kOwnNames, kOwnHashes };

class ManyModulesTest : public testing::TestWithParam<Variety> {
 protected:
  static constexpr uint64_t kModules = 300;

  static instr::Profile Module(uint64_t number) {
    instr::Profile profile = Specimen();
    profile.binary_ids.clear();
    if (GetParam() == Variety::kOwnBuildIds) {
      profile.binary_ids = {absl::StrFormat("%020x", instr::Name(std::to_string(number)).ref())};
    }
    if (GetParam() == Variety::kOwnNames) {
      profile.records[2].name = instr::Name(absl::StrFormat("function_%03d", number));
    } else {
      profile.records[2].hash = number;
    }
    return profile;
  }

  void SetUp() override {
    for (uint64_t number = 0; number < kModules; ++number) {
      donors_.AddProfile(LayoutOf(Raw(Module(number))), std::to_string(number));
    }
  }

  std::shared_ptr<const ExaminedLayout> LayoutOf(Bytes file) {
    return cache_.LayoutOf(Must(instr::RawSegment::Open(file)));
  }

  std::vector<instr::Record> Salvaged(Bytes file) {
    std::vector<instr::Record> records;
    Examine(file, cache_, &donors_,
            [&](instr::Profile profile) { records = std::move(profile.records); });
    return records;
  }

  LayoutCache cache_;
  Donors donors_;
};

TEST_P(ManyModulesTest, AnotherRunOfEachModuleIsRecognised) {
  ASSERT_EQ(donors_.list().size(), kModules);
  for (uint64_t number = 0; number < kModules; ++number) {
    EXPECT_EQ(LayoutOf(Raw(Module(number), {.load_address = 0x70000})),
              donors_.list()[number].layout);
    EXPECT_FALSE(donors_.RivalOf(*donors_.list()[number].layout));
  }
}

TEST_P(ManyModulesTest, ADamagedProfileIsRestoredWithItsOwnRecords) {
  for (const uint64_t number : {uint64_t{0}, kModules / 2, kModules - 1}) {
    const std::string file = Raw(Module(number));
    EXPECT_EQ(Salvaged(file.substr(0, SectionsOf(file).names.offset)), Module(number).records);
    EXPECT_EQ(Salvaged(With(file, 24, uint64_t{0x30})), Module(number).records);
  }
}

TEST_P(ManyModulesTest, AModuleThatGainsVotesLateStillOutvotesItsRival) {
  const std::string file = Raw(Module(kModules - 1));
  donors_.AddProfile(LayoutOf(file), "again");
  const std::string odd = With(file, SectionsOf(file).records.offset + 8, uint64_t{0x10});
  const std::optional<DonorMatch> rival = donors_.RivalOf(*LayoutOf(odd));
  ASSERT_TRUE(rival);
  EXPECT_EQ(rival->donor->source, std::to_string(kModules - 1));
}

INSTANTIATE_TEST_SUITE_P(Varieties, ManyModulesTest,
                         testing::Values(Variety::kOwnBuildIds, Variety::kOwnNames,
                                         Variety::kOwnHashes));

}  // namespace
}  // namespace profvet::check
