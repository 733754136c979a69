// The commands that need a program's coverage mapping.

#include <gmock/gmock.h>

#include "fuzz/coverage_models/builds.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

class MappingTest : public ::testing::Test {
 protected:
  MappingTest() {
    const fuzz::Build build{
        .functions = {{"f", {1, 3, 7, 18, 3, "/src/a.c"}}, {"h", {1, 3, 26, 30, 3, "/src/a.c"}}},
        .unused = {{"g", {1, 3, 19, 22, 3, "/src/a.c"}}}};
    space_.Write("program", build.Elf());
  }

  const Workspace space_;
};

TEST_F(MappingTest, BlameWarnsOfAChangedFunctionOnlyForItsOwnLines) {
  space_.Write("test", "f\n1\n3\n3\n2\n1\n\nh\n2\n3\n1\n1\n1\n");
  EXPECT_EQ(space_.Must("profvet blame --line src/a.c:7 --binary program test 2>&1"),
            "/src/a.c:7: reached by 1 of 1 test\n  test (3 times)\n");
  EXPECT_THAT(space_.Must("profvet blame --line src/a.c:26 --binary program test 2>&1"),
              testing::ContainsRegex("warning: test: h: .*mismatched-function"));
}

TEST_F(MappingTest, APlaceholderIsListedUnlessARecordHasItsHash) {
  const std::string profile = "f\n1\n3\n3\n2\n1\n\ng\n5\n1\n1\n\n";
  space_.Write("other", profile);
  space_.Write("both", profile + "g\n0\n1\n0\n");
  EXPECT_THAT(space_.Run("profvet check --binary program other").out,
              testing::HasSubstr("1 gone, 1 placeholder"));
  EXPECT_THAT(space_.Run("profvet check --binary program both").out,
              testing::HasSubstr("1 gone\n"));
}

}  // namespace
}  // namespace profvet
