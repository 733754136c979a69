#include "coverage/listing.h"

#include <algorithm>
#include <utility>

namespace profvet::coverage {
namespace {

void AddExpansions(const Function& function, uint32_t view, Listing& listing) {
  if (function.files.size() == 1) return;
  for (const CountedRegion& region : function.RegionsIn(view)) {
    if (region.kind == RegionKind::kExpansion) listing.expansions.push_back({&function, &region});
  }
}

}  // namespace

const std::vector<Segment>& SegmentsOf(const Coverage& coverage, uint32_t file,
                                       SegmentBuilder& builder) {
  for (const auto [function, view] : coverage.files[file].views) {
    builder.AddRepeated(coverage.functions[function].RegionsIn(view));
  }
  return builder.Build();
}

Listing ListFile(const Coverage& coverage, uint32_t file) {
  SegmentBuilder builder;
  Listing listing{file, SegmentsOf(coverage, file, builder)};
  const Function* previous = nullptr;
  for (const auto [index, view] : coverage.files[file].views) {
    const Function& function = coverage.functions[index];
    if (view == function.main_view) AddExpansions(function, view, listing);
    for (const CountedRegion& it : function.BranchesIn(view)) listing.branches.push_back(&it);
    if (std::exchange(previous, &function) == &function) continue;
    for (const Decision& decision : function.decisions) {
      if (function.files[decision.view] == file) listing.decisions.push_back(&decision);
    }
  }
  return listing;
}

Listing ListView(const Function& function, uint32_t view) {
  SegmentBuilder builder;
  builder.Add(function.RegionsIn(view));
  Listing listing{function.files[view], builder.Build()};
  AddExpansions(function, view, listing);
  for (const CountedRegion& it : function.BranchesIn(view)) listing.branches.push_back(&it);
  for (const Decision& decision : function.decisions) {
    if (decision.view == view) listing.decisions.push_back(&decision);
  }
  return listing;
}

void ForEachBranchUnder(const Function& function, uint32_t view, std::vector<Position>& path,
                        absl::FunctionRef<void(const CountedRegion&)> visit) {
  if (function.branches.empty()) return;
  for (const CountedRegion& region : function.RegionsIn(view)) {
    if (region.kind != RegionKind::kExpansion) continue;
    path.push_back(region.start);
    ForEachBranchUnder(function, region.expanded_view, path, visit);
    path.pop_back();
  }
  for (const CountedRegion& branch : function.BranchesIn(view)) visit(branch);
}

std::vector<Group> GroupsOf(const Coverage& coverage, uint32_t file) {
  std::vector<std::pair<Position, uint32_t>> starts;
  for (const auto [index, view] : coverage.files[file].views) {
    const Function& function = coverage.functions[index];
    if (view != function.main_view) continue;
    const absl::Span<const CountedRegion> regions = function.RegionsIn(view);
    if (!regions.empty()) starts.emplace_back(regions.front().start, index);
  }
  std::ranges::sort(starts);
  std::vector<Group> groups;
  for (const auto& [start, function] : starts) {
    if (groups.empty() || groups.back().start != start) groups.push_back({start});
    groups.back().functions.push_back(function);
  }
  return groups;
}

std::vector<uint32_t> FunctionsOf(const Coverage& coverage, uint32_t file) {
  std::vector<uint32_t> functions;
  for (const auto [function, view] : coverage.files[file].views) {
    if (view == 0) functions.push_back(function);
  }
  return functions;
}

}  // namespace profvet::coverage
