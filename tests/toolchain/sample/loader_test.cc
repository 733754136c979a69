// `contexts --imports` and `--promotions`, held against the sample profile loader in opt-22.

#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/md5.h"
#include "fuzz/harness/random.h"
#include "tests/toolchain/sample/llvm_tools.h"

namespace profvet {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using GuidSet = std::set<uint64_t>;
using PromotionSet = std::multiset<std::string>;

constexpr char kFixedThresholds[] = " -profile-summary-hot-count=100 -profile-summary-cold-count=1";

// A program in which each function's lines 1 to 3 are calls, and a profile of it. The module
// defines f0, f1 and so on; e0, e1 and so on are in other modules. A function calls only those with
// higher numbers, since the order in which LLVM visits a cycle depends on names. Each
// indirect call has several targets, and each call its own block, as profvet assumes without IR.
class GeneratedModule {
 public:
  explicit GeneratedModule(uint64_t seed) : random_(seed) {
    for (int i = 0; i < kFunctions; ++i) {
      names_.push_back(absl::StrCat(i == 0 || random_.OneIn(2) ? "f" : "e", i));
      for (int site = 0; site < kSites; ++site) {
        callees_[i][site] = i + 3 >= kFunctions ? kNoCall
                            : random_.OneIn(3)  ? kIndirect
                                                : random_.Between(i + 1, kFunctions - 1);
      }
    }
    for (int i = 0; i < kFunctions; ++i) {
      if (i < 3 || random_.OneIn(3)) AddContext("", i, 0);
    }
  }

  const std::string& profile() const { return profile_; }

  std::string Source() const {
    std::string source = "extern void (*pointer)(void); extern int flag;\n";
    for (const std::string& name : names_) absl::StrAppend(&source, "void ", name, "(void);\n");
    for (int i = 0; i < kFunctions; ++i) {
      if (names_[i][0] != 'f') continue;
      absl::StrAppend(&source, "__attribute__((always_inline)) void ", names_[i], "(void) {");
      for (const int callee : callees_[i]) {
        if (callee == kNoCall) continue;
        // The test is on the line before the call, or the call would get a discriminator.
        absl::StrAppend(&source, " if (flag)\n", callee == kIndirect ? "pointer" : names_[callee],
                        "();");
      }
      source += "}\n";
    }
    return source;
  }

 private:
  static constexpr int kFunctions = 24;
  static constexpr int kSites = 3;
  static constexpr int kIndirect = -1;
  static constexpr int kNoCall = -2;

  uint64_t Count() {
    return random_.Pick<uint64_t>({1, 30, 50, 99, 100, 101, 240, 250, 260, 500, 500, 1000});
  }

  void AddContext(const std::string& callers, int function, int depth) {
    const uint64_t head = Count();
    std::string body = absl::StrCat(" 0: ", head, "\n");
    for (int site = 0; site < kSites; ++site) {
      const int direct = callees_[function][site];
      if (direct == kNoCall || depth == 3 || random_.OneIn(3)) continue;
      std::set<int> callees;
      if (direct != kIndirect) callees.insert(direct);
      while (direct == kIndirect && (callees.size() < 2 || !random_.OneIn(3))) {
        callees.insert(random_.Between(function + 1, kFunctions - 1));
      }
      absl::StrAppend(&body, " ", site + 1, ": ", Count());
      for (const int callee : callees) {
        absl::StrAppend(&body, " ", names_[callee], ":", Count());
        if (random_.OneIn(6)) continue;
        AddContext(absl::StrCat(callers, names_[function], ":", site + 1, " @ "), callee,
                   depth + 1);
      }
      body += "\n";
    }
    if (depth > 0 && random_.OneIn(12)) return;  // This leaves a gap in the trie.
    absl::StrAppend(&profile_, "[", callers, names_[function], "]:", head + Count() - 1, ":", head,
                    "\n", body);
  }

  fuzz::Random random_;
  std::vector<std::string> names_;
  int callees_[kFunctions][kSites] = {};
  std::string profile_;
};

class LoaderDecisions : public SampleAgainstLlvm {
 protected:
  // Every function is in both files, since neither is optimised.
  void Compile(const std::string& source, const std::string& flags = "") const {
    Write("a.c", source);
    Write("none.txt", "none:1:1\n 1: 1\n");
    Must(
        "clang-22 -O2 -g -Xclang -disable-llvm-passes -fprofile-sample-use=none.txt -S "
        "-emit-llvm " +
        flags + " a.c -o a.ll; clang-22 -c " + flags + " a.c");
  }

