// Real runs, recorded by tests/recorder: its counts, and the pre-inliner's sizes on such a profile.

#include <gmock/gmock.h>

#include "tests/toolchain/sample/llvm_tools.h"

namespace profvet {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr char kRecordedProgram[] = R"(#include <setjmp.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
#define TEN(x) x x x x x x x x x x
volatile int sink;
jmp_buf escape;
static inline int clip(int x, int most) { return most == 0 ? x : x > most ? sink : x * sink; }
APART int small(int x) { sink = x; return clip(x, 0); }
APART int large(int x) { TEN(TEN(sink = x;)) return clip(x, 9) + small(x) + 1; }
APART int medium(int x) { TEN(sink = x;) return x % 4 == 0 ? large(x) + 1 : clip(small(x), 3); }
APART int compare(const void* a, const void* b) { return small(*(int*)a) - *(int*)b; }
APART void leave(void) { longjmp(escape, 1); }
int main(void) {
  int pair[2] = {2, 1};
  for (int i = 0; i < 7; ++i) qsort(pair, 2, sizeof(int), compare);
  if (setjmp(escape) == 0) leave();
  for (int i = 0; i < 400; ++i) sink = medium(i) + small(i);
  return 3;
}
)";

class Recording : public SampleAgainstLlvm {
 protected:
  void Record(const std::string& flags) const {
    Write("a.c", kRecordedProgram);
    Must("clang-22 -O2 -g -fno-builtin a.c -o a " + flags);
    ASSERT_EQ(Workspace::Run(
                  "$BUILD/tests/bin/record_branches --branches branches --hybrid hybrid -- ./a")
                  .status,
              3);
  }

  std::string Profgen(const std::string& words) const {
    return Must("llvm-profgen-22 --binary=a --format=text -o - --gen-cs-nested-profile=0 " + words);
  }

  static constexpr char kBareContexts[] =
      "--perfscript=hybrid --csspgo-preinliner=0 --csprof-merge-cold-context=0";
};

TEST_F(Recording, ProbeCountsAreTheTrueCounts) {
  for (const std::string flags : {"-pie -fPIE", "-no-pie -fuse-ld=lld"}) {
    Record("-fpseudo-probe-for-profiling " + flags);
    const std::string profile = "\n" + Profgen("--perfscript=branches");
    for (const char* entered : {"main:[0-9]+:1\n", "medium:[0-9]+:400\n", "large:[0-9]+:100\n",
                                "small:[0-9]+:807\n", "compare:[0-9]+:7\n", "leave:[0-9]+:1\n"}) {
      EXPECT_THAT(profile, ContainsRegex(std::string("\n") + entered)) << flags;
    }
    // The stack is whole again after the callbacks and the longjmp.
    EXPECT_THAT(Profgen(kBareContexts), ContainsRegex("\n.main:[0-9]+ @ medium:[0-9]+ @ large.:"));
  }
}

TEST_F(Recording, RefusesACommandThatForks) {
  Must("echo 'int fork(); int main() { return fork(); }' | clang-22 -x c - -o forks");
  const Outcome outcome = Workspace::Run("$BUILD/tests/bin/record_branches -- ./forks");
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, HasSubstr("started a thread or program"));
}

TEST_F(Recording, ThePreInlinerMeasuresCodeAsLlvmProfgenDoes) {
  for (const std::string flags : {"-fpseudo-probe-for-profiling", "-fdebug-info-for-profiling"}) {
    SCOPED_TRACE(flags);
    Record(flags);
    Write("bare", Profgen(kBareContexts));
    Ours("merge --sample --use-md5 bare -o md5");
    const std::string limits =
        " --sample-profile-hot-inline-threshold=1 --profile-summary-cold-count=1 ";
    const std::string expected = Profgen("--llvm-sample-profile=bare" + limits);
    const std::string ours = "contexts --preinline --text --binary a" + limits;
    EXPECT_EQ(Ours(ours + "bare"), expected);
    EXPECT_EQ(Ours(ours + "md5"), expected);
    EXPECT_NE(Ours(ours + "--use-context-cost-for-preinliner=0 bare"), expected);
  }
}

TEST_F(Recording, ThePreInlinerSaysWhenThereIsNoCodeToMeasure) {
  Write("text", "[main]:9:1\n 1: 9\n");
  Must("echo 'int main() {}' | clang-22 -x c - -o bare");
  const Outcome outcome = Workspace::Run("profvet contexts --preinline --text --binary bare text");
  EXPECT_EQ(outcome.out, Ours("contexts --preinline --text text"));
  EXPECT_THAT(outcome.err, HasSubstr("sizes are numbers of sampled lines instead"));
}

}  // namespace
}  // namespace profvet
