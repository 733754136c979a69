// Every rule here is as llvm-cov has it, since its JSON shows the segments themselves.

#include "coverage/segments.h"

#include <algorithm>

#include "base/saturating.h"

namespace profvet::coverage {
namespace {

constexpr Position kAfterAll{UINT32_MAX, UINT32_MAX};

}  // namespace

void SegmentBuilder::Add(absl::Span<const CountedRegion> regions) {
  for (const CountedRegion& it : regions) regions_.push_back({it.start, it.end, it.count, it.kind});
}

void SegmentBuilder::AddRepeated(absl::Span<const CountedRegion> regions) {
  for (const CountedRegion& it : regions) {
    const auto [known, is_new] =
        by_extent_.try_emplace({it.start.Key(), it.end.Key()}, regions_.size());
    if (is_new || regions_[known->second].kind != it.kind) {
      Add({&it, 1});
    } else {
      regions_[known->second].count = SaturatingAdd(regions_[known->second].count, it.count);
    }
  }
}

// Of the regions with the same extent, the lowest kind wins, and the counts of that kind add up.
// So the uses of a macro are summed, but a macro that expands to just another counts once.
void SegmentBuilder::SortAndCombine() {
  const auto before = [](const Region& a, const Region& b) {
    if (a.start != b.start) return a.start < b.start;
    return a.end != b.end ? b.end < a.end : a.kind < b.kind;
  };
  if (!std::ranges::is_sorted(regions_, before)) std::ranges::sort(regions_, before);
  size_t kept = 0;
  for (const Region& region : regions_) {
    Region* last = kept > 0 ? &regions_[kept - 1] : nullptr;
    if (last == nullptr || last->start != region.start || last->end != region.end) {
      regions_[kept++] = region;
    } else if (last->kind == region.kind) {
      last->count = SaturatingAdd(last->count, region.count);
    }
  }
  regions_.resize(kept);
}

void SegmentBuilder::Emit(const Region& region, Position start, bool is_entry) {
  const bool has_count = region.kind != RegionKind::kSkipped;
  if (!is_entry && !segments_.empty()) {
    const Segment& last = segments_.back();
    if (!last.is_entry && last.has_count == has_count && last.count == region.count) return;
  }
  segments_.push_back({start, region.count, has_count, is_entry, region.kind == RegionKind::kGap});
}

void SegmentBuilder::CloseUpTo(Position next_start) {
  // They end up sorted by their ends, and among equals in the order in which they were opened.
  closing_.clear();
  std::erase_if(open_, [&](const Region* region) {
    if (next_start < region->end) return false;
    closing_.push_back(region);
    return true;
  });
  if (closing_.empty()) return;
  std::ranges::sort(closing_, [](const Region* a, const Region* b) {
    return a->end != b->end ? a->end < b->end : a < b;
  });
  // At each end but the last, the innermost region that has the next end resumes.
  Position end = closing_.front()->end;
  for (size_t i = 0; i < closing_.size(); ++i) {
    const bool innermost = i + 1 == closing_.size() || closing_[i + 1]->end != closing_[i]->end;
    if (!innermost || closing_[i]->end == end) continue;
    Emit(*closing_[i], end, false);
    end = closing_[i]->end;
  }
  if (end == next_start) return;
  if (open_.empty()) {
    segments_.push_back({end});
  } else {
    Emit(*open_.back(), end, false);
  }
}

const std::vector<Segment>& SegmentBuilder::Build() {
  SortAndCombine();
  segments_.clear();
  for (const Region& region : regions_) {
    CloseUpTo(region.start);
    const bool is_last = &region == &regions_.back();
    const bool is_entry = region.kind != RegionKind::kGap;
    if (region.start != region.end) {
      if (is_last || (&region + 1)->start != region.start) Emit(region, region.start, is_entry);
      open_.push_back(&region);
    } else if (is_last || region.kind == RegionKind::kSkipped) {
      segments_.push_back({.start = region.start, .is_entry = is_entry});
      if (!open_.empty()) Emit(*open_.back(), region.start, false);
    } else {
      Emit(open_.empty() ? region : *open_.back(), region.start, is_entry);
    }
  }
  CloseUpTo(kAfterAll);
  regions_.clear();
  if (!by_extent_.empty()) by_extent_.clear();
  return segments_;
}

Line LineWalker::At(uint32_t number) {
  for (; !rest_.empty() && rest_.front().start.line < number; rest_.remove_prefix(1)) {
    wrapped_ = &rest_.front();
  }
  if (rest_.empty()) return {.number = number};
  Line line{
      .number = number, .count = wrapped_ != nullptr ? wrapped_->count : 0, .wrapped = wrapped_};
  size_t size = 0;
  int starts = 0;
  for (; size < rest_.size() && rest_[size].start.line == number; ++size) {
    const Segment& segment = rest_[size];
    wrapped_ = &segment;
    if (!segment.is_entry || !segment.has_count) continue;
    line.mapped = true;
    if (segment.is_gap) continue;
    ++starts;
    line.count = std::max(line.count, segment.count);
  }
  const bool starts_skipped = size > 0 && rest_[0].is_entry && !rest_[0].has_count;
  line.mapped |= !starts_skipped && line.wrapped != nullptr && line.wrapped->has_count;
  if (!line.mapped) line.count = 0;
  line.has_several_regions = starts > 1;
  line.segments = rest_.first(size);
  rest_.remove_prefix(size);
  return line;
}

}  // namespace profvet::coverage
