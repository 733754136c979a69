// What the `cov` commands do beyond llvm-cov, and how they refuse.

#include "tests/toolchain/coverage/fixture.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class CovCommands : public Cov {
 protected:
  // The run in runs/b takes the other side of main's last branch.
  CovCommands() {
    BuildAndRun("c", "-fcoverage-mcdc -Wl,--build-id decisions.c");
    Must("LLVM_PROFILE_FILE=runs/a ./c && LLVM_PROFILE_FILE=runs/b ./c more");
  }
};

TEST_F(CovCommands, TakeRawFilesAndFolders) {
  Must("llvm-profdata-22 merge runs -o sum && llvm-profdata-22 merge -text runs -o text");
  const std::string expected = Llvm("export c -instr-profile sum").out;
  for (const std::string profile : {"runs", "runs/a -instr-profile runs/b", "<(cat sum)"}) {
    const Outcome ours = Ours("export c -instr-profile " + profile);
    EXPECT_EQ(ours.out, expected) << profile;
    EXPECT_EQ(ours.err, "") << profile;
  }
  EXPECT_EQ(Ours("export c -instr-profile text").out, expected);
  EXPECT_EQ(Must("profvet cov export c --instr-profile=runs -o out && cat out"), expected);
}

TEST_F(CovCommands, NeverPassOverADamagedProfile) {
  Must("llvm-profdata-22 merge runs -o sum && truncate -s -20 runs/b && echo old >out");
  ExpectRefusal("export c -instr-profile runs -o out", "runs/b");
  EXPECT_EQ(Read("out"), "old\n");
  const Outcome salvaged = Ours("export c -instr-profile runs --salvage");
  EXPECT_THAT(salvaged.err, HasSubstr("runs/b"));
  EXPECT_EQ(salvaged.out, Llvm("export c -instr-profile sum").out);
  Must(": >runs/b && head -c 600 sum >cut && mkdir none");
  EXPECT_THAT(Ours("report c -instr-profile runs").err, HasSubstr("[empty-file]"));
  ExpectRefusal("report c -instr-profile runs/b", "[empty-file]");
  ExpectRefusal("report c -instr-profile cut", "[truncated]");
  ExpectRefusal("report c -instr-profile none", "holds no profiles");
}

TEST_F(CovCommands, SayWhatIsMissing) {
  Must("clang-22 decisions.c -o plain");
  ExpectRefusal("report plain -instr-profile runs", "plain: has no coverage mapping");
  EXPECT_THAT(Ours("report c -object plain -instr-profile runs").err, HasSubstr("plain: has no"));
  ExpectRefusal("report c", "--instr-profile");
  ExpectRefusal("report -instr-profile runs", "name the program");
  ExpectRefusal("report c -instr-profile runs -arch arm64", "holds code for x86_64, not for arm64");
  ExpectRefusal("report c -instr-profile runs -show-functions", "needs source files");
  ExpectRefusal("show c -instr-profile runs -Xdemangler=false", "ended with status 1");
  ExpectRefusal("show c -instr-profile runs -Xdemangler=true", "gave 0 lines");
  ExpectRefusal("export c -instr-profile runs -o c", "the output is one of the inputs");
  Write("unrelated", "g\n1\n1\n5\n");
  EXPECT_THAT(Ours("report c -instr-profile unrelated").err, HasSubstr("[nothing-covered]"));
  Must("sed -i '20,$d' decisions.c");
  EXPECT_THAT(Ours("show c -instr-profile runs").err, HasSubstr("has 19 lines, but had"));
  Must("rm decisions.c");
  EXPECT_THAT(Ours("show c -instr-profile runs").err, HasSubstr("[missing-source]"));
}

TEST_F(CovCommands, FindProgramsByBuildId) {
  Must(std::string("clang-22 -c decisions.c") + kInstrument +
       "\nid=$(llvm-readelf-22 -n c | sed -n 's/.*Build ID: //p')\n"
       "mkdir -p ids/.build-id/${id:0:2} && cp c ids/.build-id/${id:0:2}/${id:2}.debug");
  ExpectSame("export -instr-profile c.profdata -debug-file-directory ids -check-binary-ids");
  ExpectRefusal("report decisions.o -instr-profile c.profdata -check-binary-ids", "build ID");
}

TEST_F(CovCommands, DiffListsTheLinesOfEachSide) {
  const Outcome differ = Run("profvet cov diff c runs/a runs/b");
  EXPECT_EQ(differ.status, 1);
  for (const std::string side : {"a", "b"}) {
    Must("llvm-profdata-22 merge runs/" + side + " -o sum && llvm-cov-22 export -format=lcov c " +
         "-instr-profile sum | sed -n 's/^DA:\\(.*\\),[1-9].*/\\1/p' >" + side);
  }
  EXPECT_EQ(Run("profvet cov diff --json --object c runs/a runs/b | "
                "jq '(.only_left, .only_right) | .files[].lines[]'")
                .out,
            Must("grep -vxFf b a; grep -vxFf a b"));
  EXPECT_THAT(differ.out, HasSubstr("covered only by runs/a:\n  /"));
  EXPECT_THAT(differ.out, HasSubstr("covered only by runs/b:\n  /"));
  EXPECT_EQ(Must("profvet cov diff c runs/a c.profdata"), "");
  EXPECT_EQ(Must("profvet cov diff c runs/a runs/b --ignore-filename-regex=decisions"), "");
  EXPECT_EQ(Run("profvet cov diff c runs/a absent").status, 2);
}

TEST_F(Cov, AnswersTheProbesOfClients) {
  EXPECT_THAT(Ours("--version").out, StartsWith("Stands in for llvm-cov of LLVM version 22."));
  EXPECT_THAT(Ours("show --help").out, HasSubstr("--show-mcdc"));
  ExpectRefusal("gcov a.gcda", "is not supported");
  ExpectRefusal("show -debuginfod", "--debuginfod is not supported");
}

// All of a command line is read before an option is refused, so one run finds any unknown one.
TEST_F(Cov, NoOptionOfLlvmIsUnknown) {
  for (const std::string command : {"export", "report", "show"}) {
    const std::string listed = "$(llvm-cov-22 " + command +
                               " --help-hidden | sed -nE 's/^ +(--?[A-Za-z0-9][^ =[]*).*/\\1=1/p')";
    ExpectRefusal(command + " " + listed, "is not supported");
  }
}

}  // namespace
}  // namespace profvet
