// profvet order, and the order of traces that it depends on.

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/toolchain/stand_in/fixture.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using CallList = std::vector<std::string>;

// Each run uses some of a program's features, nearly in order, and skips a few of their functions.
std::vector<CallList> RunsOfFeatures(unsigned seed, size_t runs, unsigned features) {
  std::mt19937 random(seed);
  std::vector<CallList> traces(runs, {"main"});
  for (CallList& trace : traces) {
    for (unsigned feature = 0; feature < features; ++feature) {
      if (random() % 10 > feature * 7 % 10) continue;
      for (unsigned i = 0; i < 3 + feature * 13 % 29; ++i) {
        if (random() % 20 == 0) continue;
        trace.insert(trace.end() - random() % std::min<size_t>(trace.size(), 4),
                     absl::StrCat("f", feature, "_", i));
      }
    }
  }
  return traces;
}

std::string ProfileOfTraces(const std::vector<CallList>& traces) {
  std::string text =
      absl::StrCat(":ir\n:temporal_prof_traces\n", traces.size(), "\n", traces.size(), "\n");
  std::set<std::string> functions;
  for (const CallList& trace : traces) {
    absl::StrAppend(&text, "1\n", absl::StrJoin(trace, ","), "\n");
    functions.insert(trace.begin(), trace.end());
  }
  for (const std::string& function : functions) absl::StrAppend(&text, function, "\n1\n1\n1\n");
  return text;
}

struct OrderOutput {
  explicit OrderOutput(const std::string& text) {
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      if (line[0] != '#') functions.emplace_back(line);
    }
    if (const size_t at = text.find("curve: "); at != std::string::npos) {
      printed_area = std::stod(text.substr(at + 7));
    }
  }

  double AreaOf(const std::vector<CallList>& traces) const {
    std::map<std::string, size_t> pages;
    for (size_t i = 0; i < functions.size(); ++i) pages[functions[i]] = i / 32;
    double area = 0;
    for (const CallList& trace : traces) {
      std::set<size_t> touched;
      for (const std::string& function : trace) {
        if (!pages.contains(function)) continue;
        touched.insert(pages[function]);
        area += touched.size();
      }
    }
    return area;
  }

  CallList functions;
  double printed_area = 0;
};

TEST_F(StandIn, OrderIsNoWorseThanLlvmsOnHeldOutTraces) {
  for (const auto& [runs, features] : {std::pair(8, 40), std::pair(20, 25), std::pair(32, 60)}) {
    const std::vector<CallList> traces = RunsOfFeatures(runs, runs, features);
    const std::vector<CallList> held_out(traces.end() - runs / 4, traces.end());
    Write("traces", ProfileOfTraces(traces));
    const std::string order = absl::StrCat(" order traces --num-test-traces=", held_out.size());
    const OrderOutput ours(Must("profvet" + order));
    const OrderOutput theirs(Must("llvm-profdata-22" + order));
    EXPECT_EQ(std::multiset(ours.functions.begin(), ours.functions.end()),
              std::multiset(theirs.functions.begin(), theirs.functions.end()));
    EXPECT_EQ(ours.printed_area, ours.AreaOf(held_out));
    EXPECT_EQ(theirs.printed_area, theirs.AreaOf(held_out));
    EXPECT_LE(ours.printed_area, theirs.printed_area) << runs;
  }
}

TEST_F(StandIn, TheOrderOfOneTraceIsThatTrace) {
  const std::vector<CallList> traces = RunsOfFeatures(1, 1, 30);
  Write("traces", ProfileOfTraces(traces));
  EXPECT_EQ(OrderOutput(Must("profvet order traces")).functions, traces[0]);
}

TEST_F(StandIn, ALinkerFollowsTheOrder) {
  Record("timed", "clang-22 -fprofile-generate -mllvm -pgo-temporal-instrumentation");
  Must("profvet merge timed.raw -o all");
  for (const std::string arguments : {"all --num-test-traces=1", "timed.raw/60.profraw"}) {
    ExpectSameOutput("order " + arguments + " | grep -v '^# Warning' | sort");
  }
  EXPECT_EQ(Must(R"(PATH=$BUILD/libexec/profvet:$PATH llvm-profdata order all -o order
      clang-22 -ffunction-sections -fuse-ld=lld -Wl,--symbol-ordering-file=order -o app \
        "$SOURCE/tests/toolchain/stand_in/program.c"
      llvm-nm-22 -nj app | grep -xFf order)"),
            "main\nEven\nScale\nOdd\nRare\n");
  ExpectRefusal("profvet order all --num-test-traces=3", "must be smaller");
  ExpectRefusal("touch empty; profvet order empty", "empty");
}

TEST_F(StandIn, OrderSaysWhatItLeavesOut) {
  Write("traces", ProfileOfTraces({{"a", "b"}}));
  Must("profvet merge --function=b traces -o filtered");
  const Outcome ours = Run("profvet order filtered | grep -v '^#'");
  EXPECT_EQ(ours.out, "b\n");
  EXPECT_THAT(ours.err, HasSubstr("left out 1 call"));
  EXPECT_EQ(Must("llvm-profdata-22 order filtered | grep -v '^#'"), "\nb\n");
  Write("plain", "f\n1\n1\n1\n");
  ExpectSameOutput("order plain | grep -v '^# Warning'");
  EXPECT_THAT(Run("profvet order plain").err, HasSubstr("no traces"));
}

TEST_F(StandIn, OrderLeavesOutANameWithALineBreak) {
  Write("a.c", "void g(void) {} static void f(void) { g(); } int main(void) { f(); }");
  const Outcome ours = Run(R"sh(cp a.c $'x\ny.c'
      clang-22 -fprofile-generate -mllvm -pgo-temporal-instrumentation $'x\ny.c' -o a
      LLVM_PROFILE_FILE=raw ./a; profvet order raw | grep -v '^#')sh");
  EXPECT_EQ(ours.out, "main\ng\n");
  EXPECT_THAT(ours.err, HasSubstr("left out 1 function with a line break in the name"));
}

TEST_F(StandIn, ConvertingOneFileKeepsTheOrderOfItsTraces) {
  std::vector<CallList> traces = RunsOfFeatures(1, 12, 5);
  traces.push_back(traces[3]);
  Write("traces", ProfileOfTraces(traces));
  Write("plain", ":ir\nf\n1\n1\n1\n");
  for (const std::string options : {"", "plain", "--temporal-profile-trace-reservoir-size=13",
                                    "--temporal-profile-max-trace-length=9"}) {
    ExpectSameMerge("traces " + options);
    ExpectSameOutput("merge --text ours");
  }
  Write("more", ProfileOfTraces({{"main"}}));
  EXPECT_EQ(Must("profvet merge --text traces more"), Must("profvet merge --text more traces"));
  EXPECT_NE(Content("-j 1 traces more"), Content("-j 1 more traces"));
  EXPECT_THAT(Must("profvet merge --text traces --temporal-profile-trace-reservoir-size=12"),
              HasSubstr("Traces:\n12\n"));
}

}  // namespace
}  // namespace profvet
