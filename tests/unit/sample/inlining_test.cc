// What the pre-inliner and the model of the loader decide, on both sides of each limit.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/profgen/built_program.h"
#include "sample/contexts/code_sizes.h"
#include "sample/contexts/loader.h"
#include "sample/contexts/preinliner.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

struct SizedCall {
  const char* path;  // Below main.
  uint64_t count;
  uint32_t size;
  uint32_t attributes = 0;
};

// The paths that stay inlined. Main has the one hot line, so with a cold count of 100, hotness
// rises from 0 to 1 in 1024 steps.
std::string PreInlined(uint32_t size_of_main, const std::vector<SizedCall>& calls,
                       const PreInlineOptions& options = {.cold_count = 100}) {
  Profile profile{.traits = {.contexts = true}};
  const auto add = [&](const std::string& context, uint32_t size, Samples samples) {
    for (uint32_t line = 0; line < size; ++line) samples.lines.push_back({{line}});
    profile.records.push_back({Must(ParseContext(context, profile.names)), std::move(samples)});
  };
  add("main", size_of_main, {});
  profile.records[0].samples.lines[0].count = 1124;
  for (const auto& [path, count, size, attributes] : calls) {
    add(absl::StrCat("main @ ", path), size, {.head = count, .attributes = attributes});
  }
  Conflicts conflicts;
  Settle(profile.records, conflicts);
  PreInline(profile, options, conflicts);
  EXPECT_EQ(profile.traits.pre_inlined, options.policy != PreInlineOptions::Policy::kNothing);
  std::set<std::string> kept;
  for (const auto& [context, samples] : profile.records) {
    EXPECT_EQ((samples.attributes & kShouldBeInlined) != 0, context.size() > 1);
    if (context.size() > 1) kept.insert(Spell(absl::MakeSpan(context).subspan(1), profile.names));
  }
  return absl::StrJoin(kept, ", ");
}

TEST(SamplePreInliner, TheBudgetIsTwelveTimesTheSizeBetween100And50000) {
  for (const auto& [size, budget] : {std::pair(1U, 100U), {10, 120}, {5000, 50000}}) {
    EXPECT_EQ(PreInlined(size, {{"a", 900, budget - size - 1}, {"b", 800, 1}}), "a, b");
    EXPECT_EQ(PreInlined(size, {{"a", 900, budget - size}, {"b", 800, 1}}), "a");
  }
}

TEST(SamplePreInliner, TakesWhatIsFreeThenTheHottestThenTheSmallest) {
  EXPECT_EQ(PreInlined(1, {{"a", 900, 100}, {"b", 101, 0}, {"c", 899, 1}}), "a, b");
  EXPECT_EQ(PreInlined(1, {{"0x1", 900, 100}, {"0x2", 900, 101}}), "0x1");
  EXPECT_EQ(PreInlined(1, {{"0x1", 900, 100}, {"0x2", 900, 100}}), "0x2");
  EXPECT_EQ(PreInlined(1, {{"a", 900, 1}, {"a @ b", 800, 100}, {"c", 700, 1}}), "a, a:0 @ b");
  EXPECT_EQ(PreInlined(1, {{"a", 100, 1}, {"a @ b", 800, 1}}), "b");  // Into the base of a.
}

TEST(SamplePreInliner, TheLargestSizeGrowsWithHotness) {
  const PreInlineOptions tight{.cold_count = 100, .hot_threshold = 1};
  const PreInlineOptions usual{.cold_count = 100};
  for (auto [call, options] : {std::pair(SizedCall{"a", 101, 0}, tight),
                               {{"a", 101, 99, kWasInlined}, tight},
                               {{"a", 612, 50}, tight},
                               {{"a", 1123, 99}, tight},
                               {{"a", 1124, 100}, tight},
                               {{"a", 9999, 100}, tight},
                               {{"a", 108, 1171}, usual}}) {
    EXPECT_EQ(PreInlined(1, {call}, options), "a") << call.count;
    ++call.size;
    EXPECT_EQ(PreInlined(1, {call}, options), "") << call.count;
  }
}

TEST(SamplePreInliner, OnlyAReplayInlinesAColdCall) {
  using enum PreInlineOptions::Policy;
  const std::vector<SizedCall> calls = {{"a", 1124, 0, kWasInlined}, {"b", 1125, 0}};
  EXPECT_EQ(PreInlined(1, calls, {}), "b");
  EXPECT_EQ(PreInlined(1, calls, {kReplay}), "a");
  EXPECT_EQ(PreInlined(1, calls, {kNothing}), "");
}

// Adds a record for the scope and for each that is inlined into it. Its total is its own bytes.
void AddScopes(const fuzz::MadeUpProgram::Scope& scope, const fuzz::BuiltProgram& built,
               Context path, Profile& profile) {
  path.push_back({GuidOf(built.names[scope.function])});
  uint64_t size = scope.end - scope.start;
  for (const auto& inlinee : scope.inlinees) size -= inlinee.end - inlinee.start;
  if (profile.traits.probes || size > 0) profile.records.push_back({path, {.total = size}});
  // Only the probes of inlined calls are known beforehand. Their lines are random.
  if (!profile.traits.probes) return;
  for (uint32_t probe = 9; const auto& inlinee : scope.inlinees) {
    path.back().site = {probe++};
    AddScopes(inlinee, built, path, profile);
  }
}

