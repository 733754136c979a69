#include "coverage/tables.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "base/names.h"
#include "coverage/colour.h"
#include "coverage/listing.h"
#include "coverage/summary.h"

namespace profvet::coverage {
namespace {

constexpr size_t kNarrowestNames = 25;

// Three columns: the total, what is missed, and the percentage.
struct Measure {
  Tally Summary::* tally;
  bool Style::* shown;  // Null if it always is.
  std::array<absl::string_view, 3> headings;
  std::array<int, 3> widths;
  Tally Summary::* coloured_by;
  bool colours_missed = true;
};

// clang-format off
constexpr Measure kFileMeasures[] = {
    {&Summary::regions, &Style::region_summary,
     {"Regions", "Missed Regions", "Cover"}, {12, 18, 10}, &Summary::regions},
    {&Summary::functions, nullptr,
     {"Functions", "Missed Functions", "Executed"}, {12, 18, 10}, &Summary::functions, false},
    {&Summary::instantiations, &Style::instantiation_summary,
     {"Instantiations", "Missed Insts.", "Executed"}, {16, 16, 10}, &Summary::instantiations, false},
    {&Summary::lines, nullptr,
     {"Lines", "Missed Lines", "Cover"}, {12, 18, 10}, &Summary::lines},
    {&Summary::branches, &Style::branch_summary,
     {"Branches", "Missed Branches", "Cover"}, {12, 18, 10}, &Summary::lines},
    {&Summary::conditions, &Style::mcdc_summary,
     {"MC/DC Conditions", "Missed Conditions", "Cover"}, {20, 21, 10}, &Summary::lines},
};
constexpr Measure kFunctionMeasures[] = {
    {&Summary::regions, nullptr,
     {"Regions", "Miss", "Cover"}, {10, 8, 8}, &Summary::regions},
    {&Summary::lines, nullptr,
     {"Lines", "Miss", "Cover"}, {10, 8, 8}, &Summary::lines},
    {&Summary::branches, &Style::branch_summary,
     {"Branches", "Miss", "Cover"}, {10, 8, 8}, &Summary::lines},
    {&Summary::conditions, &Style::mcdc_summary,
     {"MC/DC Conditions", "Miss", "Cover"}, {20, 8, 8}, &Summary::lines},
};
// clang-format on

Colour ColourOf(const Tally& tally) {
  if (tally.missed() == 0) return Colour::kGreen;
  return tally.Percent() >= 80 ? Colour::kYellow : Colour::kRed;
}

class Table {
 public:
  enum Rows { kOfFiles, kOfFunctions };

  Table(Rows rows, const Style& style, TextBuffer& out)
      : rows_(rows), colour_(style.colour), out_(out) {
    for (const Measure& measure :
         rows == kOfFiles ? absl::MakeSpan(kFileMeasures) : absl::MakeSpan(kFunctionMeasures)) {
      if (measure.shown == nullptr || style.*measure.shown) measures_.push_back(measure);
    }
  }

  void MakeRoomFor(absl::string_view name) { name_width_ = std::max(name_width_, name.size()); }

  void PutHeadings() {
    PutName(rows_ == kOfFiles ? "Filename" : "Name");
    for (const Measure& measure : measures_) {
      for (size_t i = 0; i < 3; ++i) {
        out_.Put(absl::StrFormat("%*s", measure.widths[i], measure.headings[i]));
      }
    }
    out_.Put('\n');
    PutRule();
  }

  void PutRule() {
    out_.Repeat('-', name_width_);
    for (const Measure& measure : measures_) {
      for (const int width : measure.widths) out_.Repeat('-', width);
    }
    out_.Put('\n');
  }

  void PutRow(absl::string_view name, const Summary& summary) {
    PutName(name);
    for (const Measure& measure : measures_) {
      const Tally& tally = summary.*measure.tally;
      const Colour colour = ColourOf(summary.*measure.coloured_by);
      out_.Put(absl::StrFormat("%*u", measure.widths[0], tally.total));
      PutColoured(colour_ && measure.colours_missed, colour, out_,
                  absl::StrFormat("%*u", measure.widths[1], tally.missed()));
      if (rows_ == kOfFiles && tally.total == 0) {
        out_.Put(absl::StrFormat("%*s", measure.widths[2], "-"));
      } else {
        PutColoured(colour_, rows_ == kOfFiles ? colour : ColourOf(tally), out_,
                    absl::StrFormat("%*.2f%%", measure.widths[2] - 1, tally.Percent()));
      }
    }
    out_.Put('\n');
  }

 private:
  void PutName(absl::string_view name) {
    out_.Put(name);
    out_.Repeat(' ', name_width_ - std::min(name_width_, name.size()));
  }

  Rows rows_;
  bool colour_;
  TextBuffer& out_;
  std::vector<Measure> measures_;
  size_t name_width_ = kNarrowestNames;
};

// The length of the folder that holds all of the files, if there are several.
size_t SharedFolderLength(const Report& report) {
  if (report.files.size() < 2) return 0;
  absl::string_view shared = report.coverage.files[report.files[0]].path;
  for (const uint32_t file : report.files) {
    const std::string& path = report.coverage.files[file].path;
    shared = shared.substr(0, std::ranges::mismatch(shared, path).in1 - shared.begin());
  }
  return shared.rfind('/') + 1;
}

}  // namespace

void WriteFileTable(const Report& report, TextBuffer& out) {
  const std::vector<Summary> summaries =
      SummarizeFiles(report.coverage, report.files, report.threads, report.Chosen());
  Table table(Table::kOfFiles, report.style, out);
  const size_t shared = SharedFolderLength(report);
  std::vector<std::string> names;
  for (const uint32_t file : report.files) {
    names.push_back(Printable(report.coverage.files[file].path.substr(shared)));
    table.MakeRoomFor(names.back());
  }
  table.PutHeadings();
  std::vector<size_t> without_functions;
  for (size_t i = 0; i < names.size(); ++i) {
    if (summaries[i].functions.total == 0) {
      without_functions.push_back(i);
    } else {
      table.PutRow(WithoutDots(names[i]), summaries[i]);
    }
  }
  if (!without_functions.empty() && !report.chosen) {
    out.Put("\nFiles which contain no functions:\n");
    for (const size_t i : without_functions) table.PutRow(WithoutDots(names[i]), summaries[i]);
  }
  table.PutRule();
  table.PutRow("TOTAL", Total(summaries));
}

void WriteFunctionTables(const Report& report, TextBuffer& out) {
  Table table(Table::kOfFunctions, report.style, out);
  SegmentBuilder builder;
  for (const uint32_t file : report.files) {
    const std::vector<uint32_t> functions = FunctionsOf(report.coverage, file);
    for (const uint32_t index : functions) table.MakeRoomFor(Printable(report.NameOf(index)));
    out.Put(file == report.files[0] ? "" : "\n", "File '",
            Printable(report.coverage.files[file].path), "':\n");
    table.PutHeadings();
    Summary total;
    for (const uint32_t index : functions) {
      const Summary summary = SummarizeFunction(report.coverage.functions[index], builder);
      table.PutRow(Printable(report.NameOf(index)), summary);
      total += summary;
    }
    if (functions.empty()) continue;
    table.PutRule();
    table.PutRow("TOTAL", total);
  }
}

}  // namespace profvet::coverage
