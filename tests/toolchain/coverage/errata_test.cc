// Each difference from llvm-cov that docs/coverage.md lists, with both answers.

#include "tests/toolchain/coverage/fixture.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class CovErrata : public Cov {
 protected:
  // Counter 0 counts the calls of f, and counter 1 those that return early.
  CovErrata() {
    Write("f.c", "int f(int x) {\n  if (x)\n    return 1;\n  return 0;\n}\nint main() { f(0); }\n");
    BuildAndRun("f", "f.c");
  }

  // Gives f these lines in place of its number of counters and their values.
  void SetCounters(const std::string& lines, const std::string& hash = "") const {
    const std::string own =
        Must("llvm-profdata-22 merge -text f.profraw | grep -x -A2 f | tail -1");
    Write("text", "f\n" + (hash.empty() ? own : hash + "\n") + lines);
    Must("llvm-profdata-22 merge text -o f.profdata");
  }

  static constexpr char kLcov[] = "export -format=lcov f -instr-profile f.profdata";
};

TEST_F(CovErrata, BranchCountsKeepAllTheirBits) {
  SetCounters("2\n4294967297\n4294967296\n");
  EXPECT_THAT(Llvm(kLcov).out, HasSubstr("BRDA:2,0,0,0\nBRDA:2,0,1,1\n"));
  EXPECT_THAT(Ours(kLcov).out, HasSubstr("BRDA:2,0,0,4294967296\nBRDA:2,0,1,1\n"));
}

TEST_F(CovErrata, ANegativeCountIsNotCovered) {
  SetCounters("2\n1\n2\n");
  EXPECT_THAT(Llvm(kLcov).out, HasSubstr("DA:4,18446744073709551615\n"));
  EXPECT_THAT(Llvm("show f -instr-profile f.profdata").out, HasSubstr("4|  18.4E|"));
  const Outcome ours = Ours(kLcov);
  EXPECT_THAT(ours.out, HasSubstr("DA:4,0\n"));
  EXPECT_THAT(ours.err, HasSubstr("f.c:2:7 has the count -1, shown as 0 [negative-count]"));
  EXPECT_THAT(Ours("show f -instr-profile f.profdata").out, HasSubstr("4|      0|"));
}

TEST_F(CovErrata, AFunctionThatIsLeftOutIsNamed) {
  SetCounters("1\n5\n");
  ExpectSame(kLcov);
  EXPECT_EQ(Llvm(kLcov).err, "");
  EXPECT_THAT(Ours(kLcov).err, HasSubstr("f: needs 2 counters but has 1 in the profile"));

  SetCounters("2\n5\n1\n", "77");
  ExpectSame(kLcov);
  EXPECT_THAT(Llvm(kLcov).err, HasSubstr("1 functions have mismatched data"));
  EXPECT_THAT(Ours(kLcov).err,
              HasSubstr("f: has other code than when it was profiled, and is left"));

  SetCounters("2\n5\n1\n", "0x1000000000000001");
  ExpectSame(kLcov);
  EXPECT_EQ(Llvm(kLcov).err, "");
  EXPECT_THAT(Ours(kLcov).err, HasSubstr("and is shown as never run"));
}

TEST_F(CovErrata, HarmlessPlaceholdersAndNewerFilesDrawNoWarning) {
  BuildAndRun("second", "-DWITH_MAIN other.cxx");
  Must(std::string("clang++-22 -c other.cxx") + kInstrument + "&& touch -d tomorrow other.o");
  const std::string report = "report other.o -object second -instr-profile second.profdata";
  ExpectSame(report);
  EXPECT_THAT(Llvm(report).err, HasSubstr("1 functions have mismatched data"));
  EXPECT_THAT(Llvm(report).err, HasSubstr("object is newer"));
  EXPECT_EQ(Ours(report).err, "");
}