  GuidSet TheirImports(const std::string& profile, const std::string& flags) const {
    std::istringstream numbers(Must(
        "opt-22 -S a.ll '-passes=thinlto-pre-link<O2>' -pgo-kind=pgo-sample-use-pipeline "
        "-profile-file=" +
        profile + " " + flags +
        R"( | sed -nE 's/.*"function_entry_count", i64 -?[0-9]+//p' | sed 's/, i64//g; s/}//')"));
    GuidSet imports;
    for (int64_t guid = 0; numbers >> guid;) imports.insert(guid);
    return imports;
  }

  PromotionSet TheirPromotions(const std::string& profile, const std::string& flags) const {
    return absl::StrSplit(
        Must(
            "opt-22 -disable-output a.ll -passes=sample-profile -pass-remarks=pgo-icall-prom "
            "-sample-profile-file=" +
            profile + " " + flags +
            R"( 2>&1 | sed -nE 's/.*Promote indirect call to (.*) with count ([0-9]+) .*/\1 \2/p')"),
        '\n', absl::SkipEmpty());
  }

  nlohmann::json Report(const std::string& words) const {
    return nlohmann::json::parse(Ours("contexts --json --module a.o " + words));
  }

  // The list for a loader that inlines, or for one that does not.
  static GuidSet ImportsIn(const nlohmann::json& report, bool inlining = false) {
    GuidSet imports;
    for (const char* list : {"imports", "possible_imports"}) {
      for (const auto& entry : report[list]) {
        const bool flipped = inlining && entry["depends_on_inlining"].get<bool>();
        if ((list == std::string("imports")) == flipped) continue;
        imports.insert(std::stoull(entry["guid"].get<std::string>(), nullptr, 16));
      }
    }
    return imports;
  }

  static PromotionSet PromotionsIn(const nlohmann::json& report) {
    PromotionSet promotions;
    for (const auto& entry : report["promotions"]) {
      promotions.insert(
          absl::StrCat(entry["function"].get<std::string>(), " ", entry["count"].get<uint64_t>()));
    }
    return promotions;
  }

  // Writes `text` as "named" and "md5", after the options of `merge` in `shape`.
  void WriteForms(const std::string& text, const std::string& shape = "") const {
    Write("text", text);
    Ours("merge --sample text -o named " + shape);
    Ours("merge --sample named --use-md5 -o md5");
  }

  // Gives the names that both tools import, for the named and the MD5 profile alike.
  std::vector<std::string> AgreedImports(const std::string& text) const {
    WriteForms(text);
    const std::string flags = kFixedThresholds + std::string(" -disable-sample-loader-inlining");
    const auto report = Report("--imports -profile-summary-hot-count=100 named");
    EXPECT_EQ(ImportsIn(report), TheirImports("named", flags));
    EXPECT_EQ(ImportsIn(report), TheirImports("md5", flags));
    EXPECT_EQ(ImportsIn(report), ImportsIn(Report("--imports -profile-summary-hot-count=100 md5")));
    std::vector<std::string> names;
    for (const auto& entry : report["imports"]) names.push_back(entry["function"]);
    std::ranges::sort(names);
    return names;
  }

  PromotionSet AgreedPromotions(const std::string& text, const std::string& flags = "") const {
    WriteForms(text);
    const std::string ours = "--promotions --binary a.o -profile-summary-hot-count=100 " + flags;
    PromotionSet promotions = PromotionsIn(Report(ours + " named"));
    EXPECT_EQ(promotions, TheirPromotions("named", flags + kFixedThresholds));
    EXPECT_EQ(promotions, TheirPromotions("md5", flags + kFixedThresholds));
    EXPECT_EQ(promotions, PromotionsIn(Report(ours + " md5")));
    return promotions;
  }
};

constexpr char kSmallModule[] = R"(void far(void); extern void (*pointer)(void); volatile int sink;
void ta(void) { sink = 1; } void tb(void) { sink = 2; } void tc(void) { sink = 3; }
void td(void) { sink = 4; }
void top(void) {
  far();
  pointer();
})";

