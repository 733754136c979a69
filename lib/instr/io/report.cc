#include "instr/io/report.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/names.h"
#include "instr/io/summary.h"
#include "instr/io/text_writer.h"

namespace profvet::instr {
namespace {

struct KindWording {
  format::ValueKind kind;
  const char* site_count;
  const char* results;
  const char* statistics;
};

// In the order of the report.
constexpr KindWording kKindWordings[] = {
    {format::kCallTarget, "Indirect Call Site Count", "Indirect Target Results",
     "indirect call sites"},
    {format::kVtableTarget, "Number of instrumented vtables", "VTable Results", "vtable"},
    {format::kMemopSize, "Number of Memory Intrinsics Calls", "Memory Intrinsic Size Results",
     "memory intrinsic calls sizes"},
};

constexpr uint64_t kHotCutoff = 990000;

class Reporter {
 public:
  Reporter(const Profile& profile, const ReportOptions& options)
      : profile_(profile),
        options_(options),
        is_ir_((profile.flags & format::kIrLevel) != 0),
        names_(profile) {
    for (const Name& name : profile.callee_names) names_.Add(name);
  }

  std::string Run() {
    if (options_.text && is_ir_) Line(":ir");
    if (!options_.text && options_.list_below_cutoff) {
      Line("The list of functions with the maximum counter less than ", options_.value_cutoff, ":");
    }
    for (const Record& record : profile_.records) {
      if (!is_ir_ || record.IsContextSensitive() == options_.context_sensitive) Visit(record);
    }
    if (options_.text || options_.covered) return std::move(out_);
    const Summary summary =
        options_.cutoffs.empty() ? summary_.Finish() : summary_.Finish(options_.cutoffs);
    Totals(summary);
    Hottest();
    for (const KindWording& wording : kKindWordings) SiteStatistics(wording);
    if (options_.detailed_summary) DetailedSummary(summary);
    Attachments();
    return std::move(out_);
  }

 private:
  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    absl::StrAppend(&out_, pieces..., "\n");
  }

  void Visit(const Record& record) {
    const absl::string_view name = record.name.text();
    const bool selected = options_.all_functions || (!options_.function.empty() &&
                                                     absl::StrContains(name, options_.function));
    if (options_.text) {
      if (selected) AppendRecordText(record, names_, out_);
      return;
    }
    summary_.Add(record);
    const uint64_t largest = std::ranges::max(record.counters);
    if (options_.covered) {
      if (largest > 0) Line(Printable(name));
    } else if (record.IsPseudo()) {
      if (selected) {
        Heading(record, record.counters[0] == UINT64_MAX ? "    <PseudoHot>" : "    <PseudoWarm>");
      }
    } else if (largest < options_.value_cutoff) {
      ++below_cutoff_;
      if (!options_.list_below_cutoff) return;
      Line("  ", Printable(name), ": (Max = ", largest,
           " Sum = ", std::accumulate(record.counters.begin(), record.counters.end(), uint64_t{0}),
           ")");
    } else if (!options_.list_below_cutoff) {
      if (options_.top > 0 || options_.hot_functions) by_largest_.emplace_back(largest, name);
      if (selected) Function(record);
    }
  }

  void Heading(const Record& record, const char* mark) {
    if (shown_++ == 0) Line("Counters:");
    Line("  ", Printable(record.name.text()), ":");
    Line("    Hash: 0x", absl::Hex(record.hash, absl::kZeroPad16));
    Line("    Counters: ", record.counters.size(), mark);
  }

  void Function(const Record& record) {
    Heading(record, "");
    if (!is_ir_) Line("    Function count: ", record.counters[0]);
    const auto wanted = [&](const KindWording& wording) {
      return options_.values[wording.kind] &&
             (wording.kind != format::kMemopSize || !record.sites[wording.kind].empty());
    };
    for (const KindWording& wording : kKindWordings) {
      if (wanted(wording)) {
        Line("    ", wording.site_count, ": ", record.sites[wording.kind].size());
      }
    }
    if (options_.counts) {
      Line("    Block counts: [",
           absl::StrJoin(absl::MakeSpan(record.counters).subspan(is_ir_ ? 0 : 1), ", "), "]");
    }
    for (const KindWording& wording : kKindWordings) {
      if (!wanted(wording)) continue;
      Line("    ", wording.results, ":");
      Sites(record, wording.kind);
    }
  }

  void Sites(const Record& record, format::ValueKind kind) {
    for (size_t index = 0; const ValueSite& site : record.sites[kind]) {
      ++sites_by_size_[kind][site.size()];
      double total = 0;
      for (const ValueCount& entry : site) total += static_cast<double>(entry.count);
      for (const auto [value, count] : site) {
        const std::string target = kind == format::kMemopSize ? absl::StrFormat("%4d", value)
                                                              : Printable(names_.Find(value));
        absl::StrAppendFormat(&out_, "\t[ %2d, %s, %10d ] (%.2f%%)\n", index, target, count,
                              count * 100.0 / std::max(total, 1.0));
      }
      ++index;
    }
  }

