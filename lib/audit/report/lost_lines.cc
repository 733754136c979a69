#include "audit/report/lost_lines.h"

#include <algorithm>
#include <iterator>

#include "audit/ledger/wording.h"
#include "audit/report/module_files.h"
#include "coverage/line_finder.h"

namespace profvet::audit {
namespace {

Counts OnFile(const ModuleTotals& module) {
  return Excess(Sum(module.earned, module.doubled), module.lost);
}

void AddLinesOfSites(const ModuleTotals& module, const coverage::CoverageMap& mapping,
                     const coverage::LineSet& lost, std::vector<Site>& sites) {
  coverage::LineFinder finder(mapping);
  const Counts on_file = OnFile(module);
  for (Site& site : sites) {
    const auto counts = site.lost.find(module.counter_map.get());
    if (counts == site.lost.end()) continue;
    const coverage::LineSet reached = finder.Reached(
        ProfileOf(*module.counter_map, Sum(on_file, counts->second), counts->second));
    site.lines = coverage::Union(site.lines, Without(reached, Without(reached, lost)));
  }
}

}  // namespace

Result<LineCost> MeasureLines(const std::vector<ModuleTotals>& modules, std::vector<Site>& sites) {
  LineCost cost;
  if (sites.empty()) return cost;
  std::vector<coverage::CoverageMap> mappings;
  std::vector<const ModuleTotals*> mapped;
  instr::Profile earned, on_file;
  for (const ModuleTotals& module : modules) {
    coverage::CoverageMap mapping;
    if (module.counter_map != nullptr) {
      ASSIGN_OR_RETURN(mapping, MappingOf(*module.counter_map));
    }
    if (mapping.functions.empty()) {
      if (module.lost.empty()) continue;
      cost.unknown.push_back("no coverage mapping can be read from " + BaseName(module.path));
      continue;
    }
    if (module.lost_more) {
      cost.unknown.push_back("old files of " + BaseName(module.path) + " were destroyed");
    }
    const Counts written = OnFile(module);
    for (const Function& function : module.counter_map->functions) {
      earned.records.push_back(RecordOf(*module.counter_map, function, module.earned));
      on_file.records.push_back(RecordOf(*module.counter_map, function, written));
    }
    mappings.push_back(std::move(mapping));
    mapped.push_back(&module);
  }

  Findings passed_over;
  const auto counts = coverage::ProfileCounts::FromProfile(earned);
  const coverage::Coverage truth = coverage::Join(mappings, counts, passed_over);
  const coverage::LineSet ran = coverage::CoveredLines(truth);
  const coverage::LineSet shown = coverage::CoveredLines(mappings, on_file);
  cost.mapped = CountLines(coverage::MappedLines(truth));
  cost.covered_recovered = CountLines(ran);
  cost.covered_on_file = CountLines(shown);
  cost.lost = Without(ran, shown);
  cost.only_on_file = CountLines(Without(shown, ran));
  for (size_t i = 0; i < mapped.size(); ++i) {
    if (!cost.lost.empty() && !mapped[i]->lost.empty()) {
      AddLinesOfSites(*mapped[i], mappings[i], cost.lost, sites);
    }
  }
  return cost;
}

}  // namespace profvet::audit