// Sets more bits in the discriminator of each inlined call, beside its probe's index. In the DWARF
// entry it follows the lines of the function and of the call.
std::string WithDiscriminatorBits(std::string elf, uint32_t bits) {
  for (uint32_t probe = 9; probe < 16; ++probe) {
    for (const uint8_t line : {10, 12, 14}) {
      const auto entry = [&](uint32_t more) {
        return fuzz::Packed(uint8_t{10}, line, probe << 3 | 7 | more);
      };
      absl::StrReplaceAll({{entry(0), entry(bits)}}, &elf);
    }
  }
  return elf;
}

TEST(SampleCodeSizes, AContextHasTheBytesOfItsLongestInlineStack) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    fuzz::Random random(seed);
    Profile profile{.traits = {.probes = seed % 2 == 0}};
    const fuzz::MadeUpProgram program(random, {.inlining = true});
    const fuzz::BuiltProgram built = BuildProgram(program, {profile.traits.probes}, random);
    // Bit 28 announces a base discriminator in bits 16 to 18. Bits 19 to 25 are a percentage.
    const fuzz::MemoryFile elf(
        WithDiscriminatorBits(built.elf, 127 << 19 | (seed % 4 == 0 ? 1 << 28 | 7 << 16 : 0)));
    EXPECT_TRUE(Must(CodeSizes::OfPrograms({elf.path()}, profile)).empty());
    for (const auto& function : program.functions()) {
      AddScopes(function, built, {}, profile);
      AddScopes(function, built, {{GuidOf("elsewhere"), {1}}}, profile);
    }
    const CodeSizes sizes = Must(CodeSizes::OfPrograms({elf.path()}, profile));
    EXPECT_FALSE(sizes.empty());
    const ContextTrie trie(profile.records);
    std::map<Guid, std::set<uint64_t>> known;
    for (const auto& [context, samples] : profile.records) {
      const ContextTrie::Node& node = *trie.Find(context);
      EXPECT_EQ(sizes.Of(node), samples.total) << seed << " " << Spell(context, {});
      EXPECT_EQ(CodeSizes().Of(node), 0U);
      known[node.function].insert(samples.total);
    }
    // Where no stack matches, the size is that of some copy of the function.
    for (const auto& [function, copies] : known) {
      const ContextTrie alone({Record{{{function}}}});
      EXPECT_THAT(copies, testing::Contains(sizes.Of(*alone.Nodes()[0]))) << seed;
    }
  }
}

TEST(SampleCallKinds, ComeOnlyFromProbesWithTheSameChecksum) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    fuzz::Random random(seed);
    const fuzz::MadeUpProgram program(random, {.inlining = true});
    const bool probes = seed > 0;
    const fuzz::BuiltProgram built = BuildProgram(program, {probes}, random);
    CallKinds kinds;
    Must(kinds.AddFile(fuzz::MemoryFile(built.elf).path()));
    for (const auto& [call, indirect] : built.indirect) {
      const auto [caller, probe] = call;
      const uint64_t checksum = 1 + (caller >> 20);
      const CallKind kind = indirect ? CallKind::kIndirect : CallKind::kDirect;
      EXPECT_EQ(kinds.At(caller, checksum, {probe}), probes ? kind : CallKind::kUnknown);
      EXPECT_EQ(kinds.At(caller, checksum + 1, {probe}), CallKind::kUnknown);
      EXPECT_EQ(kinds.At(caller, checksum, {1}), CallKind::kUnknown);  // A block's probe.
    }
  }
}

TEST(SampleLoader, ByDefaultPromotesThreeTargetsThatHaveAQuarterEach) {
  const auto promoted = [](const std::vector<int>& entries) {
    std::string text = "[m]:1:0\n";
    for (size_t i = 0; i < entries.size(); ++i) {
      absl::StrAppend(&text, "[m:1 @ f", i, "]:0:", entries[i], "\n");
    }
    return PredictPromotions(ProfileOf(text), {}).size();
  };
  EXPECT_EQ(promoted({75, 25}), 2U);
  EXPECT_EQ(promoted({76, 25}), 1U);
  EXPECT_EQ(promoted({5, 5, 5, 5}), 3U);
  EXPECT_EQ(promoted({0}), 1U);
}

TEST(SampleLoader, ANestedCalleeIsInlinedFromTheHotThresholdUp) {
  // Only the sum of both copies of x is hot, and they add up only if a is not inlined.
  const Profile profile = ProfileOf("m:20:0\n 1: a:10\n  1: x:6\n 2: a:10\n  1: x:6\n");
  for (const uint64_t hot : {10, 11}) {
    const std::vector<Import> imports =
        PredictImports(profile, {.defined = std::set{GuidOf("m"), GuidOf("a")}, .hot = hot});
    ASSERT_EQ(imports.size(), 1U);
    EXPECT_TRUE(imports[0].expected);
    EXPECT_EQ(imports[0].depends_on_inlining, hot == 10);
  }
}

}  // namespace
}  // namespace profvet::sample
