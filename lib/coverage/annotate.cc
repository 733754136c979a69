#include "coverage/annotate.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/names.h"
#include "coverage/colour.h"
#include "coverage/listing.h"
#include "coverage/sources.h"
#include "coverage/summary.h"
#include "coverage/tables.h"

namespace profvet::coverage {
namespace {

constexpr size_t kNumberWidth = 5;
constexpr size_t kCountWidth = 7;

// What follows the lines of a listing, each after the line that it belongs to.
struct Insets {
  struct Instantiation {
    uint32_t line;
    uint32_t function;
  };
  // Neighbours in the listing that belong to one line share a frame.
  template <typename T>
  struct Run {
    uint32_t line;
    absl::Span<const T* const> items;
  };

  std::vector<Expansion> expansions;
  std::vector<Instantiation> instantiations;
  std::vector<Run<CountedRegion>> branches;
  std::vector<Run<Decision>> decisions;
};

template <typename T, typename LineOf>
std::vector<Insets::Run<T>> RunsByLine(const std::vector<const T*>& items, LineOf line_of) {
  std::vector<Insets::Run<T>> runs;
  for (size_t first = 0, end = 0; first < items.size(); first = end) {
    const uint32_t line = line_of(*items[first]);
    while (end < items.size() && line_of(*items[end]) == line) ++end;
    runs.push_back({line, {&items[first], end - first}});
  }
  std::ranges::stable_sort(runs, {}, &Insets::Run<T>::line);
  return runs;
}

class Annotator {
 public:
  Annotator(const Report& report, SourceTexts& sources, TextBuffer& out)
      : report_(report), style_(report.style), sources_(sources), out_(out) {}

  // Returns whether there was anything to show. A page of its own gets a title.
  bool PutFile(uint32_t file, bool own_page) {
    std::vector<uint32_t> functions;
    if (report_.chosen) {
      functions = FunctionsOf(report_.coverage, file);
      std::erase_if(functions, [&](uint32_t index) { return !(*report_.chosen)[index]; });
      if (functions.empty()) return false;
    }
    if (sources_.LinesOf(file) == nullptr) return false;
    if (own_page) PutTitle();
    if (report_.chosen) {
      for (const uint32_t function : functions) PutFunction(function, 0);
    } else {
      if (own_page || report_.files.size() != 1) PutName(report_.coverage.files[file].path);
      PutWholeFile(file);
    }
    out_.Put('\n');
    return true;
  }

 private:
  void PutTitle() {
    if (!style_.title.empty()) PutHeading(style_.title, '\n');
    PutHeading("Coverage Report\n");
    if (!style_.created.empty()) PutHeading("Created: ", style_.created, '\n');
  }

  template <typename... Pieces>
  void PutHeading(const Pieces&... pieces) {
    PutColoured(style_.colour, Colour::kCyan, out_, pieces...);
  }

  void PutName(absl::string_view name) { PutHeading(Printable(WithoutDots(name)), ":\n"); }

  void PutWholeFile(uint32_t file) {
    const Listing listing = ListFile(report_.coverage, file);
    const uint32_t lines = sources_.LinesOf(file)->size();
    sources_.CheckLength(listing);
    Insets insets = InsetsOf(listing);
    if (style_.instantiations) insets.instantiations = InstantiationsIn(file);
    PutLines(listing, insets, 1, lines, 0);
  }

  void PutFunction(uint32_t index, unsigned depth) {
    const Function& function = report_.coverage.functions[index];
    PutName(report_.NameOf(index));
    PutPart(ListView(function, function.main_view), depth);
  }

  void PutPart(const Listing& listing, unsigned depth) {
    if (listing.segments.empty() || sources_.LinesOf(listing.file) == nullptr) return;
    PutLines(listing, InsetsOf(listing), listing.segments.front().start.line,
             listing.segments.back().start.line, depth);
  }

