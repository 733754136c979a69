// --remapping-file and --supplement-instr-with-sample.

#include <random>

#include "absl/strings/str_cat.h"
#include "tests/toolchain/stand_in/fixture.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST_F(StandIn, RemappingRenamesAndSums) {
  Write("counts", ":ir\na\n1\n2\n5\n7\n\nb\n1\n2\n1\n1\n\nb\n2\n1\n9\n\nc\n1\n2\n30\n0\n");
  Write("names", "# Names are replaced once.\na c\nb a\nc c\na ignored\nabsent b\n");
  ExpectSameOutput("merge --text --remapping-file=names counts --weighted-input=3,counts");
  ExpectSameOutput("merge --text -r names --function=a counts");
  Record("cov", "clang-22 -fprofile-instr-generate");
  Write("names", "Even Renamed\nprogram.c:Rare Often\n");
  ExpectSameMerge("-r names cov.raw");
  EXPECT_THAT(Content("ours"), HasSubstr("Often"));

  Write("names", "\xef\xbb\xbf\r\na\tb \r\n");
  Write("sizes", "a\n1\n2\n5\n7\n\nb\n1\n1\n3\n");
  const Outcome clash = Run("profvet merge --text -r names sizes | grep -v '^#'");
  EXPECT_EQ(clash.out, "b\n1\n2\n5\n7\n\n");
  EXPECT_THAT(clash.err, HasSubstr("[counter-mismatch]"));
  ExpectRefusal("echo a b c | profvet merge -r - counts -o out", "expected OLD_NAME NEW_NAME");
}

TEST_F(StandIn, RemappingReachesCallTargetsAndTraces) {
  Write("counts",
        ":ir\n:temporal_prof_traces\n1\n1\n1\nmain,a,\n\n"
        "main\n1\n1\n9\n1\n0\n1\n3\nc:4\na:3\nb:2\n\na\n1\n1\n3\n\nb\n1\n1\n2\n\nc\n1\n1\n4\n");
  Write("names", "a new\nb new\n");
  const std::string ours = Must("profvet merge --text -r names counts");
  EXPECT_THAT(ours, HasSubstr("main,new,\n"));
  EXPECT_THAT(ours, HasSubstr("2\nnew:5\nc:4\n"));
  const std::string theirs = Must("llvm-profdata-22 merge --text -r names counts");
  EXPECT_THAT(theirs, HasSubstr("main,,\n"));
  EXPECT_THAT(theirs, HasSubstr("** External Symbol **:3"));
}

// Global and static functions of all sizes and heats, some with two records or two files.
struct SupplementCase {
  SupplementCase(unsigned seed, bool counts_unique, bool samples_unique) : random(seed) {
    // This is the suffix of the file a.c.
    const std::string suffix = ".__uniq.189702194130118823156495581805298510048";
    std::vector<std::string> symbols = {"absent"};
    for (int i = 0; i < 120; ++i) {
      const std::string name = absl::StrCat("f", i);
      const bool is_static = i % 3 == 0;
      symbols.push_back(is_static && samples_unique ? name + suffix : name);
      AddRecord(is_static ? "a.c;" + name + (counts_unique ? suffix : "") : name, 1);
      if (i % 15 == 0) AddRecord("b.CPP;" + name, 1);
      if (i % 30 == 1) AddRecord(name, 2);
    }
    for (const std::string& symbol : symbols) {
      if (random() % 3 == 0) continue;
      absl::StrAppend(&samples, symbol, ":9:", Count(), "\n 2: ", Count(), "\n 3: ", Count(), "\n");
      for (std::string indent = " "; random() % 2 == 0; indent += " ") {
        absl::StrAppend(&samples, indent, random() % 4 + 1, ": ");
        absl::StrAppend(&samples, symbols[random() % symbols.size()], ":9\n");
        absl::StrAppend(&samples, indent, " 2: ", Count(), "\n");
      }
    }
  }

  uint64_t Count() {
    const uint64_t bits = random() % 24;
    return random() % (1 << bits);
  }

