// Programs that are built and recorded, and both tools' profiles of them.

#ifndef PROFVET_TESTS_TOOLCHAIN_PROFGEN_FIXTURE_H_
#define PROFVET_TESTS_TOOLCHAIN_PROFGEN_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {

class Profgen : public testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  static constexpr char kProbes[] = " -fpseudo-probe-for-profiling";
  static constexpr char kLines[] = " -fdebug-info-for-profiling";
  static constexpr char kFlat[] = " --perfscript=flat.perf";
  static constexpr char kHybrid[] = " --perfscript=hybrid.perf";
  static constexpr char kBare[] =
      " --csspgo-preinliner=0 --csprof-merge-cold-context=0 --gen-cs-nested-profile=0";

  // Leaves `app`, its scripts flat.perf and hybrid.perf, and what it printed in `printed`.
  void Record(const std::string& flags, const std::string& compiler = "clang-22",
              const std::string& source = "subject.c") const {
    Must("cp \"$SOURCE/tests/toolchain/profgen/programs/" + source + "\" .\n" + compiler +
         " -O2 -g -Wl,--build-id " + flags + " " + source +
         " -o app\n"
         "\"$BUILD/tests/bin/record_branches\" --branches flat.perf --hybrid hybrid.perf -- ./app "
         ">printed");
  }

  static std::string Words(const std::string& options) {
    const bool has_program = options.find("--binary") != std::string::npos;
    return (has_program ? "" : " --binary=app") + (" --format=text -o - " + options);
  }
  Outcome TryOurs(const std::string& options) const {
    return Run("profvet profgen" + Words(options));
  }
  Outcome TryLlvm(const std::string& options) const {
    return Run("llvm-profgen-22" + Words(options));
  }
  std::string Ours(const std::string& options) const {
    return Must("profvet profgen" + Words(options));
  }
  std::string Llvm(const std::string& options) const {
    return Must("llvm-profgen-22" + Words(options));
  }

  void ExpectSame(const std::string& options) const {
    const std::string expected = Llvm(options);
    EXPECT_NE(expected, "") << options;
    EXPECT_EQ(Ours(options), expected) << options;
  }

  // LLVM writes an empty profile and succeeds.
  void ExpectOnlyWeFail(const std::string& options, const std::string& cause) const {
    EXPECT_EQ(Llvm(options), "") << options;
    ExpectFailure(options, cause);
  }

  void ExpectFailure(const std::string& options, const std::string& cause) const {
    const Outcome outcome = TryOurs(options);
    EXPECT_EQ(outcome.status, 1) << options;
    EXPECT_EQ(outcome.out, "") << options;
    EXPECT_THAT(outcome.err, testing::HasSubstr(cause)) << options;
  }
};

}  // namespace profvet

#endif  // PROFVET_TESTS_TOOLCHAIN_PROFGEN_FIXTURE_H_
