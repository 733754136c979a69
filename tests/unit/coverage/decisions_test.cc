// MC/DC decisions that are wider or stranger than a compiler makes by default.

#include <gmock/gmock.h>

#include <numeric>

#include "coverage/mcdc.h"

namespace profvet::coverage {
namespace {

// For each condition: where its false and its true outcome lead.
using Graph = std::vector<std::array<int32_t, 2>>;
using VectorPair = std::array<uint32_t, 2>;
constexpr int32_t kEnd = McdcFields::kEnd;

class Decisions : public testing::Test {
 protected:
  // `ands` conditions that must be true, then `free` ones of which only the last counts.
  static Graph Chain(int32_t ands, int32_t free) {
    Graph graph;
    for (int32_t next = 1; next < ands + free; ++next) {
      graph.push_back({next <= ands ? kEnd : next, next});
    }
    graph.push_back({kEnd, kEnd});
    return graph;
  }

  // The nth region starts in column n, and all have one end.
  void Add(RegionKind kind, McdcFields fields) {
    const auto index = static_cast<uint32_t>(fields_.size());
    regions_.push_back({.start = {1, index + 1}, .end = {2, 1}, .target = index, .kind = kind});
    fields_.push_back(fields);
  }

  std::vector<Decision> Find(const std::optional<Bitmap>& bitmap = std::nullopt) {
    const uint32_t file = 0;
    complaints_.clear();
    return FindDecisions(
        {.files = {&file, 1}, .regions = regions_, .mcdc = fields_}, bitmap,
        [&](const MappedRegion&, absl::string_view text) { complaints_ += std::string(text); });
  }

  void Set(const Graph& graph, uint32_t bitmap_index = 0) {
    regions_.clear();
    fields_.clear();
    Add(RegionKind::kDecision, {bitmap_index, static_cast<uint32_t>(graph.size())});
    for (int32_t id = 0; id < std::ssize(graph); ++id) {
      Add(RegionKind::kCondition, {.id = id, .next = graph[id]});
    }
  }

  Decision Ran(const Graph& graph, uint32_t paths, const std::vector<uint32_t>& taken) {
    std::string bits((paths + 7) / 8, '\0');
    for (const uint32_t path : taken) bits[path / 8] |= static_cast<char>(1 << path % 8);
    Set(graph, paths);
    return Find(Bitmap{bits}).at(0);
  }

  static std::vector<uint32_t> First(uint32_t count) {
    std::vector<uint32_t> paths(count);
    std::iota(paths.begin(), paths.end(), 0);
    return paths;
  }

  std::vector<MappedRegion> regions_;
  std::vector<McdcFields> fields_;
  std::string complaints_;
};

TEST_F(Decisions, EachConditionOfAWideOneFindsItsPair) {
  Graph ors = Chain(129, 1);
  const Decision all_of = Ran(ors, 131, First(131));
  for (auto& next : ors) std::swap(next[0], next[1]);
  const Decision any_of = Ran(ors, 131, First(131));
  for (uint32_t i = 0; i < 130; ++i) {
    EXPECT_EQ(all_of.conditions.at(i).pair, (VectorPair{i, 130}));
    EXPECT_EQ(any_of.conditions.at(i).pair, (VectorPair{0, i + 1}));
  }
}

TEST_F(Decisions, VectorsThatDifferInTwoDistantConditionsAreNoPair) {
  Graph graph = Chain(69, 1);
  graph[0] = {1, 1};  // In odd paths it is true. Those from 136 on reach the last condition.
  for (const Condition& it : Ran(graph, 140, {136, 139}).conditions) EXPECT_FALSE(it.pair);
  EXPECT_EQ(Ran(graph, 140, {137, 139}).conditions.at(69).pair, (VectorPair{0, 1}));
}

TEST_F(Decisions, VectorsAreKeptUpToBothLimits) {
  for (const auto& [ands, most] : {std::pair(0, 32768U), std::pair(48, 1048576U / 64)}) {
    EXPECT_EQ(Ran(Chain(ands, 16), 65536 + ands, First(most)).vectors.size(), most);
    EXPECT_EQ(complaints_, "");
    EXPECT_EQ(Ran(Chain(ands, 16), 65536 + ands, First(most + 1)).vectors.size(), 0U);
    EXPECT_EQ(complaints_, "has too many test vectors, and is shown as never run");
  }
}

TEST_F(Decisions, AllBitsMustBeInTheBitmap) {
  const auto fits = [&](uint32_t index, const Bitmap& bitmap) {
    Set(Chain(2, 1), index);  // Four paths, or eight sets of conditions.
    return Find(bitmap).size() == 1 && complaints_.empty();
  };
  for (uint32_t end = 0; end < 20; ++end) {
    EXPECT_EQ(fits(end, {"ab"}), end >= 4 && end <= 16) << end;
    EXPECT_EQ(fits(end, {"a-------", 8}), end >= 4 && end <= 8) << end;
    EXPECT_EQ(fits(end, {"ab", 1, true}), end <= 1) << end;
  }
  Set(Chain(69, 1));
  Find(Bitmap{"ab", 1, true});
  EXPECT_EQ(complaints_, "has no bits in the profile, and is shown as never run");
}

TEST_F(Decisions, PathsMustEndAndBeCountable) {
  Graph widest;  // 1 + 2 + ... + 2^30 paths reach its last condition.
  for (int32_t id = 0; id < 60; ++id) widest.push_back({id % 2 == 0 ? 61 : id + 1, id + 1});
  widest.insert(widest.end(), {{61, kEnd}, {kEnd, kEnd}});
  Set(widest);
  EXPECT_EQ(Find().size(), 1U);
  for (const Graph& graph : {Chain(0, 32), Graph{{kEnd, 1}}, Graph{{kEnd, 1}, {0, kEnd}},
                             Graph{{kEnd, 1}, {1, kEnd}}, Graph{{kEnd, kEnd}, {kEnd, kEnd}}}) {
    Set(graph);
    EXPECT_EQ(Find().size(), 0U);
    EXPECT_EQ(complaints_, "has conditions that do not form a decision, and is left out");
  }
}

TEST_F(Decisions, AConditionThatTheInnerOneCannotTakeGoesToTheOuter) {
  Add(RegionKind::kDecision, {.conditions = 3});
  Add(RegionKind::kDecision, {.conditions = 2});
  for (const McdcFields& fields :
       {McdcFields{.id = 2}, McdcFields{.next = {kEnd, 1}}, McdcFields{.next = {2, 1}},
        McdcFields{.id = 1}, McdcFields{.id = 1}}) {
    Add(RegionKind::kCondition, fields);
  }
  std::vector<uint32_t> columns;
  for (const Decision& decision : Find()) {
    for (const Condition& it : decision.conditions) columns.push_back(it.start.column);
  }
  EXPECT_THAT(columns, testing::ElementsAre(4, 6, 5, 3, 7));
  EXPECT_EQ(complaints_, "");
}

}  // namespace
}  // namespace profvet::coverage
