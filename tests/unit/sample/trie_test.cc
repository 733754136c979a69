#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "sample/contexts/call_graph.h"
#include "sample/contexts/context_views.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

class SampleTrie : public testing::Test {
 protected:
  void Load(Bytes text) {
    profile_ = ProfileOf(text);
    trie_.emplace(profile_.records);
  }
  ContextTrie::Node* At(const char* context) {
    return trie_->Find(Must(ParseContext(context, profile_.names)));
  }
  std::string Text() {
    profile_.records = std::move(*trie_).TakeRecords(conflicts_);
    return TextOf(profile_);
  }
  std::string Order(uint64_t cold) {
    std::string order;
    for (const Guid guid : TopDownOrder(CallGraphOf(*trie_), cold)) {
      order += profile_.names.Spell(guid) + " ";
    }
    return order;
  }

  Profile profile_;
  std::optional<ContextTrie> trie_;
  Conflicts conflicts_;
};

TEST_F(SampleTrie, FindsNodesWithAndWithoutProfiles) {
  Load("[a:1 @ b:2.1 @ c]:5:0\n");
  EXPECT_EQ(At("a:1 @ b:2.1 @ c")->samples()->total, 5U);
  EXPECT_EQ(At("a:1 @ b")->samples(), nullptr);
  EXPECT_EQ(At("a:1 @ b:2 @ c"), nullptr);
  EXPECT_EQ(At("b:2.1 @ c"), nullptr);
}

TEST_F(SampleTrie, ChildrenWithCollidingKeysStayApart) {
  Load(
      "[a:1 @ 0x409]:1:0\n[a:2 @ 0x3e8]:2:0\n[a:1 @ b]:3:0\n[a:0.65536 @ b]:4:0\n"
      "[a:0 @ b]:5:0\n[a:65536 @ b]:6:0\n");
  EXPECT_EQ(At("a")->children.size(), 6U);
  EXPECT_EQ(At("a:2 @ 0x3e8")->samples()->total, 2U);
}

TEST_F(SampleTrie, TheHottestChildHasSamplesAndTheLowestKey) {
  Load("[a:1 @ 0x9]:7:0\n[a:1 @ 0x8]:7:0\n[a:1 @ 0x7]:6:0\n[a:1 @ b:1 @ c]:9:0\n[a:2 @ b]:0:0\n");
  EXPECT_EQ(ContextTrie::HottestChild(*At("a"), {1}), At("a:1 @ 0x8"));
  EXPECT_EQ(ContextTrie::HottestChild(*At("a"), {2}), nullptr);
  EXPECT_EQ(ContextTrie::Callees(*At("a"), {1}).size(), 3U);
}

TEST_F(SampleTrie, GuidZeroIsAFunctionLikeAnyOther) {
  Load("[a:1 @ 0x0]:1:0\n[a:1 @ b]:2:0\n");
  trie_->PromoteCallSite(*At("a"), {1}, 0);
  EXPECT_EQ(Text(), "[a:1 @ b]:2:0\n[0x0]:1:0\n");
}

TEST_F(SampleTrie, PromotionMovesAndMergesTheSubtree) {
  Load("[m:3 @ f]:70:7\n 1: 70\n !Attributes: 3\n[m:3 @ f:1 @ g]:20:0\n[f]:5:1\n 1: 5\n");
  trie_->Promote(*At("m:3 @ f"));
  EXPECT_EQ(Text(), "[f]:75:8\n 1: 75\n !Attributes: 2\n[f:1 @ g]:20:0\n");
}

TEST_F(SampleTrie, APromotedNodeLosesItsSiteAndItsCalleesKeepTheirs) {
  Load("[m:3 @ f:1 @ g]:1:0\n");
  const ContextTrie::Node& base = trie_->Promote(*At("m:3 @ f"));
  EXPECT_EQ(base.site, Location{});
  EXPECT_EQ(At("f:1 @ g")->site, Location{1});
  EXPECT_TRUE(At("m")->children.empty());
}

TEST_F(SampleTrie, InlinedContextsAreNotPromoted) {
  Load("[m:1 @ f]:1:0\n[m:1 @ g]:2:0\n[m:2 @ f]:4:0\n[n:2 @ f]:8:0\n");
  ContextTrie::MarkInlined(*At("m:1 @ f"));
  trie_->PromoteCallSite(*At("m"), {1}, std::nullopt);
  EXPECT_EQ(trie_->BaseProfile(GuidOf("f"))->samples()->total, 12U);
  EXPECT_EQ(trie_->BaseProfile(GuidOf("absent")), nullptr);
  EXPECT_EQ(Text(), "[f]:12:0\n[g]:2:0\n[m:1 @ f]:1:0\n");
}