  void Totals(const Summary& summary) {
    if (is_ir_) {
      Line("Instrumentation level: IR  entry_first = ", (profile_.flags & format::kEntryFirst) != 0,
           "  instrument_loop_entries = ", (profile_.flags & format::kLoopEntries) != 0);
    } else {
      Line("Instrumentation level: Front-end");
    }
    if (options_.all_functions || !options_.function.empty()) Line("Functions shown: ", shown_);
    Line("Total functions: ", summary.num_records);
    Line("Maximum function count: ", summary.max_first_counter);
    Line("Maximum internal block count: ", summary.max_inner_counter);
    Line("Total number of blocks: ", summary.num_counters);
    Line("Total count: ", summary.total);
    if (options_.value_cutoff == 0) return;
    Line("Number of functions with maximum count (< ", options_.value_cutoff, "): ", below_cutoff_);
    Line("Number of functions with maximum count (>= ", options_.value_cutoff,
         "): ", summary.num_records - below_cutoff_);
  }

  void Hottest() {
    std::ranges::stable_sort(by_largest_, std::greater(), &Largest::first);
    if (options_.top > 0) {
      Line("Top ", options_.top, " functions with the largest internal block counts: ");
      for (const auto& [count, name] : absl::MakeSpan(by_largest_).subspan(0, options_.top)) {
        Line("  ", Printable(name), ", max count = ", count);
      }
    }
    if (!options_.hot_functions) return;
    const uint64_t threshold = summary_.Finish({kHotCutoff}).cutoffs[0].min_count;
    Line("# Hot count threshold: ", threshold);
    for (const auto& [count, name] : by_largest_) {
      if (count >= threshold) Line(Printable(name));
    }
  }

  void SiteStatistics(const KindWording& wording) {
    if (shown_ == 0 || !options_.values[wording.kind]) return;
    uint64_t with_values = 0;
    uint64_t values = 0;
    std::string histogram;
    for (const auto& [size, sites] : sites_by_size_[wording.kind]) {
      if (size == 0) continue;
      with_values += sites;
      values += size * sites;
      absl::StrAppend(&histogram, "\t", size, ", ", sites, "\n");
    }
    Line("Statistics for ", wording.statistics, " profile:");
    Line("  Total number of sites: ", with_values + sites_by_size_[wording.kind][0]);
    Line("  Total number of sites with values: ", with_values);
    Line("  Total number of profiled values: ", values);
    absl::StrAppend(&out_, "  Value sites histogram:\n\tNumTargets, SiteCount\n", histogram);
  }

  void DetailedSummary(const Summary& summary) {
    Line("Detailed summary:");
    for (const CutoffEntry& entry : summary.cutoffs) {
      // In single precision, to round as LLVM does.
      const float blocks = 100.F * entry.num_counts / std::max<uint64_t>(summary.num_counters, 1);
      const float share = static_cast<float>(entry.cutoff) / kCutoffScale * 100;
      absl::StrAppendFormat(
          &out_, "%d blocks (%.2f%%) with count >= %d account for %.6g%% of the total counts.\n",
          entry.num_counts, blocks, entry.min_count, share);
    }
  }

  void Attachments() {
    const bool is_text = profile_.origin.encoding == Encoding::kText;
    if (options_.binary_ids && !is_text &&
        (profile_.origin.encoding == Encoding::kIndexed || !profile_.binary_ids.empty())) {
      Line("Binary IDs: ");
      for (const std::string& id : profile_.binary_ids) Line(absl::BytesToHexString(id));
    }
    if (options_.version) Line("Profile version: ", profile_.origin.version);
    if (!options_.traces) return;
    Line("Temporal Profile Traces (samples=", profile_.traces.size(),
         " seen=", profile_.trace_stream_size, "):");
    for (size_t index = 0; const Trace& trace : profile_.traces) {
      Line("  Temporal Profile Trace ", index++, " (weight=", trace.weight,
           " count=", trace.name_refs.size(), "):");
      for (const uint64_t ref : trace.name_refs) Line("    ", Printable(names_.Find(ref)));
    }
  }

  using Largest = std::pair<uint64_t, absl::string_view>;

  const Profile& profile_;
  const ReportOptions& options_;
  const bool is_ir_;
  NameIndex names_;
  SummaryBuilder summary_;
  uint64_t shown_ = 0;
  uint64_t below_cutoff_ = 0;
  std::vector<Largest> by_largest_;
  std::array<std::map<uint64_t, uint64_t>, format::kValueKinds> sites_by_size_;
  std::string out_;
};

}  // namespace

std::string Report(const Profile& profile, const ReportOptions& options) {
  return Reporter(profile, options).Run();
}

}  // namespace profvet::instr
