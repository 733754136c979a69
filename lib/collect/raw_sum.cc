#include "collect/raw_sum.h"

#include "instr/io/raw_segment.h"

namespace profvet::collect {
namespace {

// Half of what a raw counter may hold, which leaves room for rounding.
constexpr double kMostCountsInRawSum = 0x1p55;

bool AddsUp(const instr::RawSegment& segment) {
  return segment.CheckComplete().ok() && segment.order() == std::endian::little &&
         segment.counter_size() == 8 && segment.timestamp_counters() == 0 &&
         segment.header().num_uniform_counters == 0 && !segment.IsCorrelated();
}

}  // namespace

std::vector<RawSum::Sections> RawSum::SectionsOf(Bytes file) {
  const Result<instr::RawSegment> first = instr::RawSegment::Open(file);
  if (!first.ok()) return {};
  std::vector<Sections> sections;
  for (std::optional<instr::RawSegment> segment = *first; segment;) {
    // This fails if value data lies between the two.
    const auto next = segment->Next(segment->sections().values_offset);
    if (!AddsUp(*segment) || !next.ok()) return {};
    sections.push_back({segment->sections().counters, segment->sections().bitmaps});
    segment = *next;
  }
  return sections;
}

std::optional<RawSum> RawSum::Start(Bytes file, double counts) {
  RawSum sum;
  sum.sections_ = SectionsOf(file);
  if (sum.sections_.empty()) return std::nullopt;
  sum.bytes_ = std::string(file);
  sum.counts_ = counts;
  return sum;
}

bool RawSum::Add(Bytes file, double counts) {
  if (counts_ + counts > kMostCountsInRawSum || SectionsOf(file) != sections_) return false;
  counts_ += counts;
  char* const sum = bytes_.data();
  for (const auto& [counters, bitmaps] : sections_) {
    for (uint64_t at = counters.offset; at < counters.end(); at += 8) {
      Store(sum + at, Load<uint64_t>(sum + at) + Load<uint64_t>(file.data() + at));
    }
    for (uint64_t at = bitmaps.offset; at < bitmaps.end(); ++at) {
      sum[at] = static_cast<char>(sum[at] | file[at]);
    }
  }
  return true;
}

}  // namespace profvet::collect