  Insets InsetsOf(const Listing& listing) {
    Insets insets;
    if (style_.expansions) {
      for (const Expansion& expansion : listing.expansions) {
        const uint32_t view = expansion.region->expanded_view;
        if (!expansion.function->RegionsIn(view).empty() &&
            sources_.LinesOf(expansion.function->files[view]) != nullptr) {
          insets.expansions.push_back(expansion);
        }
      }
      std::ranges::stable_sort(insets.expansions, {}, [](auto& it) { return it.region->start; });
    }
    if (style_.branches != BranchStyle::kNone) {
      insets.branches = RunsByLine(listing.branches, [](auto& it) { return it.start.line; });
    }
    if (style_.decisions) {
      insets.decisions = RunsByLine(listing.decisions, [](auto& it) { return it.end.line; });
    }
    return insets;
  }

  std::vector<Insets::Instantiation> InstantiationsIn(uint32_t file) const {
    std::vector<Insets::Instantiation> all;
    for (const Group& group : GroupsOf(report_.coverage, file)) {
      if (group.functions.size() < 2) continue;
      for (const uint32_t index : group.functions) {
        const Function& function = report_.coverage.functions[index];
        uint32_t last_line = 0;
        for (const CountedRegion& region : function.RegionsIn(function.regions.front().view)) {
          last_line = std::max(last_line, region.end.line);
        }
        all.push_back({last_line, index});
      }
    }
    std::ranges::stable_sort(all, {}, &Insets::Instantiation::line);
    return all;
  }

  void PutLines(const Listing& listing, const Insets& insets, uint32_t first, uint32_t last,
                unsigned depth) {
    const TextLines& texts = *sources_.LinesOf(listing.file);
    LineWalker walker(listing.segments);
    for (uint32_t number = std::max(first, 1U); number <= last && number <= texts.size();
         ++number) {
      const Line line = walker.At(number);
      const absl::string_view text = texts[number - 1];
      const auto expansions = std::ranges::equal_range(
          insets.expansions, number, {}, [](const Expansion& it) { return it.region->start.line; });
      PutMargin(line, depth);
      PutSource(text, line, expansions.empty() ? 0 : expansions.front().region->start.column);
      if (style_.region_counts) PutRegionCounts(line, depth);
      for (const Expansion& expansion : expansions) {
        PutDivider(depth);
        if (&expansion != &expansions.front()) {  // The line again, to show which macro is meant.
          PutIndent(depth);
          out_.Repeat(' ', MarginWidth() + (depth > 0 ? 1 : 0));
          PutSource(text, line, expansion.region->start.column);
          PutDivider(depth);
        }
        Listing inner = ListView(*expansion.function, expansion.region->expanded_view);
        inner.decisions.clear();
        PutPart(inner, depth + 2);
      }
      if (PutOtherInsets(insets, number, depth) || !expansions.empty()) PutDivider(depth);
    }
  }

  // Returns whether there were any.
  bool PutOtherInsets(const Insets& insets, uint32_t number, unsigned depth) {
    bool any = false;
    const auto put_each = [&](const auto& all, auto put) {
      for (const auto& inset :
           std::ranges::equal_range(all, number, {}, [](const auto& it) { return it.line; })) {
        PutDivider(depth);
        put(inset);
        any = true;
      }
    };
    put_each(insets.instantiations, [&](auto& it) { PutInstantiation(it.function, depth + 1); });
    put_each(insets.branches, [&](auto& run) {
      for (const CountedRegion* branch : run.items) PutBranch(*branch, depth + 1);
    });
    put_each(insets.decisions, [&](auto& run) {
      for (const Decision* decision : run.items) PutDecision(*decision, depth + 1);
    });
    return any;
  }

  size_t MarginWidth() const {
    return kNumberWidth + 1 + (style_.line_counts ? kCountWidth + 1 : 0);
  }

  void PutIndent(unsigned depth) {
    for (; depth > 0; --depth) out_.Put("  |");
  }

  void PutDivider(unsigned depth) {
    PutIndent(depth);
    out_.Put("  ");
    out_.Repeat('-', MarginWidth() + 4);
    out_.Put('\n');
  }

