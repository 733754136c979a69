#ifndef PROFVET_TESTS_TOOLCHAIN_STAND_IN_FIXTURE_H_
#define PROFVET_TESTS_TOOLCHAIN_STAND_IN_FIXTURE_H_

#include <gmock/gmock.h>

#include "tests/support/workspace.h"

namespace profvet {

class StandIn : public ::testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  // Builds program.c as `name`, and runs it three times, which gives NAME.raw/{5,60,900}.profraw.
  void Record(const std::string& name, const std::string& compiler) const {
    Must(compiler + " \"$SOURCE/tests/toolchain/stand_in/program.c\" -o " + name +
         "\nfor n in 5 60 900; do LLVM_PROFILE_FILE=" + name + ".raw/$n.profraw ./" + name +
         " $n; done");
  }

  // The content of an indexed profile, as LLVM reads it.
  std::string Content(const std::string& file) const {
    return Must("llvm-profdata-22 merge --text " + file);
  }

  void ExpectSameOutput(const std::string& arguments) const {
    const std::string expected = Must("llvm-profdata-22 " + arguments);
    EXPECT_NE(expected, "") << arguments;
    EXPECT_EQ(Must("profvet " + arguments), expected) << arguments;
  }

  void ExpectSameMerge(const std::string& arguments, const std::string& llvm = "22") const {
    Must("profvet merge -o ours " + arguments + "\nllvm-profdata-" + llvm + " merge -o theirs " +
         arguments);
    EXPECT_THAT(Content("theirs"), ::testing::HasSubstr("# Counter Values")) << arguments;
    EXPECT_EQ(Content("ours"), Content("theirs")) << arguments;
  }

  void ExpectRefusal(const std::string& script, const std::string& complaint) const {
    const Outcome outcome = Run(script);
    EXPECT_EQ(outcome.status, 1) << script;
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(complaint)) << script;
  }
};

}  // namespace profvet

#endif  // PROFVET_TESTS_TOOLCHAIN_STAND_IN_FIXTURE_H_
