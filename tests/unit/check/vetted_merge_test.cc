#include "instr/check/vetted_merge.h"

#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

// Were all recovered first, and held in memory, emptying the second would make no difference.
TEST(VettedMergeTest, ADamagedFileIsRecoveredOnlyWhenItsTurnComes) {
  const Workspace space;
  const std::string damaged = Raw(Specimen()) + "Segmentation fault\n";
  const Survey survey =
      Must(Survey::Run({space.Write("first", damaged), space.Write("second", damaged)}, {}));
  const VettedMerge vetted = MergeVetted(survey, {}, {.salvage = true},
                                         {.on_input_done = [&] { space.Write("second", ""); }});
  EXPECT_EQ(vetted.report.files.at(0).state, SalvagedFile::State::kRepaired);
  EXPECT_EQ(vetted.report.files.at(1).state, SalvagedFile::State::kLost);
  EXPECT_THAT(vetted.merged.inputs.at(1).findings.at(0).message, HasSubstr("changed while"));
  EXPECT_EQ(vetted.loss.Percent(), 50);
}

}  // namespace
}  // namespace profvet::check
