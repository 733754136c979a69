// Each option of LLVM's tools works, is ignored where LLVM ignores it, or is refused by name.

#include "tests/support/llvm_releases.h"
#include "tests/toolchain/stand_in/fixture.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kCounts[] = "work\n1\n1\n5\n";
constexpr char kSamples[] = "[main:1 @ f]:10:1\n 1: 10\n[main]:7:1\n 1: 7\n";

// scripts/test-clients tries the releases that Debian lacks.
TEST_F(StandIn, NoOptionOfAnyReleaseIsUnknown) {
  for (const int number : LlvmReleases()) {
    const std::string release = std::to_string(number);
    const std::string tried =
        Must("\"$SOURCE/tests/toolchain/stand_in/try-options\" llvm-profdata-" + release +
             " llvm-xray-" + release);
    EXPECT_GT(std::stoi("0" + tried), 15000) << release;
  }
  ExpectRefusal("profvet merge --no-such-thing", "unknown option");
}

TEST_F(StandIn, WhatLlvmIgnoresIsIgnoredWithANote) {
  Write("counts", kCounts);
  Write("samples", kSamples);
  for (const char* option :
       {"--use-md5", "--output-size-limit 1", "--memprof-version=4", "--zero-counter-threshold 0.5",
        "--enable-vtable-value-profiling", "--x86-asm-syntax intel", "--print-all-options"}) {
    ExpectSameOutput(std::string("merge --text counts ") + option);
    EXPECT_THAT(Run(std::string("profvet merge --text counts ") + option).err,
                HasSubstr("has no effect"));
  }
  for (const char* words :
       {"merge --text counts --enable-name-compression=false --debuginfod=false",
        "merge --sample --text samples --profile-summary-hot-count 5 --write-prev-version",
        "show counts --show-sec-info-only --show-prof-sym-list",
        "show --sample samples --ic-targets --covered --text --value-cutoff 100",
        "overlap counts counts --similarity-cutoff 5"}) {
    ExpectSameOutput(words);
  }
  ExpectSameMerge("--compbinary counts", "16");
}

TEST_F(StandIn, WhatWouldChangeTheResultIsRefusedByName) {
  for (const auto& [command, option] : std::initializer_list<std::pair<std::string, std::string>>{
           {"merge --sample", "--supplement-instr-with-sample"},
           {"merge", "--debuginfod"},
           {"merge --sample", "--compbinary"},
           {"merge --sample", "--profile-summary-contextless"},
           {"show", "--profile-summary-hot-count"},
           {"overlap --sample", "--profile-symbol-list-cutoff"}}) {
    ExpectRefusal("profvet " + command + " " + option, option + " is not supported");
  }
  EXPECT_THAT(Run("profvet xray graph log").err, HasSubstr("`xray graph` is not supported"));
}

TEST_F(StandIn, TheLastFormatAndKindWin) {
  Write("counts", kCounts);
  Write("samples", kSamples);
  for (const char* words :
       {"merge --binary --text counts", "merge --gcc --text counts",
        "merge --sample --instr --text counts", "merge --instr --sample --extbinary --text samples",
        "show --memory --sample --instr counts", "show --instr --sample samples",
        "overlap --sample --instr counts counts"}) {
    ExpectSameOutput(words);
  }
  EXPECT_THAT(Must("profvet merge --text --binary counts"), HasSubstr("lprofi"));
  Must("profvet merge --sample --text --extbinary samples -o out");
  EXPECT_THAT(Must("llvm-profdata-22 show --sample --show-sec-info-only out"),
              HasSubstr("Section"));
  ExpectRefusal("profvet merge --text --gcc counts", "--gcc is not supported");
}

TEST_F(StandIn, OlderAndGeneralOptionsWork) {
  Write("samples", kSamples);
  const std::string nest = " merge --sample --text --gen-cs-nested-profile samples";
  EXPECT_EQ(Must("profvet" + nest), Must("llvm-profdata-16" + nest));
  EXPECT_EQ(Must("profvet merge --help-hidden"), Must("profvet merge --help"));
  EXPECT_THAT(Run("profvet merge --color absent").err, HasSubstr("\033["));
  EXPECT_THAT(Run("profvet merge --color=false absent").err, Not(HasSubstr("\033[")));
}

}  // namespace
}  // namespace profvet
