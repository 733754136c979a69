#include "sample/io/show.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/names.h"
#include "base/saturating.h"
#include "sample/io/output_order.h"

namespace profvet::sample {
namespace {

namespace layout = format::sample;

class FunctionPrinter {
 public:
  explicit FunctionPrinter(const Profile& profile)
      : profile_(profile), order_(profile.records, profile.names) {}

  std::string Print() && {
    for (const uint32_t index : order_.by_total()) {
      const Record& record = profile_.records[index];
      absl::StrAppend(&text_, "Function: ",
                      Printable(Spell(record.context, profile_.names, Radix::kDecimal)), ": ");
      PrintSamples(record.samples, "");
    }
    return std::move(text_);
  }

 private:
  std::string NameOf(Guid guid) const {
    return Printable(profile_.names.Spell(guid, Radix::kDecimal));
  }

  void PrintVtables(const Samples& samples, Location at, const std::string& indent) {
    const auto vtables = order_.ByName(TargetsAt(samples.vtables, at), scratch_);
    if (vtables.empty()) return;
    absl::StrAppend(&text_, indent, "  ", Spell(at), ": vtables: ");
    for (const Target& type : vtables) {
      absl::StrAppend(&text_, NameOf(type.symbol), ":", type.count, " ");
    }
    text_ += '\n';
  }

  void PrintLines(const Samples& samples, const std::string& indent) {
    absl::StrAppend(&text_, indent, "Samples collected in the function's body {\n");
    for (const Line& line : samples.lines) {
      absl::StrAppend(&text_, indent, "  ", Spell(line.at), ": ", line.count);
      const auto calls = order_.HottestFirst(TargetsAt(samples.calls, line.at), scratch_);
      if (!calls.empty()) text_ += ", calls:";
      for (const Target& call : calls) {
        absl::StrAppend(&text_, " ", NameOf(call.symbol), ":", call.count);
      }
      text_ += '\n';
      PrintVtables(samples, line.at, indent);
    }
    absl::StrAppend(&text_, indent, "}\n");
  }

  void PrintInlinees(const Samples& samples, const std::string& indent) {
    absl::StrAppend(&text_, indent, "Samples collected in inlined callsites {\n");
    const std::vector<const Inlinee*> inlinees = order_.Inlinees(samples);
    for (size_t i = 0; i < inlinees.size(); ++i) {
      const Inlinee& inlinee = *inlinees[i];
      absl::StrAppend(&text_, indent, "  ", Spell(inlinee.at),
                      ": inlined callee: ", NameOf(inlinee.callee), ": ");
      PrintSamples(inlinee.samples, indent + "    ");
      if (i + 1 == inlinees.size() || inlinees[i + 1]->at != inlinee.at) {
        PrintVtables(samples, inlinee.at, indent);
      }
    }
    absl::StrAppend(&text_, indent, "}\n");
  }

  void PrintSamples(const Samples& samples, const std::string& indent) {
    if (samples.checksum != 0) absl::StrAppend(&text_, "CFG checksum ", samples.checksum, "\n");
    absl::StrAppend(&text_, samples.total, ", ", samples.head, ", ", samples.lines.size(),
                    " sampled lines\n");
    if (samples.lines.empty()) {
      absl::StrAppend(&text_, indent, "No samples collected in the function's body\n");
    } else {
      PrintLines(samples, indent);
    }
    if (samples.inlinees.empty()) {
      absl::StrAppend(&text_, indent, "No inlined callsites in this function\n");
    } else {
      PrintInlinees(samples, indent);
    }
  }