  std::string Shown(uint64_t count) const {
    const bool binary = style_.binary_counts || report_.coverage.one_byte_counters;
    return ShortCount(binary ? std::min<uint64_t>(count, 1) : count);
  }

  void PutMargin(const Line& line, unsigned depth) {
    PutIndent(depth);
    out_.Put(absl::StrFormat("%*u|", kNumberWidth, line.number));
    if (!style_.line_counts) return;
    const std::string count = line.mapped ? Shown(line.count) : "";
    out_.Repeat(' ', kCountWidth - count.size());
    PutColoured(style_.colour && line.has_several_regions, Colour::kMagenta, out_, count);
    out_.Put('|');
  }

  void PutPiece(absl::string_view text, Colour colour) {
    if (!style_.escape_source) return PutColoured(style_.colour, colour, out_, text);
    const auto escape = [](std::string* to, absl::string_view part) { *to += Printable(part); };
    PutColoured(style_.colour, colour, out_,
                absl::StrJoin(absl::StrSplit(text, '\t'), "\t", escape));
  }

  // Code that never ran is red, and the macro at `expansion_column` is cyan.
  void PutSource(absl::string_view text, const Line& line, uint32_t expansion_column) {
    const auto never_ran = [](const Segment& it) { return it.has_count && it.count == 0; };
    Colour colour = Colour::kNone;
    if (line.wrapped != nullptr && never_ran(*line.wrapped) && !line.wrapped->is_gap) {
      colour = Colour::kOnRed;
    }
    size_t done = 0;
    for (const Segment& segment : style_.colour ? line.segments : absl::Span<const Segment>()) {
      const size_t end = std::clamp<size_t>(segment.start.column, done + 1, text.size() + 1) - 1;
      PutPiece(text.substr(done, end - done), colour);
      done = end;
      if (never_ran(segment) && (!segment.is_gap || colour == Colour::kOnRed)) {
        colour = Colour::kOnRed;
      } else {
        colour = done + 1 == expansion_column ? Colour::kOnCyan : Colour::kNone;
      }
    }
    PutPiece(text.substr(done), colour);
    out_.Put('\n');
  }

  // Marks the regions that start and end on the line, if their counts differ from the line's.
  void PutRegionCounts(const Line& line, unsigned depth) {
    constexpr uint32_t kLastColumn = 1 << 20;
    if (line.segments.empty()) return;
    const absl::Span<const Segment> segments = line.segments.first(line.segments.size() - 1);
    const auto differs = [&](const Segment& it) { return it.is_entry && it.count != line.count; };
    if (std::ranges::none_of(segments, [&](auto& it) { return differs(it) && it.has_count; }))
      return;
    PutIndent(depth);
    out_.Repeat(' ', MarginWidth());
    size_t column = 1;
    for (const Segment& segment : segments) {
      if (!differs(segment) || segment.start.column > kLastColumn) continue;
      if (segment.start.column > column) out_.Repeat(' ', segment.start.column - column);
      const std::string count = ShortCount(segment.count);
      out_.Put('^', count);
      column = segment.start.column + 1 + count.size();
    }
    out_.Put('\n');
  }

  void PutInstantiation(uint32_t function, unsigned depth) {
    PutIndent(depth);
    out_.Put(' ');
    if (report_.coverage.functions[function].count() > 0) return PutFunction(function, depth);
    PutColoured(style_.colour, Colour::kRed, out_,
                "Unexecuted instantiation: ", Printable(report_.NameOf(function)), '\n');
  }

