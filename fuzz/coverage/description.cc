#include "fuzz/coverage/description.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "coverage/listing.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz {
namespace {

template <typename Region>
std::string ExtentOf(const Region& it) {
  return absl::StrFormat("%u:%u-%u:%u in %u", it.start.line, it.start.column, it.end.line,
                         it.end.column, it.view);
}

void AppendRegion(const coverage::CountedRegion& it, std::string& text) {
  absl::StrAppendFormat(&text, "region %s kind %d to %u: %u %u folded %d %d\n", ExtentOf(it),
                        static_cast<int>(it.kind), it.expanded_view, it.count, it.false_count,
                        it.true_folded, it.false_folded);
}

void AppendDecision(const coverage::Decision& decision, std::string& text) {
  absl::StrAppend(&text, "decision ", ExtentOf(decision), "\n");
  int number = 0;
  for (const coverage::Condition& it : decision.conditions) {
    absl::StrAppendFormat(&text, "Condition C%d --> (%u:%u)\n%s", ++number, it.start.line,
                          it.start.column, it.folded ? "folded" : "");
    if (it.pair) absl::StrAppend(&text, " pair ", (*it.pair)[0], " ", (*it.pair)[1]);
    text += "\n";
  }
  for (const coverage::TestVector& vector : decision.vectors) {
    for (const coverage::Outcome outcome : vector.outcomes)
      text += "FT-"[static_cast<int>(outcome)];
    text += vector.result ? " = 1\n" : " = 0\n";
  }
}

void AppendLines(const std::vector<coverage::Segment>& segments, std::string& text) {
  std::vector<std::pair<uint32_t, uint64_t>> one_by_one, by_runs;
  coverage::LineWalker walker(segments);
  for (uint32_t number = 1; walker.NextWithSegments(); ++number) {
    const coverage::Line line = walker.At(number);
    if (!line.mapped) continue;
    absl::StrAppend(&text, "line ", number, " ", line.count,
                    line.has_several_regions ? " several\n" : "\n");
    one_by_one.emplace_back(number, line.count);
  }
  coverage::ForEachMappedRun(segments, [&](uint32_t first, uint32_t last, uint64_t count) {
    for (; first <= last; ++first) by_runs.emplace_back(first, count);
  });
  Require(by_runs == one_by_one, "runs of lines give the same counts as single lines");
}

void AppendListing(const coverage::Listing& listing, std::string& text) {
  for (const coverage::Segment& it : listing.segments) {
    absl::StrAppendFormat(&text, "segment %u:%u %u %d%d%d\n", it.start.line, it.start.column,
                          it.count, it.has_count, it.is_entry, it.is_gap);
  }
  AppendLines(listing.segments, text);
  for (const coverage::CountedRegion* branch : listing.branches) AppendRegion(*branch, text);
  for (const auto [function, region] : listing.expansions) {
    absl::StrAppend(&text, "expansion ", ExtentOf(*region), "\n");
    AppendListing(coverage::ListView(*function, region->expanded_view), text);
  }
}

}  // namespace

std::string DescribeCoverage(const coverage::Coverage& coverage) {
  std::string text;
  for (const coverage::Function& function : coverage.functions) {
    absl::StrAppend(&text, "function ", function.name, " ", function.count());
    for (const uint32_t file : function.files) text += " " + coverage.files[file].path;
    text += "\n";
    for (const coverage::CountedRegion& region : function.regions) AppendRegion(region, text);
    for (const coverage::CountedRegion& branch : function.branches) AppendRegion(branch, text);
    for (const coverage::Decision& decision : function.decisions) AppendDecision(decision, text);
    AppendListing(coverage::ListView(function, function.main_view), text);
  }
  for (uint32_t file = 0; file < coverage.files.size(); ++file) {
    absl::StrAppend(&text, "file ", coverage.files[file].path, "\n");
    const coverage::Listing listing = coverage::ListFile(coverage, file);
    AppendListing(listing, text);
    for (const coverage::Decision* decision : listing.decisions) AppendDecision(*decision, text);
    for (const coverage::Group& group : coverage::GroupsOf(coverage, file)) {
      absl::StrAppend(&text, "group ", group.start.line, ":", group.start.column);
      for (const uint32_t i : group.functions)
        absl::StrAppend(&text, " ", coverage.functions[i].name);
      text += "\n";
    }
  }
  return text;
}

}  // namespace profvet::fuzz