  const Profile& profile_;
  OutputOrder order_;
  std::vector<Target> scratch_;
  std::string text_;
};

std::string FlagNames(const layout::SectionHeader& section) {
  struct FlagName {
    uint64_t type;  // 0 for any.
    uint64_t flag;
    const char* name;
  };
  constexpr FlagName kFlagNames[] = {
      {0, layout::kCompressed, "compressed"},
      {0, layout::kFlat, "flat"},
      {layout::kNames, layout::kNamesFixedLength, "fixlenmd5"},
      {layout::kNames, layout::kNamesMd5, "md5"},
      {layout::kNames, layout::kNamesUniqueSuffix, "uniq"},
      {layout::kSummary, layout::kSummaryPartial, "partial"},
      {layout::kSummary, layout::kSummaryContexts, "context"},
      {layout::kSummary, layout::kSummaryPreInlined, "preInlined"},
      {layout::kSummary, layout::kSummaryFlowSensitive, "fs-discriminator"},
      {layout::kOffsets, layout::kOffsetsOrdered, "ordered"},
      {layout::kMetadata, layout::kMetadataChecksums, "probe"},
      {layout::kMetadata, layout::kMetadataAttributes, "attr"}};
  uint64_t flags = section.flags;
  if (section.type == layout::kNames && (flags & layout::kNamesFixedLength) != 0) {
    flags &= ~layout::kNamesMd5;
  }
  std::vector<absl::string_view> names;
  for (const auto& [type, flag, name] : kFlagNames) {
    if ((type == 0 || type == section.type) && (flags & flag) != 0) names.emplace_back(name);
  }
  return absl::StrJoin(names, ",");
}

double PercentOf(uint64_t part, uint64_t whole) { return whole == 0 ? 0 : part * 100.0 / whole; }

}  // namespace

std::string TableRow(absl::Span<const size_t> columns, absl::Span<const std::string> cells) {
  std::string row;
  for (size_t i = 0; i < cells.size(); ++i) {
    row.resize(std::max(columns[i], i == 0 ? 0 : row.size() + 1), ' ');
    row += cells[i];
  }
  return row + "\n";
}

std::string ShowFunctions(const Profile& profile) { return FunctionPrinter(profile).Print(); }

std::string ShowSections(const std::vector<layout::SectionHeader>& sections, uint64_t file_size) {
  std::string text;
  uint64_t total = 0;
  for (const layout::SectionHeader& section : sections) {
    const layout::SectionKind* kind = layout::FindSectionKind(section.type);
    absl::StrAppendFormat(&text, "%s - Offset: %d, Size: %d, Flags: {%s}\n",
                          kind != nullptr ? kind->llvm_name : "UnknownSection", section.offset,
                          section.size, FlagNames(section));
    total += section.size;
  }
  absl::StrAppendFormat(&text, "Header Size: %d\nTotal Sections Size: %d\nFile Size: %d\n",
                        sections.empty() ? file_size : sections[0].offset, total, file_size);
  return text;
}

std::string ShowSymbolList(const Profile& profile) {
  if (profile.symbol_list.empty()) return "";
  std::string text = "======== Dump profile symbol list ========\n";
  for (const std::string& symbol : profile.symbol_list) {
    absl::StrAppend(&text, Printable(symbol), "\n");
  }
  return text;
}

std::string ShowSummary(const Summary& summary) {
  // LLVM never sets the internal count of a sample profile.
  std::string text = absl::StrFormat(
      "Total functions: %d\nMaximum function count: %d\nMaximum internal block count: 0\n"
      "Total number of blocks: %d\nTotal count: %d\nDetailed summary:\n",
      summary.functions, summary.largest_head, summary.counts, summary.total);
  for (const CutoffEntry& entry : summary.cutoffs) {
    absl::StrAppendFormat(
        &text, "%d blocks (%.2f%%) with count >= %d account for %0.6g%% of the total counts.\n",
        entry.num_counts, PercentOf(entry.num_counts, summary.counts), entry.min_count,
        PercentOf(entry.cutoff, kCutoffScale));
  }
  return text;
}

std::string ShowHotFunctions(const Profile& profile, const Summary& summary, uint64_t most) {
  constexpr size_t kColumns[] = {1, 24, 42, 58};
  const uint64_t threshold = summary.Threshold(kHotCutoff);
  uint64_t all_samples = 0;
  for (const Record& record : profile.records) {
    all_samples = SaturatingAdd(all_samples, record.samples.total);
  }
  std::string table =
      TableRow(kColumns, {"Total sample (%)", "Max sample", "Entry sample", "Function name"});
  uint64_t hot_functions = 0;
  uint64_t hot_samples = 0;
  const OutputOrder order(profile.records, profile.names);
  for (const uint32_t index : order.by_total()) {
    const auto& [context, samples] = profile.records[index];
    const uint64_t largest = StatisticsOf(samples, threshold).largest;
    if (largest < threshold) continue;
    hot_samples = SaturatingAdd(hot_samples, samples.total);
    if (++hot_functions > most && most != 0) continue;
    table += TableRow(
        kColumns,
        {absl::StrFormat("%d (%.2f%%)", samples.total, PercentOf(samples.total, all_samples)),
         absl::StrCat(largest), absl::StrCat(EntryEstimate(samples, profile.traits.contexts)),
         Printable(Spell(context, profile.names, Radix::kDecimal))});
  }
  return absl::StrFormat(
      "%d out of %d functions with profile (%.2f%%) are considered hot functions (max sample >= "
      "%d).\n%d out of %d profile counts (%.2f%%) are from hot functions.\n%s",
      hot_functions, profile.records.size(), PercentOf(hot_functions, profile.records.size()),
      threshold, hot_samples, all_samples, PercentOf(hot_samples, all_samples), table);
}

}  // namespace profvet::sample