TEST_F(SampleTrie, RecursionLosesNoSamples) {
  Load("[f]:1:0\n[f:1 @ f]:2:0\n[f:1 @ f:1 @ f]:4:0\n");
  trie_->BaseProfile(GuidOf("f"));
  EXPECT_EQ(Text(), "[f]:7:0\n");
}

TEST_F(SampleTrie, AnotherChecksumIsDroppedAndReported) {
  Load("[f]:1:0\n !CFGChecksum: 1\n[m:1 @ f]:2:0\n !CFGChecksum: 2\n");
  trie_->BaseProfile(GuidOf("f"));
  EXPECT_EQ(Text(), "[f]:2:0\n !CFGChecksum: 2\n");
  ASSERT_EQ(conflicts_.size(), 1U);
  EXPECT_EQ(conflicts_[0].dropped_checksum, 1U);
}

TEST_F(SampleTrie, AnEqualOrUnknownChecksumIsNoConflict) {
  for (const auto& [base, called] : {std::pair("0", "7"), {"7", "0"}, {"7", "7"}, {"1", "1"}}) {
    Load(absl::StrCat("[f]:1:0\n 1: 1\n !CFGChecksum: ", base,
                      "\n[m:1 @ f]:2:0\n 1: 2\n !CFGChecksum: ", called));
    trie_->PromoteCallSite(*At("m"), {1}, GuidOf("f"));
    EXPECT_EQ(
        Text(),
        absl::StrCat("[f]:3:0\n 1: 3\n !CFGChecksum: ", std::max<std::string>(base, called), "\n"));
  }
  EXPECT_TRUE(conflicts_.empty());
}

TEST_F(SampleTrie, OfTwoChecksumsWithEqualTotalsTheSmallerStays) {
  Load("[f]:5:1\n !CFGChecksum: 1\n[m:1 @ f]:5:2\n !CFGChecksum: 2\n");
  trie_->BaseProfile(GuidOf("f"));
  EXPECT_EQ(Text(), "[f]:5:1\n !CFGChecksum: 1\n");
}

TEST_F(SampleTrie, AFunctionLosesItsSuffixesOnlyIfItIsNotFoundWithThem) {
  Load("[f]:1:0\n[f.llvm.1]:2:0\n[g.llvm.1:1 @ x]:3:0\n[g]:4:0\n");
  const auto found = [&](const char* name) {
    return ContextsOfFunction(*trie_, name, profile_.names);
  };
  EXPECT_EQ(found("f.llvm.1"), NodeList{At("f.llvm.1")});
  EXPECT_EQ(found("f.llvm.2"), NodeList{At("f")});
  EXPECT_EQ(found("g.llvm.1"), NodeList{At("g")});
  EXPECT_EQ(ShowNodesAsJson(found("h"), {}), "{\"version\": 1, \"contexts\": [\n]}\n");
  EXPECT_EQ(trie_->Find({}), nullptr);
}

TEST_F(SampleTrie, CallsWeighTheGreaterOfTargetAndEntryCount) {
  Load("[0x1]:1:0\n 1: 9 0x2:9 0x5:99\n[0x1:1 @ 0x2]:1:4\n[0x1:2 @ 0x2]:1:30\n[0x3:1 @ 0x2]:1:7\n");
  EXPECT_EQ(CallGraphOf(*trie_), (CallGraph{{1, {{2, 39}}}, {2, {}}, {3, {{2, 0}}}}));
  EXPECT_EQ(CallGraphOf(ProfileOf("0x1:9:0\n 1: 2 0x2:2\n 2: 0x2:5\n  1: 5 0x3:4\n").records),
            (CallGraph{{1, {{2, 7}}}, {2, {{3, 4}}}, {3, {}}}));
}

TEST_F(SampleTrie, ACycleIsOrderedByItsHeaviestCalls) {
  Load(
      "[0x1]:1:0\n[0x1:1 @ 0x2]:1:5\n[0x1:1 @ 0x2:1 @ 0x3]:1:50\n[0x1:1 @ 0x2:1 @ 0x3:1 @ "
      "0x1]:1:9\n");
  EXPECT_EQ(Order(0), "0x2 0x3 0x1 ");
  EXPECT_EQ(Order(9), "0x2 0x3 0x1 ");
  EXPECT_EQ(Order(50), "0x3 0x2 0x1 ");
}

TEST(SampleCallGraph, ALongChainNeedsNoStack) {
  CallGraph graph = {{100000, {}}};
  for (Guid function = 0; function < 100000; ++function) graph[function][function + 1] = 1;
  EXPECT_TRUE(std::ranges::is_sorted(TopDownOrder(graph, 0)));
}

}  // namespace
}  // namespace profvet::sample
