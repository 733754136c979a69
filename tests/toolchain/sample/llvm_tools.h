// Holding profvet's answers against those of LLVM's tools.

#ifndef PROFVET_TESTS_TOOLCHAIN_SAMPLE_LLVM_TOOLS_H_
#define PROFVET_TESTS_TOOLCHAIN_SAMPLE_LLVM_TOOLS_H_

#include <gtest/gtest.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {

class SampleAgainstLlvm : public testing::Test, public Workspace {
 protected:
  std::string Llvm(const std::string& words) const { return Must("llvm-profdata-22 " + words); }
  std::string Ours(const std::string& words) const { return Must("profvet " + words); }
  void ExpectSame(const std::string& words) const { EXPECT_EQ(Ours(words), Llvm(words)) << words; }

  // The start of a command that prints a pre-inlined profile. Any program will do for its binary.
  std::string ProfgenCommand() const {
    Must("echo 'int main() {}' | clang-22 -g -x c - -o program");
    return "llvm-profgen-22 --binary=program --format=text --output=- --gen-cs-nested-profile=0 "
           "--use-context-cost-for-preinliner=0 ";
  }

  // Each tool writes `input` with `options`, and reads what the other wrote.
  void ExpectSameBothWays(const std::string& input, const std::string& options) const {
    const std::string write = "merge --sample " + options + " " + input + " -o ";
    Llvm(write + "theirs");
    Ours(write + "ours");
    const std::string expected = Llvm("merge --sample --text theirs");
    EXPECT_EQ(Llvm("merge --sample --text ours"), expected) << write;
    EXPECT_EQ(Ours("merge --sample --text theirs"), expected) << write;
  }
};

}  // namespace profvet

#endif  // PROFVET_TESTS_TOOLCHAIN_SAMPLE_LLVM_TOOLS_H_
