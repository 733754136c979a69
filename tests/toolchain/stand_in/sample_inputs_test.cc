// Flow-sensitive discriminators, and GCC's sample format.

#include <random>

#include "absl/strings/str_cat.h"
#include "fuzz/sample/gcc_file.h"
#include "tests/toolchain/stand_in/fixture.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kFlowSensitive[] = R"(f:100:1
 1.4294967295: 10 g:1
 1.255: 5 g:2 h:3
 2.16383: h:20
  1.16384: 3
  1.256: 4
 2.255: h:7
  1: 7
)";

TEST_F(StandIn, DiscriminatorsAreCutAfterAPass) {
  Write("text", kFlowSensitive);
  Write("contexts", "[m:1.16383 @ f]:100:1\n 1.16383: 10\n[m:1.255 @ f]:10:1\n 1.255: 10\n");
  Write("counts", ":ir\nf\n1\n1\n0\n");
  Must(R"(llvm-profdata-22 merge --sample text -o unmarked
      llvm-profdata-22 merge --sample --binary text -o raw
      profvet merge --sample --profile-isfs text -o marked)");
  for (const std::string pass : {"Base", "Pass1", "Pass2", "Pass3", "PassLast"}) {
    ExpectSameOutput("merge --sample --text marked --fs-discriminator-pass=" + pass);
  }
  for (const std::string words :
       {"merge --text text", "merge --text --profile-isfs text raw", "merge --text marked unmarked",
        "merge --text --profile-isfs contexts", "show --profile-isfs unmarked",
        "show --profile-isfs --detailed-summary text", "show --detailed-summary marked",
        "overlap marked unmarked", "overlap --profile-isfs text raw"}) {
    ExpectSameOutput(words + " --sample --fs-discriminator-pass=Base");
  }
  ExpectSameMerge(
      "counts --supplement-instr-with-sample=marked --suppl-min-size-threshold=0 "
      "--fs-discriminator-pass=Base");
  for (const std::string command : {"merge --text", "show"}) {
    EXPECT_THAT(Run("profvet " + command + " --sample --fs-discriminator-pass=Base text").err,
                HasSubstr("--fs-discriminator-pass has no effect"));
  }
  ExpectRefusal("profvet show --sample --fs-discriminator-pass=4 text", "Pass3");
}

TEST_F(StandIn, FlowSensitiveCornersDifferFromLlvm) {
  Write("text", kFlowSensitive);
  Write("probes", "f:9:1\n 2.16383: h:4\n  1: 4\n  !CFGChecksum: 5\n !CFGChecksum: 6\n");
  Must(R"(llvm-profdata-22 merge --sample text -o unmarked; touch names
      llvm-profdata-22 merge --sample --profile-isfs probes -o marked)");
  const auto differ = [&](const std::string& words, const auto& only_ours) {
    EXPECT_THAT(Must("profvet merge --sample " + words), only_ours) << words;
    EXPECT_THAT(Must("llvm-profdata-22 merge --sample " + words), Not(only_ours)) << words;
  };
  differ("--text --fs-discriminator-pass=Base marked", HasSubstr("1: 4\n  !CFGChecksum: 5"));
  differ("--text --fs-discriminator-pass=Base -r names text", HasSubstr("1.4294967295"));
  differ("--profile-isfs unmarked -o out; llvm-profdata-22 show --sample --show-sec-info-only out",
         HasSubstr("fs-discriminator"));
}

TEST_F(StandIn, GccsFormatIsReadAsByLlvm) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937_64 random(seed);
    const auto below = [&](uint64_t limit) { return random() % limit; };
    Write(absl::StrCat("gcc/", seed), fuzz::GenerateGccFile(below));
  }
  ExpectSameOutput("merge --sample --text gcc");
  for (int i = 0; i < 4; ++i) {
    ExpectSameOutput(absl::StrCat("show --sample --detailed-summary gcc/", i));
  }
  EXPECT_THAT(Must("profvet explain --all gcc/0"), HasSubstr("head count"));
  ExpectRefusal("head -c -16 gcc/0 >cut; profvet merge --sample --text cut", "[truncated]");
  // LLVM reads no other version either.
  Write("newer", Read("gcc/0").replace(4, 4, std::string("\2\0\0\0", 4)));
  ExpectRefusal("profvet show --sample newer", "GCC's");
  ExpectRefusal("llvm-profdata-22 show --sample newer", "Unrecognized");
}

}  // namespace
}  // namespace profvet
