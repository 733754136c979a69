#include <algorithm>

#include "absl/strings/match.h"
#include "base/names.h"
#include "base/saturating.h"
#include "base/threshold.h"
#include "coverage/export.h"
#include "coverage/listing.h"
#include "coverage/summary.h"
#include "os/parallel.h"

namespace profvet::coverage {
namespace {

// lcov has no escapes, and a name must not be able to start a record of its own.
void PutLastField(absl::string_view text, TextBuffer& out) {
  if (absl::StrContains(text, '\n') || absl::StrContains(text, '\r')) {
    out.Put(Printable(text), '\n');
  } else {
    out.Put(text, '\n');
  }
}

// A branch is listed where it is written and, if that is in a macro, also at each use. Its place is
// its own start, or else the starts of the expansions that lead to it.
class LcovBranches {
 public:
  explicit LcovBranches(const Listing& listing) {
    uint32_t rank = 0;
    for (const CountedRegion* branch : listing.branches) {
      if (Add(*branch, {&branch->start, 1}, rank)) ++rank;
    }
    rank = 0;
    std::vector<Position> path;
    for (const auto [function, region] : listing.expansions) {
      path = {region->start};
      ForEachBranchUnder(*function, region->expanded_view, path,
                         [&](const CountedRegion& branch) { Add(branch, path, rank++); });
    }
    std::ranges::stable_sort(branches_, [&](const Placed& a, const Placed& b) {
      if (a.start != b.start) return a.start < b.start;
      return RestOf(a) != RestOf(b) ? RestOf(a) < RestOf(b) : a.rank < b.rank;
    });
  }

  void Put(bool unify, TextBuffer& out) const {
    uint32_t pair = 0;
    for (size_t i = 0; i < branches_.size(); ++pair) {
      const Placed& first = branches_[i];
      if (i > 0 && branches_[i - 1].start.line != first.start.line) pair = 0;
      uint64_t counts[2] = {};
      do {
        counts[0] = SaturatingAdd(counts[0], branches_[i].region->count);
        counts[1] = SaturatingAdd(counts[1], branches_[i].region->false_count);
        ++i;
      } while (i < branches_.size() && unify && branches_[i].start == first.start &&
               RestOf(branches_[i]) == RestOf(first));
      for (const uint32_t side : {0U, 1U}) {
        out.Put("BRDA:", first.start.line, ',', pair, ',', 2 * pair + side, ',');
        counts[0] == 0 && counts[1] == 0 ? out.Put("-\n") : out.Put(counts[side], '\n');
      }
    }
  }

 private:
  struct Placed {
    Position start;
    const CountedRegion* region;
    size_t rest;  // The rest of its place is in `places_`.
    uint32_t rest_size;
    uint32_t rank;  // Orders those at one place as llvm-cov does.
  };

  bool Add(const CountedRegion& branch, absl::Span<const Position> place, uint32_t rank) {
    if (branch.true_folded && branch.false_folded) return false;
    branches_.push_back(
        {place[0], &branch, places_.size(), static_cast<uint32_t>(place.size() - 1), rank});
    places_.insert(places_.end(), place.begin() + 1, place.end());
    return true;
  }

  absl::Span<const Position> RestOf(const Placed& branch) const {
    return {places_.data() + branch.rest, branch.rest_size};
  }

  std::vector<Placed> branches_;
  std::vector<Position> places_;
};

void PutLcovDetails(const Listing& listing, const ExportOptions& options, TextBuffer& out) {
  ForEachMappedRun(listing.segments, [&](uint32_t first, uint32_t last, uint64_t count) {
    for (; first <= last; ++first) out.Put("DA:", first, ',', count, '\n');
  });
  if (options.branches) LcovBranches(listing).Put(options.unify_instantiations, out);
}

void PutLcovFunctions(const Coverage& coverage, uint32_t file, TextBuffer& out) {
  const std::vector<uint32_t> functions = FunctionsOf(coverage, file);
  for (const uint32_t index : functions) {
    out.Put("FN:", coverage.functions[index].regions.front().start.line, ',');
    PutLastField(coverage.functions[index].name, out);
  }
  for (const uint32_t index : functions) {
    out.Put("FNDA:", coverage.functions[index].count(), ',');
    PutLastField(coverage.functions[index].name, out);
  }
}

}  // namespace

void WriteLcov(const Report& report, const ExportOptions& options, TextBuffer& out) {
  const Coverage& coverage = report.coverage;
  // Lines and branches take the most work, and are made in parallel. The names take the most room,
  // and go straight out.
  const size_t files_at_once = Threshold(256);
  for (size_t done = 0; done < report.files.size(); done += files_at_once) {
    const auto files = absl::MakeSpan(report.files).subspan(done, files_at_once);
    std::vector<Summary> summaries(files.size());
    std::vector<TextBuffer> details(files.size());
    // Each file is two pieces of work, because one header often holds most of the code.
    ParallelFor(2 * files.size(), report.threads, [&](size_t piece, unsigned) {
      const size_t i = piece / 2;
      if (piece % 2 == 0) {
        summaries[i] = SummarizeFiles(coverage, {files[i]}, 1)[0];
      } else if (options.details) {
        PutLcovDetails(ListFile(coverage, files[i]), options, details[i]);
      }
    });
    for (size_t i = 0; i < files.size(); ++i) {
      const Summary& summary = summaries[i];
      out.Put("SF:");
      PutLastField(coverage.files[files[i]].path, out);
      if (options.details && options.functions) PutLcovFunctions(coverage, files[i], out);
      out.Put("FNF:", summary.functions.total, "\nFNH:", summary.functions.covered, '\n');
      out.Put(details[i].text());
      if (options.branches) {
        out.Put("BRF:", summary.branches.total, "\nBRH:", summary.branches.covered, '\n');
      }
      out.Put("LF:", summary.lines.total, "\nLH:", summary.lines.covered, "\nend_of_record\n");
    }
  }
}

}  // namespace profvet::coverage
