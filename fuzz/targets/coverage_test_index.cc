// Property: any bytes, read as a test index, give an index or a finding. The ranges of an accepted
// index rise, and name only tests that it has.

#include "coverage/test_index.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::coverage_test_index {
namespace {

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
  const auto name = [&] { return "a" + random.String(random.Below(3), "b \\#\n\xff"); };
  coverage::TestIndexWriter writer;
  if (random.OneIn(4)) writer.AddGap(name());
  while (!random.OneIn(6)) {
    coverage::FileLines file{.path = name()};
    for (uint32_t line = 1; line < 12; ++line) {
      if (random.OneIn(2)) file.lines.push_back(line);
    }
    random.OneIn(4) ? writer.AddMapped({file}) : writer.Add(name(), {file});
  }
  return writer.Encode();
}

const Registration kTarget({
    .name = "coverage_test_index",
    .covers = "lib/coverage/test_index",
    .run = Check,
    .generate = Generate,
    .dictionary = {"test ", "gap ", "file ", "lines ", "end\n", "\\040", "-4294967296"},
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::coverage_test_index
