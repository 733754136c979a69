// Generated profiles, through llvm-profdata and llvm-profgen.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "fuzz/sample/generator.h"
#include "tests/support/llvm_releases.h"
#include "tests/toolchain/sample/llvm_tools.h"
#include "tests/unit/sample/profiles.h"

namespace profvet {
namespace {

using fuzz::SampleShape;

std::string Generated(uint64_t seed, SampleShape shape) {
  fuzz::Random random(seed);
  sample::Profile profile;
  while (profile.records.size() < (shape.contexts ? shape.most_records / 3 : 4)) {
    profile = fuzz::GenerateSampleProfile(random, shape);
  }
  return sample::TextOf(profile);
}

// LLVM lists ties in the order of a hash table.
std::vector<std::string> SortedLines(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  std::ranges::sort(lines);
  return lines;
}

TEST_F(SampleAgainstLlvm, NamedFilesAreLlvmsByteForByte) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    Write("a", Generated(seed, {.vtables = true}));
    Write("b", Generated(seed + 100, {}));
    Write("symbols", "z\ny\n");
    ExpectSame("merge --sample --text --weighted-input=3,b");
    for (const char* options :
         {"--binary", "--gen-partial-profile --prof-sym-list=symbols",
          "--split-layout --profile-isfs", "--extbinary-write-vtable-type-prof"}) {
      ExpectSame(absl::StrCat("merge --sample -o - a --weighted-input=3,b ", options));
    }
  }
}

TEST_F(SampleAgainstLlvm, EveryReleaseReadsOursAndIsRead) {
  for (const bool contexts : {false, true}) {
    Write("in", Generated(7, {.contexts = contexts, .probes = contexts, .most_records = 30}));
    for (const int number : LlvmReleases()) {
      const std::string release = std::to_string(number);
      const std::string merge = "llvm-profdata-" + release + " merge --sample ";
      Must(merge + "--extbinary --compress-all-sections in -o theirs; profvet diff in theirs");
      EXPECT_EQ(Ours("check --json theirs | jq -c .findings"), "[]\n") << release;
      // LLVM 13 reads no later extbinary.
      Ours(release == "13" ? "merge --sample --text in -o ours" : "merge --sample in -o ours");
      Must(merge + "--text ours | profvet diff in -");
    }
  }
}

TEST_F(SampleAgainstLlvm, ShowAndOverlapPrintTheSame) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const SampleShape shape{
        .contexts = seed % 2 == 0, .probes = seed % 3 == 0, .vtables = true, .most_records = 20};
    Write("a", Generated(seed, shape));
    Write("b", Generated(seed + 100, shape));
    Llvm("merge --sample --use-md5 --compress-all-sections a -o md5");
    for (const char* words :
         {"a", "--json a", "--detailed-summary md5", "--show-sec-info-only md5"}) {
      ExpectSame(absl::StrCat("show --sample ", words));
    }
    for (const char* words :
         {"show --sample --hot-func-list a", "overlap --sample --similarity-cutoff=600000 a b",
          "overlap --sample --function=f1 --value-cutoff=200 --profile-summary-hot-count=30 b a"}) {
      EXPECT_EQ(SortedLines(Ours(words)), SortedLines(Llvm(words))) << words << ", seed " << seed;
    }
  }
}

TEST_F(SampleAgainstLlvm, ReshapingAndFilteringAgree) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    Write("cs", Generated(seed, {.contexts = true, .probes = seed % 2 == 0, .most_records = 60}));
    Write("marked", Generated(seed, {.contexts = true, .attributes = true, .most_records = 60}));
    Write("nested", Generated(seed, {}));
    Write("map", "f0_0 x\n" + Must("head -n 1 nested | cut -d : -f 1 | tr '\\n' ' '") + "y\n");
    for (const char* words : {
             "marked --convert-sample-profile-layout=nest",
             "marked --convert-sample-profile-layout=nest --generate-merged-base-profiles",
             "cs --convert-sample-profile-layout=flat",
             "nested --convert-sample-profile-layout=flat",
             "cs --sample-merge-cold-context --profile-summary-cutoff-cold=900000",
             "cs --sample-trim-cold-context --profile-summary-cold-count=300",
             ("cs --sample-merge-cold-context --sample-trim-cold-context "
              "--sample-frame-depth-for-cold-context=2 --profile-summary-cold-count=9000"),
             "cs --function='f[1-5].* @' --no-function=f3",
             "cs --output-size-limit=2000",
             "nested -r map",
         }) {
      ExpectSame(absl::StrCat("merge --sample --text ", words));
    }
  }
}

TEST_F(SampleAgainstLlvm, NestingKeepsTheFirstAttributesOfAnInlineeThatIsSummed) {
  Write("in",
        "[a:1 @ f]:10:1\n 1: 10\n[a:1 @ f:2 @ g]:5:1\n 1: 5\n !Attributes: 1\n"
        "[b:1 @ f]:20:1\n 1: 20\n[b:1 @ f:2 @ g]:7:1\n 1: 7\n !Attributes: 2\n");
  ExpectSame("merge --sample --text in --convert-sample-profile-layout=nest");
}

TEST_F(SampleAgainstLlvm, PromotionAndPreInliningAgreeWithProfgen) {
  const std::string profgen = ProfgenCommand() + "--llvm-sample-profile=in ";
  const auto expect_same = [&](const std::string& theirs, const std::string& ours) {
    const std::string expected = Must(profgen + theirs);
    EXPECT_EQ(Ours("contexts --text in " + ours), expected) << ours;
    EXPECT_EQ(Ours("contexts --text --names-from in md5 " + ours), expected) << ours;
  };
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Write("in",
          Generated(seed, {.contexts = true, .attributes = seed % 3 != 0, .most_records = 120}));
    Ours("merge --sample --use-md5 in -o md5");
    expect_same("--csspgo-replay-preinline", "--replay");
    if (seed % 3 == 0) expect_same("--csspgo-replay-preinline", "--base");
    for (const char* options :
         {"", "--profile-summary-cold-count=0", "--profile-summary-cold-count=30",
          "--sample-profile-hot-inline-threshold=2"}) {
      expect_same(options, absl::StrCat("--preinline ", options));
    }
  }
}

}  // namespace
}  // namespace profvet
