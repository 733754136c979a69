// Each row of "Differences from LLVM" in docs/sample-profiles.md, with both answers.

#include <gmock/gmock.h>

#include "tests/toolchain/sample/llvm_tools.h"

namespace profvet {
namespace {

using testing::HasSubstr;
using testing::Not;

class SampleDifference : public SampleAgainstLlvm {
 protected:
  std::string Profgen(const std::string& input) const {
    return ProfgenCommand() + "--csspgo-replay-preinline --llvm-sample-profile=" + input;
  }

  void ExpectTexts(const std::string& words, const std::string& theirs,
                   const std::string& ours) const {
    EXPECT_EQ(Llvm("merge --sample --text " + words), theirs);
    EXPECT_EQ(Ours("merge --sample --text " + words), ours);
  }
};

TEST_F(SampleDifference, ChecksumConflict) {
  Write("a", "f:1:0\n !CFGChecksum: 1\n");
  Write("b", "f:9:0\n !CFGChecksum: 2\n");
  ExpectTexts("a b", Read("a"), Read("b"));
}

TEST_F(SampleDifference, Attributes) {
  Write("a", "[f]:1:0\n !Attributes: 1\n");
  Write("b", "[f]:1:0\n !Attributes: 2\n");
  ExpectTexts("a b", "[f]:2:0\n !Attributes: 1\n", "[f]:2:0\n !Attributes: 3\n");
}

TEST_F(SampleDifference, AttributesInExtbinary) {
  Write("a", "f:1:0\n !Attributes: 1\n");
  EXPECT_EQ(Llvm("merge --sample a -o out; llvm-profdata-22 merge --sample --text out"), "f:1:0\n");
  EXPECT_EQ(Ours("merge --sample a -o out; llvm-profdata-22 merge --sample --text out"), Read("a"));
}

TEST_F(SampleDifference, NamedWithMd5) {
  Write("a", "f:1:0\n 1: 1 foo:1\n");
  Llvm("merge --sample --use-md5 a -o md5");
  ExpectTexts("a md5", "f:2:0\n 1: 2 6699318081062747564:1 foo:1\n", "f:2:0\n 1: 2 foo:2\n");
}

TEST_F(SampleDifference, Md5InputWithoutTheFlag) {
  Llvm("merge --sample --use-md5 $SOURCE/corpus/sample/nested.txt -o md5");
  const char* words = "merge --sample md5 -o out; profvet show --sample --show-sec-info-only out";
  EXPECT_THAT(Llvm(words), Not(HasSubstr("md5")));
  EXPECT_THAT(Ours(words), HasSubstr("fixlenmd5"));
}

TEST_F(SampleDifference, GuidsInText) {
  Write("a", "[main]:1:0\n");
  ExpectTexts("--use-md5 a", Read("a"), "[0xdb956436e78dd5fa]:1:0\n !Attributes: 0\n");
  Write("hex", "[0xdb956436e78dd5fa]:1:0\n");
  const char* words =
      "merge --sample --use-md5 hex -o out; llvm-profdata-22 merge --sample --text out";
  EXPECT_EQ(Llvm(words), "[2597995428015830277]:1:0\n");
  EXPECT_EQ(Ours(words), "[15822663052811949562]:1:0\n");
}

TEST_F(SampleDifference, CollidingKeys) {
  Write("hex", "[0x409:1 @ 0x5]:1:0\n[0x3e8:2 @ 0x5]:2:0\n");
  Ours("merge --sample hex -o md5");
  const char* words = "merge --sample --text md5 | grep -c @";
  EXPECT_EQ(Llvm(words), "1\n");
  EXPECT_EQ(Ours(words), "2\n");
}

TEST_F(SampleDifference, ColonsInFrames) {
  Write("a", "[ns::f:3 @ g]:1:0\n");
  ExpectTexts("a", "[ns:0 @ g]:1:0\n", Read("a"));
}

TEST_F(SampleDifference, VtablesAtALineWithInlinees) {
  const std::string text = "f:1:0\n 1: 1\n 1: vtables A:1 \n 1: g:1\n";
  Write("a", text);
  ExpectTexts("a", text + " 1: vtables A:1 \n", text);
}

TEST_F(SampleDifference, RemappingContexts) {
  Write("a", "[f:1 @ g]:1:0\n");
  Write("map", "f h\n");
  ExpectTexts("-r map a", "[g]:1:0\n", "[h:1 @ g]:1:0\n");
}

TEST_F(SampleDifference, ShowingOneFunctionsContexts) {
  const char* words = "show --sample --function=foo $SOURCE/corpus/sample/contexts.txt";
  EXPECT_THAT(Llvm(words), HasSubstr("Function: : 0, 0, 0"));
  EXPECT_THAT(Ours(words), HasSubstr("Function: main:3 @ foo: 500"));
}

TEST_F(SampleDifference, PromotingRecursion) {
  Write("a", "[f]:1:0\n[f:1 @ f]:2:0\n[f:1 @ f:1 @ f]:4:0\n");
  EXPECT_EQ(Must(Profgen("a")), "[f]:3:0\n");
  EXPECT_EQ(Ours("contexts --replay --text a"), "[f]:7:0\n");
}

TEST_F(SampleDifference, TiesInTheTopDownOrder) {
  // The call is cold, so only the tie decides whether bar is visited in time to keep foo.
  Write("a", "[bar]:9:0\n 1: 9\n[bar:1 @ foo]:2:1\n !Attributes: 1\n");
  EXPECT_THAT(Must(Profgen("a")), HasSubstr("[foo]:2:1"));
  EXPECT_THAT(Ours("contexts --replay --text a"), HasSubstr("[bar:1 @ foo]:2:1"));
}

TEST_F(SampleDifference, PreInliningMd5) {
  Ours("merge --sample --use-md5 $SOURCE/corpus/sample/contexts.txt -o md5");
  EXPECT_GT(
      Workspace::Run("ulimit -c 0; export LLVM_DISABLE_SYMBOLIZATION=1; " + Profgen("md5")).status,
      128);
  EXPECT_THAT(Ours("contexts --replay --text md5"), HasSubstr("]:505:31"));
}

}  // namespace
}  // namespace profvet