  void AddRecord(const std::string& name, int hash) {
    const uint64_t size = 6 + random() % 10;
    const uint64_t zeros = random() % 11;
    const uint64_t most = random() % 8 == 0 ? 10000000 : 1 + random() % 60;
    absl::StrAppend(&counts, name, "\n", hash, "\n", size, "\n");
    for (uint64_t i = 0; i < size; ++i) {
      absl::StrAppend(&counts, random() % 10 < zeros ? 0 : random() % most, "\n");
    }
    absl::StrAppend(&counts, "1\n1\n1\n1\n8:", 1 + random() % most, "\n\n");
  }

  std::mt19937 random;
  std::string counts = ":ir\n";
  std::string samples;
};

TEST_F(StandIn, SupplementRaisesWhatLlvmRaises) {
  unsigned seed = 0;
  for (const char* options :
       {"", "--suppl-min-size-threshold=0 --zero-counter-threshold=0.5 --sparse",
        "--instr-prof-cold-threshold=30", "--zero-counter-threshold=1 --text"}) {
    for (const bool counts_unique : {false, true}) {
      const SupplementCase made(seed, counts_unique, seed / 2 % 2 == 0);
      ++seed;
      Write("counts", made.counts);
      Write("samples", made.samples);
      ExpectSameMerge(std::string("--supplement-instr-with-sample=samples counts ") + options);
      EXPECT_NE(Content("ours"), Content(std::string("counts ") + options)) << options;
    }
  }
  ExpectRefusal("profvet merge --supplement-instr-with-sample=counts counts -o out", "counts");
  ExpectRefusal(
      "profvet merge --supplement-instr-with-sample=samples --zero-counter-threshold=0,7 counts",
      "a ratio such as 0.7");
}

TEST_F(StandIn, SupplementGoesFurtherThanLlvm) {
  Write("counts", ":ir\n:temporal_prof_traces\n1\n1\n1\nhot,\n\nhot\n1\n1\n900\n\nf\n1\n1\n0\n");
  Write("samples", "f:50:50\n 1: 50\n");
  Must("llvm-profdata-22 merge --sample --extbinary --use-md5 samples -o md5");
  const std::string merge = " merge --text --suppl-min-size-threshold=0 counts ";
  const std::string with = merge + "--supplement-instr-with-sample=";
  const auto marked = HasSubstr("18446744073709551615");
  EXPECT_THAT(Must("profvet" + with + "md5"), testing::AllOf(marked, HasSubstr("hot,")));
  EXPECT_THAT(Must("llvm-profdata-22" + with + "md5 -o out; cat out"),
              Not(testing::AnyOf(marked, HasSubstr("hot,"))));
  EXPECT_THAT(Must("profvet" + with + "samples counts --function=f"),
              testing::AllOf(marked, Not(HasSubstr("1800"))));
  ExpectRefusal("llvm-profdata-22" + with + "samples counts -o out", "expect one input");
  EXPECT_THAT(Must("llvm-profdata-22" + with + "samples --function=f -o out; cat out"),
              HasSubstr("900"));
}

TEST_F(StandIn, SupplementSaysWhatItCannotMatch) {
  Write("counts", ":ir\na.c;f\n1\n1\n0\n\nb.c;f\n1\n1\n0\n");
  const std::string merge =
      ":50:50\\n 1: 50\\n' | profvet merge --text --suppl-min-size-threshold=0 counts "
      "--supplement-instr-with-sample=-";
  EXPECT_THAT(Run("printf 'f" + merge).err, HasSubstr("f: several files"));
  EXPECT_THAT(Run("printf 'g" + merge).err, HasSubstr("no sampled function"));
  const Outcome remedied = Run("printf 'f.__uniq.189702194130118823156495581805298510048" + merge);
  EXPECT_THAT(remedied.err, Not(HasSubstr("not-supplemented")));
  EXPECT_THAT(remedied.out, HasSubstr("18446744073709551615"));
}

}  // namespace
}  // namespace profvet