  void PutBranch(const CountedRegion& branch, unsigned depth) {
    PutIndent(depth);
    out_.Put("  Branch (", branch.start.line, ':', branch.start.column, "): [");
    if (branch.true_folded && branch.false_folded) return out_.Put("Folded - Ignored]\n");
    const double total = static_cast<double>(branch.count) + branch.false_count;
    const auto side = [&](absl::string_view name, uint64_t count, bool folded) -> std::string {
      if (folded) return "Folded";
      if (style_.branches == BranchStyle::kCount) return absl::StrCat(name, ": ", Shown(count));
      return absl::StrFormat("%s: %.2f%%", name, total == 0 ? 0 : 100.0 * count / total);
    };
    out_.Put(side("True", branch.count, branch.true_folded), ", ",
             side("False", branch.false_count, branch.false_folded), "]\n");
  }

  void PutDecision(const Decision& decision, unsigned depth) {
    const auto line = [&](const auto&... pieces) {
      PutIndent(depth);
      out_.Put(pieces..., '\n');
    };
    const std::vector<Condition>& conditions = decision.conditions;
    line("---> MC/DC Decision Region (", decision.start.line, ':', decision.start.column, ") to (",
         decision.end.line, ':', decision.end.column, ')');
    line();
    line("  Number of Conditions: ", conditions.size());
    std::vector<std::string> names;
    for (const Condition& condition : conditions) {
      names.push_back(absl::StrCat("C", names.size() + 1));
      line("     Condition ", names.back(), " --> (", condition.start.line, ':',
           condition.start.column, ')');
    }
    line();
    line("  Executed MC/DC Test Vectors:");
    line();
    line("     ", decision.vectors.empty() ? "None." : absl::StrJoin(names, ", ") + "    Result");
    for (size_t row = 0; row < decision.vectors.size(); ++row) {
      const TestVector& vector = decision.vectors[row];
      std::string outcomes;
      for (size_t i = 0; i < conditions.size(); ++i) {
        if (i > 0) outcomes += ",  ";
        outcomes += conditions[i].folded ? 'C' : "FT-"[static_cast<int>(vector.outcomes[i])];
      }
      line("  ", row + 1, " { ", outcomes, "  = ", vector.result ? 'T' : 'F', "      }");
    }
    line();
    Tally tally;
    for (size_t i = 0; i < conditions.size(); ++i) {
      const auto& pair = conditions[i].pair;
      if (!conditions[i].folded) tally.Add(pair.has_value());
      line("  ", names[i], "-Pair: ",
           conditions[i].folded ? "constant folded"
           : pair ? absl::StrCat("covered: (", (*pair)[0] + 1, ",", (*pair)[1] + 1, ")")
                  : "not covered");
    }
    PutIndent(depth);
    out_.Put("  MC/DC Coverage for Decision: ");
    const float percent = tally.Percent();  // llvm-cov rounds it to this precision first.
    PutColoured(style_.colour && percent < 100, Colour::kOnRed, out_,
                absl::StrFormat("%.2f%%", percent));
    out_.Put('\n');
    line();
  }

  const Report& report_;
  const Style& style_;
  SourceTexts& sources_;
  TextBuffer& out_;
};

}  // namespace

Status WriteAnnotated(const Report& report, TextBuffer& out, Findings& findings) {
  SourceTexts sources(report, findings);
  std::vector<uint32_t> files = report.files;
  if (report.chosen) std::ranges::sort(files);
  for (const uint32_t file : files) Annotator(report, sources, out).PutFile(file, false);
  return sources.shortage();
}

Status WriteAnnotatedFolder(const Report& report, const std::string& folder, Findings& findings) {
  SourceTexts sources(report, findings);
  TextBuffer page;
  for (const uint32_t file : report.files) {
    page.Clear();
    const bool shown = Annotator(report, sources, page).PutFile(file, true);
    RETURN_IF_ERROR(sources.shortage());
    if (!shown) continue;
    const std::string name = PagePath(report.coverage.files[file].path, ".txt");
    RETURN_IF_ERROR(WritePage(absl::StrCat(folder, "/", name), page.text()));
  }
  page.Clear();
  WriteFileTable(report, page);
  PutColoured(report.style.colour, Colour::kCyan, page, "\nGenerated by profvet");
  return WritePage(folder + "/index.txt", page.text());
}

}  // namespace profvet::coverage