// Clang 19 takes the hash of a long function from MD5, and that of some has the bit which LLVM
// takes for the mark of a context-sensitive record.
TEST_F(CovErrata, ZerosDoNotHideCounts) {
  std::string header, calls;
  for (int i = 0; i < 12; ++i) {
    header += "inline int f" + std::to_string(i) + "(int x) {";
    for (int j = 0; j < 12 + i; ++j) header += " if (x) --x;";
    header += " return x; }\n";
    calls += "f" + std::to_string(i) + "(1);";
  }
  Write("long.h", header);
  Write("idle.cxx", "#include \"long.h\"\nint main() {}\n");
  Write("busy.cxx", "#include \"long.h\"\nint main() {" + calls + "}\n");
  BuildAndRun("idle", "idle.cxx", "19");
  BuildAndRun("busy", "busy.cxx", "19");
  const std::string lcov = "export -format=lcov -instr-profile busy.profdata ";
  EXPECT_THAT(Llvm(lcov + "idle -object busy long.h").out, HasSubstr("FNDA:0,"));
  const std::string right = Llvm(lcov + "busy -object idle long.h").out;
  EXPECT_THAT(right, HasSubstr("FNH:12\n"));
  EXPECT_EQ(Ours(lcov + "idle -object busy long.h").out, right);
}

TEST_F(CovErrata, AMappingWithoutNamesIsRead) {
  Must("llvm-objcopy-22 --rename-section __llvm_prf_names=other f nameless");
  EXPECT_EQ(Llvm("report nameless -instr-profile f.profdata").status, 1);
  EXPECT_EQ(Ours("export nameless -instr-profile f.profdata").out,
            Llvm("export f -instr-profile f.profdata").out);
  const Outcome ours = Ours("export -format=lcov nameless -empty-profile");
  EXPECT_THAT(ours.out, HasSubstr("FN:6,0xdb956436e78dd5fa\n"));
  EXPECT_THAT(ours.err, HasSubstr("[nameless-function]"));
}

TEST_F(CovErrata, SourcesAreTakenAsTheyAreNamed) {
  const std::string lcov = std::string(kLcov) + " ";
  EXPECT_THAT(Llvm(lcov + "other.cxx").out, HasSubstr("f.c\n"));
  EXPECT_EQ(Ours(lcov + "other.cxx").out, "");
  EXPECT_THAT(Ours(lcov + "other.cxx").err, HasSubstr("other.cxx: is in none of the programs"));
  const std::string once = Llvm(kLcov).out;
  EXPECT_EQ(Llvm(lcov + "f.c .").out, once + once);
  EXPECT_EQ(Ours(lcov + "f.c .").out, once);
}

TEST_F(CovErrata, APathCannotForgeRecords) {
  Must("cp f.c $'a\\nDA:9,9\\n.c'");
  BuildAndRun("odd", "a?DA*.c");
  EXPECT_THAT(Llvm("export -format=lcov odd -empty-profile").out, HasSubstr("\nDA:9,9\n"));
  EXPECT_THAT(Ours("export -format=lcov odd -empty-profile").out, Not(HasSubstr("\nDA:9,9\n")));
  ExpectSame("export odd -empty-profile");
}

TEST_F(CovErrata, ABackslashStaysInAHeading) {
  Must("cp f.c 'a\\b.c'");
  BuildAndRun("odd", "a?b.c");
  EXPECT_THAT(Llvm("show odd -object f -empty-profile").out, HasSubstr("/a/b.c:\n"));
  EXPECT_THAT(Ours("show odd -object f -empty-profile").out, HasSubstr("/a\\b.c:\n"));
}

TEST_F(CovErrata, AMissingSourceLeavesNoBlank) {
  Must("rm f.c");
  EXPECT_EQ(Llvm("show f -empty-profile -name=main").out, "\n");
  EXPECT_EQ(Ours("show f -empty-profile -name=main").out, "");
}

TEST_F(CovErrata, APageStaysInItsFolder) {
  const std::string show = "show f -empty-profile -output-dir=a/b -compilation-dir=../..";
  Must("mkdir -p a/b && cp f.c f f.profdata a/b");
  const std::string here = "cd a/b && ", find = " && find . -name 'f.c.txt' -print -delete";
  EXPECT_EQ(Must(here + "llvm-cov-22 " + show + find), "./a/f.c.txt\n");
  EXPECT_EQ(Must(here + "profvet cov " + show + find), "./a/b/coverage/^/^/f.c.txt\n");
}

}  // namespace
}  // namespace profvet
