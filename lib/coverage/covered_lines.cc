#include "coverage/covered_lines.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "coverage/listing.h"
#include "os/parallel.h"

namespace profvet::coverage {
namespace {

LineSet LinesWithAtLeast(uint64_t least, const Coverage& coverage, unsigned threads) {
  LineSet set(coverage.files.size());
  ParallelFor(set.size(), threads, [&](size_t file, unsigned) {
    set[file].path = coverage.files[file].path;
    SegmentBuilder builder;
    ForEachMappedRun(SegmentsOf(coverage, file, builder),
                     [&](uint32_t first, uint32_t last, uint64_t count) {
                       for (; count >= least && first <= last; ++first) {
                         set[file].lines.push_back(first);
                       }
                     });
  });
  std::erase_if(set, [](const FileLines& file) { return file.lines.empty(); });
  return set;
}

}  // namespace

LineSet CoveredLines(const Coverage& coverage, unsigned threads) {
  return LinesWithAtLeast(1, coverage, threads);
}

LineSet CoveredLines(absl::Span<const CoverageMap> maps, const instr::Profile& profile,
                     unsigned threads) {
  Findings passed_over;
  return CoveredLines(Join(maps, ProfileCounts::FromProfile(profile), passed_over), threads);
}

LineSet MappedLines(const Coverage& coverage, unsigned threads) {
  return LinesWithAtLeast(0, coverage, threads);
}

LineSet Without(const LineSet& a, const LineSet& b) {
  LineSet rest;
  for (const FileLines& file : a) {
    const auto other = std::ranges::lower_bound(b, file.path, {}, &FileLines::path);
    absl::Span<const uint32_t> taken;
    if (other != b.end() && other->path == file.path) taken = other->lines;
    std::vector<uint32_t> lines;
    std::ranges::set_difference(file.lines, taken, std::back_inserter(lines));
    if (!lines.empty()) rest.push_back({file.path, std::move(lines)});
  }
  return rest;
}

uint64_t CountLines(const LineSet& set) {
  uint64_t count = 0;
  for (const FileLines& file : set) count += file.lines.size();
  return count;
}

std::string DescribeLines(absl::Span<const uint32_t> lines) {
  std::string text;
  while (!lines.empty()) {
    size_t run = 1;
    while (run < lines.size() && lines[run] == lines[0] + run) ++run;
    absl::StrAppend(&text, text.empty() ? "" : ",", lines[0]);
    if (run > 1) absl::StrAppend(&text, "-", lines[run - 1]);
    lines.remove_prefix(run);
  }
  return text;
}

}  // namespace profvet::coverage