std::string Entered(const std::string& context, int head, const std::string& rest = "") {
  return absl::StrCat("[", context, "]:1000:", head, "\n 0: ", head, "\n", rest);
}

TEST_F(LoaderDecisions, ImportsAtTheBoundaries) {
  Compile(kSmallModule);
  const std::string top = Entered("top", 10, " 1: 900 own:900\n");
  const std::string child = Entered("top:1 @ far:1 @ child", 500);
  EXPECT_THAT(AgreedImports(top + Entered("top:1 @ far", 100, " 2: 9 at:100 above:101\n") + child),
              ElementsAre("above", "child", "far"));
  EXPECT_THAT(AgreedImports(top + Entered("top:1 @ far", 99) + child), IsEmpty());
  EXPECT_THAT(AgreedImports(top + child), IsEmpty());
  EXPECT_THAT(AgreedImports(top + Entered("top:1 @ far", 1, " !Attributes: 2\n") + child),
              ElementsAre("child", "far"));
  // The walk goes on through a function of the module.
  EXPECT_THAT(AgreedImports(top + Entered("top:2 @ ta", 200, " 1: 9 beyond:200\n") +
                            Entered("top:2 @ other", 99)),
              ElementsAre("beyond"));

  const std::string nested = "top:900:10\n 0: 10\n 1: far:";
  EXPECT_THAT(AgreedImports(nested + "101\n  1: 1 at:100 above:101\n  2: child:100\n   1: 100\n"),
              ElementsAre("above", "far"));
  EXPECT_THAT(AgreedImports(nested + "100\n  1: 100\n"), IsEmpty());
  EXPECT_THAT(AgreedImports(nested + "1\n  1: 1 once:1\n  !Attributes: 2\n"),
              ElementsAre("far", "once"));
}

TEST_F(LoaderDecisions, PromotionsAtTheBoundaries) {
  Compile(kSmallModule);
  const auto targets = [](const std::map<std::string, int>& counts) {
    std::string text = Entered("top", 10, " 2: 1000\n");
    for (const auto& [name, count] : counts) text += Entered("top:2 @ " + name, count);
    return text;
  };
  const std::string uneven = targets({{"ta", 510}, {"tb", 250}, {"tc", 240}});
  EXPECT_THAT(AgreedPromotions(uneven), ElementsAre("ta 510", "tb 250"));
  EXPECT_THAT(AgreedPromotions(uneven, "-sample-profile-icp-relative-hotness=24"),
              ElementsAre("ta 510", "tb 250", "tc 240"));
  EXPECT_THAT(AgreedPromotions(targets({{"ta", 100}, {"tb", 99}})), ElementsAre("ta 100"));
  // A target in another module does not use up the first place, which needs no share.
  EXPECT_THAT(AgreedPromotions(targets({{"other", 5000}, {"ta", 110}, {"tb", 105}})),
              ElementsAre("ta 110"));
  EXPECT_THAT(AgreedPromotions(targets({{"top", 500}, {"ta", 400}})), ElementsAre("ta 400"));
  EXPECT_EQ(AgreedPromotions(targets({{"ta", 250}, {"tb", 250}, {"tc", 250}, {"td", 250}})).size(),
            3);

  Write("text", uneven);
  EXPECT_THAT(
      Ours("contexts --promotions --profile-summary-hot-count=100 text"),
      HasSubstr("         510  51.00%  top:2 -> ta\n         250  25.00%  top:2 -> tb\n\n"));
}

