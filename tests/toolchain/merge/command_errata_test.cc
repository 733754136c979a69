// The last table of docs/errata.md: each test shows LLVM's answer and profvet's.

#include <gmock/gmock.h>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class CommandErrata : public testing::Test {
 protected:
  CommandErrata() { here_.Write("good", "f\n1\n1\n5\n"); }

  Outcome Llvm(const std::string& words) const { return here_.Run("llvm-profdata-22 " + words); }
  Outcome Ours(const std::string& words) const { return here_.Run("profvet " + words); }

  Workspace here_;
};

TEST_F(CommandErrata, ADamagedInputContributesNothing) {
  here_.Write("bad", "early\n1\n1\n5\ncut\n1\n");
  const std::string words = "merge --text --failure-mode=all good bad";
  EXPECT_THAT(Llvm(words).out, HasSubstr("early"));
  EXPECT_EQ(Ours(words).out, Llvm("merge --text good").out);
}

TEST_F(CommandErrata, FrontEndWithIrDrawsAWarning) {
  here_.Write("ir", ":ir\n");
  EXPECT_EQ(Llvm("merge good ir -o out").err, "");
  EXPECT_THAT(Ours("merge good ir -o out").err, HasSubstr("[mixed-instrumentation]"));
}

TEST_F(CommandErrata, StandardInputIsRead) {
  EXPECT_THAT(Llvm("merge --text - < <(cat good)").out, Not(HasSubstr("Counter")));
  EXPECT_THAT(Ours("merge --text - < <(cat good)").out, HasSubstr("Counter"));
}

TEST_F(CommandErrata, AThreadCountMayTouchItsOption) {
  EXPECT_EQ(Llvm("merge -j2 good -o out").status, 1);
  EXPECT_EQ(Ours("merge -j2 good -o out").status, 0);
}

TEST_F(CommandErrata, ARawVersionIsShownWithoutItsFlags) {
  here_.Must(
      "echo 'int main() {}' | clang-22 -x c -fprofile-generate -; LLVM_PROFILE_FILE=raw ./a.out");
  EXPECT_THAT(Llvm("show --profile-version raw").out, HasSubstr("version: 72057594037927946\n"));
  EXPECT_THAT(Ours("show --profile-version raw").out, HasSubstr("version: 10\n"));
}

TEST_F(CommandErrata, TheSampleOfTracesDoesNotDependOnOrder) {
  here_.Must(R"(for i in {101..250}; do
      printf ':temporal_prof_traces\n1\n1\n1\nf%s\nf%s\n1\n1\n1\n' $i $i >t$i; done)");
  const std::string rising = "merge -j 1 --text t{101..250}";
  const std::string falling = "merge -j 1 --text t{250..101}";
  EXPECT_NE(Llvm(rising).out, Llvm(falling).out);
  EXPECT_THAT(Ours(rising).out, HasSubstr("Traces:\n100\n"));
  EXPECT_EQ(Ours(rising).out, Ours(falling).out);
}

TEST_F(CommandErrata, SumsStopAtOneCeilingForEveryRelease) {
  here_.Write("large", "f\n1\n1\n18446744073709551613\n");
  EXPECT_THAT(here_.Must("llvm-profdata-14 merge --text good large"), HasSubstr("709551615\n"));
  EXPECT_THAT(Ours("merge --text --llvm-version=14 good large").out, HasSubstr("709551613\n"));
}

}  // namespace
}  // namespace profvet
