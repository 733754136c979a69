#include "tests/toolchain/stand_in/fixture.h"

namespace profvet {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST_F(StandIn, OverlapPrintsWhatLlvmPrints) {
  Record("pgo", "clang-22 -O1 -fprofile-generate");
  Must("llvm-profdata-22 merge pgo.raw/60.profraw -o a; llvm-profdata-22 merge pgo.raw -o b");
  Write("base", ":ir\nsame\n1\n2\n5\n7\n\nhash\n1\n1\n3\n\nsize\n1\n1\n4\n\nidle\n1\n1\n9\n");
  Write("test",
        ":ir\nsame\n1\n2\n50\n7\n\nhash\n2\n1\n3\n\nsize\n1\n2\n4\n4\n\nidle\n2\n1\n0\n\nnew\n1\n1"
        "\n8\n");
  Write("zero", ":ir\nsame\n1\n2\n0\n0\n");
  for (const char* arguments :
       {"a b", "b a --function=d", "a b --value-cutoff=100", "pgo.raw/5.profraw pgo.raw/60.profraw",
        "base test --value-cutoff=0", "test base", "a base"}) {
    ExpectSameOutput(std::string("overlap ") + arguments);
  }
  EXPECT_EQ(Must("profvet overlap base zero"), "Sum of edge counts for profile zero is 0.\n");
  EXPECT_EQ(Must("llvm-profdata-22 overlap base zero"), "");
  ExpectRefusal("touch empty; profvet overlap empty a", "empty");
  ExpectRefusal("profvet overlap a absent", "absent");
}

TEST_F(StandIn, OverlapOfAContextSensitiveProfileWithItselfIsAll) {
  Write("cs", ":csir\nf\n1\n1\n10\n\nf\n1152921504606846977\n1\n30\n");
  EXPECT_THAT(Must("profvet overlap cs cs"), HasSubstr("overlap: 100.000%"));
  EXPECT_THAT(Must("profvet overlap --cs cs cs"), HasSubstr("overlap: 100.000%"));
  // LLVM scores both kinds of record against the total of one kind.
  EXPECT_THAT(Must("llvm-profdata-22 overlap cs cs"), HasSubstr("overlap: 400.000%"));
}

TEST_F(StandIn, OverlapPairsTheLargestUnknownTargets) {
  const std::string site = "f\n1\n1\n5\n1\n0\n1\n";
  Write("two", site + "2\n** External Symbol **:9\n** External Symbol **:1\n");
  Write("one", site + "1\n** External Symbol **:9\n");
  ExpectSameOutput("overlap two one");
}

TEST_F(StandIn, ShowDiffersFromLlvmInCorners) {
  Write("p", "f\n1\n1\n5\n1\n1\n1\n2\n1:18446744073709551615\n2:7\n");
  const std::string sizes = " show --function=f --memop-sizes p";
  EXPECT_THAT(Must("profvet" + sizes), HasSubstr("18446744073709551615 ] (100.00%)"));
  EXPECT_THAT(Must("llvm-profdata-22" + sizes), HasSubstr(" -1 ]"));
  EXPECT_EQ(Must("profvet show --text --covered p; llvm-profdata-22 show --text --covered p"),
            "f\n");
  Must(
      "o='--hot-func-list --detailed-summary-cutoffs=1 p'; profvet show $o && ! llvm-profdata-22 "
      "show $o");
}

TEST_F(StandIn, MergeFiltersByName) {
  Record("cov", "clang-22 -fprofile-instr-generate");
  for (const char* filter : {"'--function=^(Even|Odd)$'", "--no-function=e",
                             "--function=e --no-function=Rare --sparse"}) {
    ExpectSameMerge(std::string(filter) + " cov.raw");
  }
  ExpectRefusal("profvet merge '--function=(' cov.raw -o out", "(");
}

TEST_F(StandIn, MergeWritesThePreviousVersion) {
  Record("pgo", "clang-22 -fprofile-generate");
  ExpectSameMerge("--write-prev-version pgo.raw");
  EXPECT_EQ(Read("ours")[8], 11);
  EXPECT_EQ(Read("theirs")[8], 11);
}

TEST_F(StandIn, MergeLimitsTraces) {
  Record("timed", "clang-22 -fprofile-generate -mllvm -pgo-temporal-instrumentation");
  ExpectSameMerge("--temporal-profile-max-trace-length=2 timed.raw");
  EXPECT_THAT(Must("profvet merge --temporal-profile-trace-reservoir-size=2 timed.raw -o out\n"
                   "llvm-profdata-22 show --temporal-profile-traces out"),
              HasSubstr("samples=2 seen=3"));
  Must("llvm-profdata-22 order out");
}

TEST_F(StandIn, MergeListsItsInputs) {
  Must("touch a b");
  ExpectSameOutput("merge --dump-input-file-list a --weighted-input=3,b -o out");
  EXPECT_FALSE(Exists("out"));
}

TEST_F(StandIn, WorksUnderLlvmsName) {
  Record("cov", "clang-22 -fprofile-instr-generate");
  const std::string llvm_profdata = "PATH=$BUILD/libexec/profvet:$PATH llvm-profdata ";
  EXPECT_THAT(Run(llvm_profdata + "merge cov.raw -o out").err, HasSubstr("merged 3 of 3"));
  for (const char* arguments : {"--version", "merge --version", "show --sample -version"}) {
    EXPECT_THAT(Must(llvm_profdata + arguments + " | sed -n 1p"),
                ContainsRegex("LLVM version 22\\.[0-9]+\\.[0-9]+"));
  }
  EXPECT_EQ(Run(llvm_profdata).status, 1);
  ExpectRefusal(llvm_profdata + "frobnicate", "unknown");
  ExpectRefusal(llvm_profdata + "show --memory out", "MemProf");
}

// The table is made again from LLVM's help and profvet's answers.
TEST_F(StandIn, TheDocumentedTableIsTrue) {
  const std::string table = Must("\"$SOURCE/tests/toolchain/stand_in/option-table\"");
  EXPECT_THAT(table, HasSubstr("| `merge` | `--sparse` | yes | yes |"));
  EXPECT_EQ(table,
            Must("sed -n '/^| Command | Option/,/^$/{/./p}' \"$SOURCE/docs/llvm-profdata.md\""));
}

TEST_F(StandIn, TheManualAndTheCompletionKnowTheOptions) {
  EXPECT_THAT(Must("profvet generate man | groff -man -ww -Tascii -P-cbou 2>warnings"),
              HasSubstr("--max-loss=PERCENT"));
  EXPECT_EQ(Read("warnings"), "");
  EXPECT_EQ(Must(R"sh(
    source <(profvet generate bash)
    try() { COMP_WORDS=(profvet "$@") COMP_CWORD=$#; _profvet || true; echo "${COMPREPLY[*]}"; }
    try coll; try xray acc; try merge a.profraw --spa; try merge --sample --use; try merge --use)sh"),
            "collect\naccount\n--sparse\n--use-md5\n\n");
}

}  // namespace
}  // namespace profvet
