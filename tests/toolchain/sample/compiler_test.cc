// What clang makes of our files, and names from real binaries.

#include <gmock/gmock.h>

#include "tests/toolchain/sample/llvm_tools.h"

namespace profvet {
namespace {

constexpr char kSampledProgram[] = R"(volatile int sink;
__attribute__((noinline)) void bar(void) {
  sink++;
}
__attribute__((noinline)) void foo(void) {
  bar();
  sink++;
}
int main(void) {
  sink++;
  sink++;
  foo();
}
)";

TEST_F(SampleAgainstLlvm, ClangDerivesTheSameEntryCounts) {
  Write("program.c", kSampledProgram);
  const auto entry_counts = [this](const std::string& profile) {
    return Must("clang-22 -O2 -g -Werror -fprofile-sample-use=" + profile +
                " -S -emit-llvm program.c -o - | grep -o 'function_entry_count.*'");
  };
  for (const std::string name : {"contexts", "nested"}) {
    const std::string merge =
        "merge --sample --weighted-input=3,$SOURCE/corpus/sample/" + name + ".txt ";
    Llvm(merge + "-o theirs");
    const std::string expected = entry_counts("theirs");
    EXPECT_THAT(expected, testing::ContainsRegex("i64 [1-9][0-9]+"));
    Llvm(merge + "--use-md5 -o theirs");
    EXPECT_EQ(entry_counts("theirs"), expected);
    for (const char* options : {"", "--use-md5", "--use-md5 --compress-all-sections", "--text"}) {
      Ours(merge + options + " -o ours");
      EXPECT_EQ(entry_counts("ours"), expected) << name << " " << options;
    }
    Ours(merge + "--text --use-md5 | profvet merge --sample - -o ours");
    EXPECT_EQ(entry_counts("ours"), expected) << name << " by way of hex text";
  }
}

TEST_F(SampleAgainstLlvm, NamesComeBackFromTheBinaryEvenIfInlinedEverywhere) {
  Write("program.cc",
        "volatile int sink;\nnamespace ns { static void inner() { sink = 1; } }\n"
        "int main() { ns::inner(); }\n");
  Write("named", "[main:1 @ _ZN2nsL5innerEv]:9:1\n[other]:1:0\n");
  Must(
      "clang++-22 -O2 -g program.cc -o program; clang++-22 -O2 -c program.cc; ! nm program | grep "
      "inner");
  Ours("merge --sample --use-md5 named -o md5");
  EXPECT_EQ(Ours("contexts --binary program --module program.o md5"),
            "main\n  1: ns::inner()  total 9, head 1\n");
  EXPECT_THAT(Ours("merge --sample --text --profiled-binary program md5"),
              testing::StartsWith("[main:1 @ _ZN2nsL5innerEv]:9:1\n"));
  EXPECT_EQ(Ours("check --json --binary program md5 | jq -c .findings"), "[]\n");
  Write("foreign", "[other]:1:0\n");
  EXPECT_THAT(Ours("check --binary program foreign"), testing::HasSubstr("sample-wrong-binary"));
}

}  // namespace
}  // namespace profvet
