// The document can be hundreds of times the size of the mapping, since each expansion repeats all
// of its function. So it is written as it is made, with the keys in llvm-cov's alphabetical order.

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/json.h"
#include "coverage/export.h"
#include "coverage/listing.h"
#include "coverage/summary.h"

namespace profvet::coverage {
namespace {

bool NeedsNoEscape(absl::string_view text) {
  // Without an early exit, the compiler tests many bytes at once.
  uint8_t special = 0;
  for (const uint8_t c : text) {
    special |= static_cast<uint8_t>(c < ' ') | static_cast<uint8_t>(c > '~') |
               static_cast<uint8_t>(c == '"') | static_cast<uint8_t>(c == '\\');
  }
  return special == 0;
}

void PutJsonString(absl::string_view text, TextBuffer& out) {
  if (NeedsNoEscape(text)) {
    out.Put('"', text, '"');
  } else {
    out.Put(Json(std::string(text)).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
}

absl::string_view JsonBool(bool value) { return value ? "true" : "false"; }

// Readers take counts for signed 64-bit numbers.
uint64_t JsonCount(uint64_t count) { return std::min<uint64_t>(count, INT64_MAX); }

template <typename Items, typename PutItem>
void PutJsonArray(const Items& items, TextBuffer& out, PutItem put_item) {
  out.Put('[');
  bool first = true;
  for (const auto& item : items) {
    if (!std::exchange(first, false)) out.Put(',');
    put_item(item);
  }
  out.Put(']');
}

void PutJsonRegion(const CountedRegion& region, TextBuffer& out) {
  out.Put('[', region.start.line, ',', region.start.column, ',', region.end.line, ',',
          region.end.column, ',', JsonCount(region.count), ',');
  if (IsBranch(region.kind)) out.Put(JsonCount(region.false_count), ',');
  out.Put(region.view, ',', region.expanded_view, ',', static_cast<uint32_t>(region.kind), ']');
}

void PutJsonRegions(absl::Span<const CountedRegion> regions, TextBuffer& out) {
  PutJsonArray(regions, out, [&](const CountedRegion& region) { PutJsonRegion(region, out); });
}

// A file lists all of its branches, but a function or an expansion only those that can be taken.
class JsonBranchList {
 public:
  explicit JsonBranchList(TextBuffer& out) : out_(out) {}

  void operator()(const CountedRegion& branch) {
    if (branch.true_folded && branch.false_folded) return;
    if (!std::exchange(first_, false)) out_.Put(',');
    PutJsonRegion(branch, out_);
  }

 private:
  TextBuffer& out_;
  bool first_ = true;
};

void PutJsonDecision(const Decision& decision, TextBuffer& out) {
  const size_t true_vectors = std::ranges::count(decision.vectors, true, &TestVector::result);
  out.Put('[', decision.start.line, ',', decision.start.column, ',', decision.end.line, ',',
          decision.end.column, ',', true_vectors, ',', decision.vectors.size() - true_vectors, ',',
          decision.view, ",0,", static_cast<uint32_t>(RegionKind::kDecision), ',');
  PutJsonArray(decision.conditions, out,
               [&](const Condition& condition) { out.Put(JsonBool(condition.pair.has_value())); });
  out.Put(',');
  PutJsonArray(decision.vectors, out, [&](const TestVector& vector) {
    out.Put(R"({"conditions":)");
    PutJsonArray(vector.outcomes, out, [&](Outcome outcome) {
      out.Put(outcome == Outcome::kNotEvaluated ? "null" : JsonBool(outcome == Outcome::kTrue));
    });
    out.Put(R"(,"executed":true,"result":)", JsonBool(vector.result), '}');
  });
  out.Put(']');
}

void PutJsonSummary(const Summary& summary, TextBuffer& out) {
  const auto put = [&](absl::string_view key, const Tally& tally, bool with_missed) {
    out.Put(key, R"(:{"count":)", tally.total, R"(,"covered":)", tally.covered);
    if (with_missed) out.Put(R"(,"notcovered":)", tally.missed());
    out.Put(R"(,"percent":)", absl::StrFormat("%.17g", tally.Percent()), '}');
  };
  put(R"({"branches")", summary.branches, true);
  put(R"(,"functions")", summary.functions, false);
  put(R"(,"instantiations")", summary.instantiations, false);
  put(R"(,"lines")", summary.lines, false);
  put(R"(,"mcdc")", summary.conditions, true);
  put(R"(,"regions")", summary.regions, true);
  out.Put('}');
}

class JsonExporter {
 public:
  JsonExporter(const Report& report, const ExportOptions& options, TextBuffer& out)
      : report_(report), options_(options), out_(out), paths_(report.coverage.files.size()) {
    for (size_t i = 0; i < paths_.size(); ++i) {
      PutJsonString(report.coverage.files[i].path, paths_[i]);
    }
  }

  void PutDocument() {
    std::vector<uint32_t> files = report_.files;
    std::ranges::sort(files);
    const std::vector<Summary> summaries = SummarizeFiles(report_.coverage, files, report_.threads);
    out_.Put(R"({"data":[{"files":)");
    size_t done = 0;
    PutJsonArray(files, out_, [&](uint32_t file) { PutFile(file, summaries[done++]); });
    if (options_.details && options_.functions) {
      out_.Put(R"(,"functions":)");
      PutJsonArray(report_.coverage.functions, out_, [&](const Function& it) { PutFunction(it); });
    }
    out_.Put(R"(,"totals":)");
    PutJsonSummary(Total(summaries), out_);
    out_.Put(R"(}],"type":"llvm.coverage.json.export","version":"3.1.0"})");
  }

 private:
  void PutPaths(const Function& function, TextBuffer& out) const {
    PutJsonArray(function.files, out, [&](uint32_t file) { out.Put(paths_[file].text()); });
  }

  void PutFile(uint32_t file, const Summary& summary) {
    if (!options_.details) {
      out_.Put(R"({"filename":)", paths_[file].text());
    } else {
      const Listing listing = ListFile(report_.coverage, file);
      out_.Put(R"({"branches":)");
      PutJsonArray(listing.branches, out_, [&](const auto* it) { PutJsonRegion(*it, out_); });
      if (options_.expansions) {
        out_.Put(R"(,"expansions":)");
        PutJsonArray(listing.expansions, out_, [&](const Expansion& it) { PutExpansion(it); });
      }
      out_.Put(R"(,"filename":)", paths_[file].text(), R"(,"mcdc_records":)");
      PutJsonArray(listing.decisions, out_, [&](const auto* it) { PutJsonDecision(*it, out_); });
      out_.Put(R"(,"segments":)");
      PutJsonArray(listing.segments, out_, [&](const Segment& it) {
        out_.Put('[', it.start.line, ',', it.start.column, ',', JsonCount(it.count), ',',
                 JsonBool(it.has_count), ',', JsonBool(it.is_entry), ',', JsonBool(it.is_gap), ']');
      });
    }
    out_.Put(R"(,"summary":)");
    PutJsonSummary(summary, out_);
    out_.Put('}');
  }

  void PutExpansion(const Expansion& expansion) {
    const Function& function = *expansion.function;
    if (std::exchange(repeated_function_, &function) != &function) {
      repeated_paths_.Clear();
      repeated_regions_.Clear();
      PutPaths(function, repeated_paths_);
      PutJsonRegions(function.regions, repeated_regions_);
    }
    out_.Put(R"({"branches":[)");
    JsonBranchList list(out_);
    ForEachBranchUnder(function, expansion.region->expanded_view, path_,
                       [&list](const CountedRegion& branch) { list(branch); });
    out_.Put(R"(],"filenames":)", repeated_paths_.text(), R"(,"source_region":)");
    PutJsonRegion(*expansion.region, out_);
    out_.Put(R"(,"target_regions":)", repeated_regions_.text(), '}');
  }

  void PutFunction(const Function& function) {
    out_.Put(R"({"branches":[)");
    std::ranges::for_each(function.branches, JsonBranchList(out_));
    out_.Put(R"(],"count":)", JsonCount(function.count()), R"(,"filenames":)");
    PutPaths(function, out_);
    out_.Put(R"(,"mcdc_records":)");
    PutJsonArray(function.decisions, out_, [&](const Decision& it) { PutJsonDecision(it, out_); });
    out_.Put(R"(,"name":)");
    PutJsonString(function.name, out_);
    out_.Put(R"(,"regions":)");
    PutJsonRegions(function.regions, out_);
    out_.Put('}');
  }

  const Report& report_;
  const ExportOptions& options_;
  TextBuffer& out_;
  std::vector<TextBuffer> paths_;  // Of all files, as JSON.
  // What the expansions of one function all repeat.
  const Function* repeated_function_ = nullptr;
  TextBuffer repeated_paths_;
  TextBuffer repeated_regions_;
  std::vector<Position> path_;
};

}  // namespace

void WriteJson(const Report& report, const ExportOptions& options, TextBuffer& out) {
  JsonExporter(report, options, out).PutDocument();
}

}  // namespace profvet::coverage
