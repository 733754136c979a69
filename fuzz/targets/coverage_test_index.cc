// Property: any bytes, read as a test index, give an index or a finding. The ranges of an accepted
// index rise, and name only tests that it has. From the indexes of generated tests, `blame` names
// just those that reached a line, and sets of lines behave as plain sets do.

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/rules.h"
#include "coverage/line_finder.h"
#include "coverage/test_index.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "ops/line_blame.h"

namespace profvet::fuzz::coverage_test_index {
namespace {

using Names = std::set<std::string>;
using Place = std::pair<std::string, uint32_t>;
using Places = std::set<Place>;

// Three end alike, so that a short name is ambiguous.
constexpr const char* kPaths[] = {"/b/a.c", "/x\n\\ ", "/c/b/a.c", "/cb/a.c"};

coverage::LineSet LineSetOf(const Places& places) {
  coverage::LineSet set;
  for (const auto& [path, line] : places) {
    if (set.empty() || set.back().path != path) set.push_back({path});
    set.back().lines.push_back(line);
  }
  return set;
}

Places GeneratePlaces(Random& random) {
  Places places;
  while (!random.OneIn(8)) places.emplace(random.Pick(kPaths), random.Between(1, 5));
  return places;
}

struct Truth {
  std::map<Place, Names> reached;
  Names tests;
  size_t gaps = 0;
};

std::string GenerateIndex(Random& random, Truth& truth) {
  const auto name = [&] { return "a" + random.String(random.Below(3), "b \\#\n\xff"); };
  coverage::TestIndexWriter writer;
  if (random.OneIn(4)) writer.AddGap(name()), ++truth.gaps;
  for (Places places = GeneratePlaces(random); !random.OneIn(6);) {
    if (!random.OneIn(3)) places = GeneratePlaces(random);
    const Names test = random.OneIn(4) ? Names() : Names{*truth.tests.insert(name()).first};
    test.empty() ? writer.AddMapped(LineSetOf(places))
                 : writer.Add(*test.begin(), LineSetOf(places));
    for (const Place& place : places) truth.reached[place].insert(test.begin(), test.end());
  }
  return writer.Encode();
}

void CheckBlame(Random& random) {
  Truth truth;
  std::deque<MemoryFile> files;
  std::vector<std::string> paths(random.Between(1, 2));
  for (std::string& path : paths) path = files.emplace_back(GenerateIndex(random, truth)).path();
  const std::string asked = random.Pick({kPaths[0], kPaths[1], "a.c", "b/a.c", "./c/b/a.c", ".c"});
  const uint32_t line = random.Between(1, 5);
  Names meant;
  for (const auto& [place, tests] : truth.reached) {
    if (place.first.ends_with("/" + asked.substr(asked.starts_with("./") ? 2 : 0)) ||
        place.first == asked) {
      meant.insert(place.first);
    }
  }
  const auto query = RequireOk(ops::LineQuery::Parse(absl::StrCat(asked, ":", line)), "it parses");
  const Result<ops::LineBlame> blame = ops::BlameLine(query, paths, {}, 1);
  Require(blame.ok() == (meant.size() == 1 && truth.reached.contains({*meant.begin(), line})),
          "blame answers if it is asked about one line of code");
  if (!blame.ok()) {
    const char* why = truth.reached.empty() ? "no program has"
                      : meant.empty()       ? "in a source named"
                      : meant.size() > 1    ? "could be"
                                            : "has no instrumented code";
    return Require(blame.finding().message.find(why) != std::string::npos, "blame says why not");
  }
  Names named;
  for (const auto& [test, count] : blame->tests) named.insert(test);
  Require(blame->file == *meant.begin() && named == truth.reached[{blame->file, line}] &&
              blame->all_tests == truth.tests.size() && blame->left_out == 0 &&
              blame->findings.Count(Severity::kWarning) == truth.gaps,
          "blame names the tests that reached the line");
  const char* bad = random.Pick({"a.c", "7", ":1", "a.c:0", "a.c:", "a.c:x", "a.c:16777216"});
  Require(!ops::LineQuery::Parse(bad).ok() && ops::LineQuery::Parse("a:16777215").ok() &&
              !ops::BlameLine(query, {}, {}, 1).ok(),
          "only a bad question is refused");
}

void CheckDamage(Random& random) {
  const std::string start = "profvet-index 1\ntest t\nfile f\nlines 0,1-16777215 0\n";
  const std::string bad =
      random.Pick({"lines 3-2", "lines 2,2", "lines 1-3,3", "lines 16777216", "lines 1 1",
                   "lines x-1", "lines 1-", "what x", "test \\q", "end"});
  const auto damaged = coverage::TestIndex::Parse(start + bad + "\nend\n");
  const auto cut = coverage::TestIndex::Parse(start);
  Require(!damaged.ok() && damaged.finding().line == 5 && !cut.ok() &&
              cut.finding().rule == &kTruncated && coverage::TestIndex::Parse(start + "end").ok() &&
              !coverage::TestIndex::Parse("profvet-index 2\nend\n").ok(),
          "damage is found where it is");
}

void CheckSets(Random& random) {
  const Places a = GeneratePlaces(random), b = GeneratePlaces(random);
  Places either = a, only = a;
  for (const Place& place : b) either.insert(place), only.erase(place);
  Require(Union(LineSetOf(a), LineSetOf(b)) == LineSetOf(either) &&
              Without(LineSetOf(a), LineSetOf(b)) == LineSetOf(only) &&
              CountLines(LineSetOf(a)) == a.size(),
          "sets of lines are sets");
  for (const auto& [path, lines] : LineSetOf(either)) {
    std::string text;
    for (const uint32_t line : lines) {
      const bool follows = either.contains({path, line - 1});
      if (follows && either.contains({path, line + 1})) continue;
      absl::StrAppend(&text, follows ? "-" : ",", line);
    }
    RequireSame(coverage::DescribeLines(lines), text.substr(1), "lines are told as ranges");
  }
}

void RequireSound(const coverage::Ranges& ranges, uint64_t limit) {
  uint64_t least = 0;
  for (const auto& [first, last] : ranges) {
    Require(least <= first && first <= last && last < limit, "ranges rise within their limit");
    Require(coverage::Includes(ranges, first) && coverage::Includes(ranges, last),
            "a range includes its ends");
    least = uint64_t{last} + 1;
  }
}

void Check(Bytes file) {
  Random random(Md5Hash(file));
  CheckBlame(random);
  CheckDamage(random);
  CheckSets(random);
  const Result<coverage::TestIndex> index = coverage::TestIndex::Parse(file);
  if (!index.ok()) return;
  for (const auto& [path, groups] : index->files) {
    for (const coverage::TestIndex::Group& group : groups) {
      RequireSound(group.lines, uint64_t{coverage::kHighestLine} + 1);
      RequireSound(group.tests, index->tests.size());
    }
  }
}

std::string Generate(Random& random) {
  Truth truth;
  return GenerateIndex(random, truth);
}

const Registration kTarget({
    .name = "coverage_test_index",
    .covers = "lib/(coverage/(test_index|covered_lines)|ops/line_blame)",
    .run = Check,
    .generate = Generate,
    .dictionary = {"test ", "gap ", "file ", "lines ", "end\n", "\\040", "-4294967296"},
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::coverage_test_index
