// Flattening nested regions into segments, and segments into the counts of lines.
//
//   if (x) { f(); } g();      regions:   [ 5                  ]
//                                               [ 2    ]
//                             segments:  5      2        5     none

#ifndef PROFVET_COVERAGE_SEGMENTS_H_
#define PROFVET_COVERAGE_SEGMENTS_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coverage/coverage.h"

namespace profvet::coverage {

// Holds from its start to that of the next one.
struct Segment {
  Position start;
  uint64_t count = 0;
  bool has_count = false;  // False outside functions and in skipped text.
  bool is_entry = false;   // Whether a region starts here, rather than resumes.
  bool is_gap = false;
};

// Serves one set of regions after another, and reuses its memory.
class SegmentBuilder {
 public:
  void Add(absl::Span<const CountedRegion> regions);
  // The same, but faster and smaller where many regions have one extent, as in the instantiations
  // of a template.
  void AddRepeated(absl::Span<const CountedRegion> regions);
  // The segments of what was added since the last call. They live until the next one.
  const std::vector<Segment>& Build();

 private:
  struct Region {
    Position start;
    Position end;
    uint64_t count;
    RegionKind kind;
  };

  void SortAndCombine();
  void CloseUpTo(Position next_start);
  void Emit(const Region& region, Position start, bool is_entry);

  std::vector<Region> regions_;
  // For AddRepeated: the index of the first region with each start and end.
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint32_t> by_extent_;
  std::vector<const Region*> open_;
  std::vector<const Region*> closing_;
  std::vector<Segment> segments_;
};

struct Line {
  uint32_t number = 0;
  uint64_t count = 0;   // The highest of the code on it.
  bool mapped = false;  // Whether it has a count at all.
  bool has_several_regions = false;
  const Segment* wrapped = nullptr;    // What holds at its start, if anything.
  absl::Span<const Segment> segments;  // Those that start on it.
};

// Gives the lines of some segments, which must outlive it.
class LineWalker {
 public:
  explicit LineWalker(absl::Span<const Segment> segments) : rest_(segments) {}

  // Numbers must rise from call to call. Lines after the last segment are not mapped.
  Line At(uint32_t number);
  // The next line on which a segment starts, if there is one.
  std::optional<uint32_t> NextWithSegments() const {
    return rest_.empty() ? std::nullopt : std::optional(rest_.front().start.line);
  }

 private:
  absl::Span<const Segment> rest_;
  const Segment* wrapped_ = nullptr;
};

// Calls visit(first, last, count) for runs of mapped lines, in rising order.
template <typename Visitor>
void ForEachMappedRun(absl::Span<const Segment> segments, Visitor visit) {
  LineWalker walker(segments);
  for (std::optional<uint32_t> number = walker.NextWithSegments(); number;) {
    const Line line = walker.At(*number);
    if (line.mapped && line.number > 0) visit(line.number, line.number, line.count);
    number = walker.NextWithSegments();
    const Segment& last = line.segments.back();
    if (number > line.number + 1 && last.has_count) visit(line.number + 1, *number - 1, last.count);
  }
}

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_SEGMENTS_H_
