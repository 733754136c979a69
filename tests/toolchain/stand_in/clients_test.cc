#include "tests/toolchain/stand_in/fixture.h"

namespace profvet {
namespace {

TEST_F(StandIn, PgoAndCsPgoBuildsGiveTheSameObjectCode) {
  const std::string compile =
      "clang-22 -O2 -Werror -c \"$SOURCE/tests/toolchain/stand_in/program.c\" ";
  const auto expect_same_code = [&](const std::string& suffix) {
    Must(compile + "-fprofile-use=ours -o ours" + suffix + "\n" + compile +
         "-fprofile-use=theirs -o theirs" + suffix);
    EXPECT_TRUE(Read("ours" + suffix) == Read("theirs" + suffix)) << suffix;
  };
  Record("first", "clang-22 -O2 -fprofile-generate");
  ExpectSameMerge("first.raw");
  expect_same_code(".pgo.o");
  Must("mv ours first.ours; mv theirs first.theirs");
  Record("second", "clang-22 -O2 -fprofile-use=first.ours -fcs-profile-generate");
  Must(
      "profvet merge second.raw first.ours -o ours\n"
      "llvm-profdata-22 merge second.raw first.theirs -o theirs\n" +
      compile + "-o plain.o");
  expect_same_code(".cs.o");
  // Each profile makes a difference, so the comparisons could have failed.
  EXPECT_TRUE(Read("plain.o") != Read("ours.pgo.o"));
  EXPECT_TRUE(Read("ours.pgo.o") != Read("ours.cs.o"));
}

TEST_F(StandIn, TakesTheCommandLinesOfItsClients) {
  Record("app", "clang-22 -fprofile-instr-generate -fcoverage-mapping");
  for (const std::string line : {
           "ls app.raw/* | $tool merge -f - -sparse -o $out",     // grcov
           "$tool merge -j=1 -sparse app.raw/*.profraw -o $out",  // OSS-Fuzz
           "$tool merge -output $out app.raw/*.profraw",          // Bazel
           "$tool merge -output=$out app.raw/*.profraw",          // CPython
       }) {
    const auto report = [&](const std::string& tool) {
      return Must("tool=" + tool + " out=out; rm -f out\n" + line +
                  "\nllvm-cov-22 export app -instr-profile=out -format=lcov");
    };
    EXPECT_EQ(report("$BUILD/libexec/profvet/llvm-profdata"), report("llvm-profdata-22")) << line;
  }
}

TEST_F(StandIn, MergingShardsGivesTheSameFileAsOneMerge) {
  for (const std::string flags :
       {"-fprofile-generate", "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc"}) {
    Record("app", "clang-22 " + flags);
    Must(R"sh(
      profvet merge app.raw/{5,900}.profraw -o shard1
      profvet merge app.raw/60.profraw -o shard2
      profvet merge shard2 shard1 -o of-shards
      profvet merge app.raw -o at-once
      cmp of-shards at-once)sh");
  }
}

TEST_F(StandIn, AShardKeepsOnly255ValuesOfASite) {
  // Value 1000 is the rarest of 256 in the first shard, and the most frequent in the second.
  EXPECT_EQ(Must(R"sh(
    site() { printf ':ir\nf\n1\n1\n1\n1\n1\n1\n%s\n' $#; printf '%s\n' "$@"; }
    site {1..255}:10 >a; site 1000:5 >b; site 1000:100 >c
    profvet merge a b -o shard
    profvet merge --text a b c | grep ^1000:
    profvet merge --text shard c | grep ^1000:)sh"),
            "1000:105\n1000:100\n");
}

// Runs the `run:` lines of the workflow in docs/ci.md, on a small CMake project.
TEST_F(StandIn, TheDocumentedMatrixWorkflowWorks) {
  Write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.25)
    project(app C)
    enable_testing()
    add_executable(app program.c)
    foreach(n 2 4 6 8 10 12)
      add_test(${n} app ${n})
    endforeach())");
  EXPECT_THAT(Must(R"sh(
    cp "$SOURCE/tests/toolchain/stand_in/program.c" .
    step() {
      sed -n "/name: $1\$/,/^ *- /{/^          /p}" "$SOURCE/docs/ci.md" | sed 's/^ *//' >step
      test -s step && sh -e step >&2
    }
    mkdir bin; ln -s "$(command -v clang-22)" bin/clang
    PATH=$PWD/bin:$PATH step Build
    for SHARD in 1 2 3 4; do export SHARD; step Test; step Annotate; done
    step Merge
    cat coverage.lcov)sh"),
              ::testing::HasSubstr("FNDA:21,Even"));
}

}  // namespace
}  // namespace profvet
