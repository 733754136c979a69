#include "coverage/summary.h"

#include <algorithm>

#include "coverage/listing.h"
#include "os/parallel.h"

namespace profvet::coverage {
namespace {

constexpr Tally Summary::* kTallies[] = {&Summary::regions,   &Summary::lines,
                                         &Summary::branches,  &Summary::conditions,
                                         &Summary::functions, &Summary::instantiations};

Summary SummarizeGroup(const Coverage& coverage, const Group& group,
                       const std::vector<bool>* chosen, SegmentBuilder& builder) {
  Summary best;
  Tally instantiations;
  bool ran = false;
  for (const uint32_t index : group.functions) {
    const Function& function = coverage.functions[index];
    ran |= function.count() > 0;
    if (chosen != nullptr && !(*chosen)[index]) continue;
    instantiations.Add(function.count() > 0);
    const Summary member = SummarizeFunction(function, builder);
    for (const auto tally : kTallies) {
      (best.*tally).covered = std::max((best.*tally).covered, (member.*tally).covered);
      (best.*tally).total = std::max((best.*tally).total, (member.*tally).total);
    }
  }
  best.instantiations = instantiations;
  best.functions.covered = ran ? best.functions.total : 0;
  return best;
}

}  // namespace

Summary& Summary::operator+=(const Summary& other) {
  for (const auto tally : kTallies) {
    (this->*tally).covered += (other.*tally).covered;
    (this->*tally).total += (other.*tally).total;
  }
  return *this;
}

Summary SummarizeFunction(const Function& function, SegmentBuilder& builder) {
  Summary summary;
  summary.functions.Add(function.count() > 0);
  summary.instantiations = summary.functions;
  for (const CountedRegion& region : function.regions) {
    if (region.kind == RegionKind::kCode) summary.regions.Add(region.count > 0);
  }
  builder.Add(function.RegionsIn(function.main_view));
  ForEachMappedRun(builder.Build(), [&](uint32_t first, uint32_t last, uint64_t count) {
    summary.lines.Add(count > 0, last - first + 1);
  });
  std::vector<Position> path;
  ForEachBranchUnder(function, function.main_view, path, [&](const CountedRegion& branch) {
    if (!branch.true_folded) summary.branches.Add(branch.count > 0);
    if (!branch.false_folded) summary.branches.Add(branch.false_count > 0);
  });
  for (const Decision& decision : function.decisions) {
    if (decision.view != function.main_view) continue;
    for (const Condition& condition : decision.conditions) {
      if (!condition.folded) summary.conditions.Add(condition.pair.has_value());
    }
  }
  return summary;
}

std::vector<Summary> SummarizeFiles(const Coverage& coverage, absl::Span<const uint32_t> files,
                                    unsigned threads, const std::vector<bool>* chosen) {
  std::vector<Summary> summaries(files.size());
  ParallelFor(files.size(), threads, [&](size_t i, unsigned) {
    SegmentBuilder builder;
    Summary sum;
    for (const Group& group : GroupsOf(coverage, files[i])) {
      sum += SummarizeGroup(coverage, group, chosen, builder);
    }
    summaries[i] = sum;
  });
  return summaries;
}

Summary Total(absl::Span<const Summary> summaries) {
  Summary total;
  for (const Summary& summary : summaries) total += summary;
  return total;
}

}  // namespace profvet::coverage
