#include "coverage/line_finder.h"

#include <algorithm>
#include <iterator>

#include "absl/container/flat_hash_map.h"

namespace profvet::coverage {

LineFinder::LineFinder(const CoverageMap& map) : map_(map) {
  part_.files = map.files;
  absl::flat_hash_map<absl::string_view, uint32_t> numbers;
  for (uint32_t index = 0; index < map.functions.size(); ++index) {
    const MappedFunction& function = map.functions[index];
    if (function.regions.empty()) continue;
    const uint32_t file =
        numbers.try_emplace(map.files[function.files[function.main_view]], numbers.size())
            .first->second;
    Body body{{file, {UINT32_MAX, 0}}, {file, {}}, index};
    for (const MappedRegion& region : function.regions) {
      if (region.view != function.main_view) continue;
      body.start = std::min(body.start, {file, region.start});
      body.end = std::max(body.end, {file, region.end});
    }
    by_start_.push_back(body);
    by_name_.emplace_back(function.name_hash, body);
  }
  std::ranges::sort(by_start_, {}, &Body::start);
  std::ranges::sort(by_name_, {}, &std::pair<uint64_t, Body>::first);
}

LineSet LineFinder::Reached(const instr::Profile& profile) {
  std::vector<Body> ran;
  for (const instr::Record& record : profile.records) {
    for (const auto& [name, body] : std::ranges::equal_range(by_name_, record.name.ref(), {},
                                                             &std::pair<uint64_t, Body>::first)) {
      ran.push_back(body);
    }
  }
  std::ranges::sort(ran, {}, &Body::start);
  // A lambda that never ran takes its lines from the function around it, so it is needed too.
  std::vector<uint32_t> needed;
  auto next = by_start_.begin();
  for (const Body& body : ran) {
    next = std::ranges::lower_bound(next, by_start_.end(), body.start, {}, &Body::start);
    for (; next != by_start_.end() && next->start <= body.end; ++next) {
      needed.push_back(next->function);
    }
  }
  std::ranges::sort(needed);
  part_.functions.clear();
  for (const uint32_t function : needed) part_.functions.push_back(map_.functions[function]);
  return CoveredLines({&part_, 1}, profile);
}

LineSet Union(const LineSet& a, const LineSet& b) {
  LineSet all;
  std::ranges::merge(a, Without(b, a), std::back_inserter(all), {}, &FileLines::path,
                     &FileLines::path);
  LineSet joined;
  for (FileLines& file : all) {
    if (joined.empty() || joined.back().path != file.path) joined.push_back({file.path});
    std::vector<uint32_t>& lines = joined.back().lines;
    const auto middle = lines.insert(lines.end(), file.lines.begin(), file.lines.end());
    std::ranges::inplace_merge(lines, middle);
  }
  return joined;
}

}  // namespace profvet::coverage
