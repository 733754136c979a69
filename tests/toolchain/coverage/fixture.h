// Runs profvet under the name llvm-cov, beside the real one.

#ifndef PROFVET_TESTS_TOOLCHAIN_COVERAGE_FIXTURE_H_
#define PROFVET_TESTS_TOOLCHAIN_COVERAGE_FIXTURE_H_

#include <gmock/gmock.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {

class Cov : public ::testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  static constexpr char kInstrument[] = " -fprofile-instr-generate -fcoverage-mapping ";

  Cov() { Must("cp -r \"$SOURCE\"/tests/toolchain/coverage/programs/* ."); }

  // Makes NAME, NAME.profraw and NAME.profdata. `words` are the sources and further flags.
  void BuildAndRun(const std::string& name, const std::string& words,
                   const std::string& release = "22") const {
    const std::string compiler = words.find(".cxx") == std::string::npos ? "clang-" : "clang++-";
    Must(compiler + release + kInstrument + words + " -o " + name + "\nLLVM_PROFILE_FILE=" + name +
         ".profraw ./" + name + "\nllvm-profdata-" + release + " merge " + name + ".profraw -o " +
         name + ".profdata");
  }

  Outcome Ours(const std::string& words) const {
    return Run("\"$BUILD/libexec/profvet/llvm-cov\" " + words);
  }
  Outcome Llvm(const std::string& words) const { return Run("llvm-cov-22 " + words); }

  void ExpectSame(const std::string& words) const {
    const Outcome ours = Ours(words);
    const Outcome theirs = Llvm(words);
    EXPECT_EQ(theirs.status, 0) << words << "\n" << theirs.err;
    EXPECT_EQ(ours.status, 0) << words << "\n" << ours.err;
    EXPECT_NE(theirs.out, "") << words;
    EXPECT_EQ(ours.out, theirs.out) << words;
  }

  void ExpectRefusal(const std::string& words, const std::string& reason) const {
    const Outcome ours = Ours(words);
    EXPECT_EQ(ours.status, 1) << words;
    EXPECT_EQ(ours.out, "") << words;
    EXPECT_THAT(ours.err, ::testing::HasSubstr(reason)) << words;
  }
};

}  // namespace profvet

#endif  // PROFVET_TESTS_TOOLCHAIN_COVERAGE_FIXTURE_H_