TEST_F(LoaderDecisions, ACallWithOneCalleeIsLeftOpenUnlessProbesTellItsKind) {
  Compile(kSmallModule);
  Write("lines", Entered("top", 10) + Entered("top:2 @ ta", 500, " 1: 9 beyond:500\n"));
  const std::string hot = " --profile-summary-hot-count=100 ";
  const auto promotions = Report("--promotions" + hot + "lines");
  EXPECT_THAT(promotions["promotions"], IsEmpty());
  EXPECT_EQ(promotions["possible_promotions"].at(0)["context"], "top:2 @ ta");
  EXPECT_THAT(Ours("contexts --imports --module a.o" + hot + "lines"),
              HasSubstr("beyond  from top:2 @ ta:1  (if a call with one callee is indirect)"));

  // Probe 2 is the direct call, and probe 3 the indirect one.
  Must("clang-22 -O1 -g -fpseudo-probe-for-profiling -ffunction-sections -c a.c");
  const std::string checksum =
      Must(R"(clang-22 -O1 -g -fpseudo-probe-for-profiling -S -emit-llvm a.c -o - |
      sed -nE 's/.*, i64 ([0-9]+), !"top".*/ !CFGChecksum: \1/p')");
  Write("probes", Entered("top", 10, checksum) + Entered("top:2 @ tb", 500, checksum) +
                      Entered("top:3 @ ta", 400, checksum));
  const auto known = Report("--promotions" + hot + "probes");
  EXPECT_THAT(PromotionsIn(known), ElementsAre("ta 400"));
  EXPECT_THAT(known["possible_promotions"], IsEmpty());
}

TEST_F(LoaderDecisions, AnotherContextCanShowThatACallIsIndirect) {
  Write("text", Entered("main", 10) + Entered("main:1 @ top", 500) + Entered("main:2 @ top", 400) +
                    Entered("main:1 @ top:2 @ ta", 500) + Entered("main:2 @ top:2 @ tb", 400));
  EXPECT_THAT(Ours("contexts --promotions --profile-summary-hot-count=100 text"),
              testing::StartsWith("2 promotions;"));
}

TEST_F(LoaderDecisions, SaysWhenTheModuleIsMissingOrNotInTheProfile) {
  Write("text", Entered("top", 10));
  EXPECT_THAT(Workspace::Run("profvet contexts --imports text").err,
              HasSubstr("give --module OBJECT or --only"));
  EXPECT_THAT(Workspace::Run("profvet contexts --imports --only other text").err,
              HasSubstr("the profile has no function of the module"));
}

struct ProfileShape {
  const char* name;
  bool nested;
  bool pre_inlined;
};

class GeneratedDecisions : public LoaderDecisions,
                           public testing::WithParamInterface<ProfileShape> {
 protected:
  void Generate(uint64_t seed) const {
    const GeneratedModule generated(seed);
    Compile(generated.Source());
    Write("text", generated.profile());
    if (GetParam().pre_inlined) {
      Ours(
          "contexts --preinline --profile-summary-cold-count=40 --text text -o chosen; mv chosen "
          "text");
    }
    WriteForms(Read("text"), GetParam().nested ? "--convert-sample-profile-layout=nest" : "");
  }
};

TEST_P(GeneratedDecisions, EqualThoseOfOpt) {
  size_t imports = 0;
  size_t promotions = 0;
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE(seed);
    Generate(seed);
    // Some runs take the threshold from the profile's summary.
    const std::string threshold = seed % 3 == 0 ? " " : " -profile-summary-hot-count=100 ";
    const std::string form = seed % 2 == 0 ? "md5" : "named";
    const auto report = Report("--imports --use-md5" + threshold + "named");
    EXPECT_EQ(report, Report("--imports --use-md5" + threshold + "md5"));
    EXPECT_EQ(ImportsIn(report), TheirImports(form, threshold + "-disable-sample-loader-inlining"));
    const std::string unlimited = threshold + "-sample-profile-inline-limit-min=10000";
    EXPECT_EQ(ImportsIn(report, /*inlining=*/true), TheirImports(form, unlimited));
    const PromotionSet ours = PromotionsIn(Report("--promotions --binary a.o" + threshold + form));
    EXPECT_EQ(ours, TheirPromotions(form, unlimited));
    imports += report["imports"].size();
    promotions += ours.size();
  }
  EXPECT_GT(imports, 10);
  EXPECT_GT(promotions, 5);
}

INSTANTIATE_TEST_SUITE_P(Shapes, GeneratedDecisions,
                         testing::Values(ProfileShape{"Contexts", false, false},
                                         ProfileShape{"Nested", true, false},
                                         ProfileShape{"PreInlinedContexts", false, true},
                                         ProfileShape{"PreInlinedNested", true, true}),
                         [](const auto& shape) { return shape.param.name; });

}  // namespace
}  // namespace profvet
