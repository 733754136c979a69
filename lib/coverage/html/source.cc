// A listing is a row for each line. Below a row come its insets: findings, decisions,
// and further listings for the macros that it uses and the instantiations that end on it.

#include "coverage/html/source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/names.h"
#include "base/saturating.h"
#include "coverage/html/conditions.h"

namespace profvet::coverage::html {
namespace {

struct LineRange {
  uint32_t first = 1;
  uint32_t last = 0;
};

LineRange LinesOfView(const Function& function, uint32_t view) {
  LineRange range{UINT32_MAX, 0};
  for (const CountedRegion& region : function.RegionsIn(view)) {
    range = {std::min(range.first, region.start.line), std::max(range.last, region.end.line)};
  }
  return range;
}

bool IsUncovered(const Segment* segment) {
  return segment != nullptr && segment->has_count && segment->count == 0 && !segment->is_gap;
}

// Removes the items at the front of `rest` that are on or before `line`, and gives them.
template <typename T, typename LineOf>
absl::Span<const T> TakeUpTo(uint32_t line, absl::Span<const T>& rest, LineOf line_of) {
  size_t size = 0;
  while (size < rest.size() && line_of(rest[size]) <= line) ++size;
  const absl::Span<const T> taken = rest.first(size);
  rest.remove_prefix(size);
  return taken;
}

// Calls visit(text, segment) for each piece of a line. The first piece's segment may be null.
template <typename Visitor>
void ForEachPiece(absl::string_view text, const Line& line, Visitor visit) {
  const Segment* current = line.wrapped;
  uint32_t column = 1;
  for (const Segment& next : line.segments) {
    visit(Columns(text, column, next.start.column), current);
    current = &next;
    column = next.start.column;
  }
  visit(Columns(text, column, UINT32_MAX), current);
}

struct GroupEnd {
  uint32_t line;
  const Group* group;
};

// What a listing of a whole file has beyond that of a function or a macro.
struct Extras {
  absl::Span<const Suspect> suspects;
  absl::Span<const GroupEnd> group_ends;
};

class SourceWriter {
 public:
  SourceWriter(const Report& report, SourceTexts& sources, absl::string_view id_prefix,
               TextBuffer& out)
      : report_(report), style_(report.style), sources_(sources), id_prefix_(id_prefix), out_(out) {
    style_.binary_counts |= report.coverage.one_byte_counters;
  }

  // Only the first `lines` of the source have rows that can be linked to.
  void PutFunctionTable(absl::Span<const Group> groups, size_t lines);
  void PutWholeFile(const Listing& listing, absl::Span<const Group> groups,
                    absl::Span<const Suspect> suspects);
  void PutChosenFunctions(absl::Span<const Group> groups, absl::Span<const Suspect> suspects);
  void PutWithoutSource(const Listing& listing, absl::Span<const Suspect> suspects);

 private:
  // A browser lays out only the blocks that are in view. style.css estimates their height.
  static constexpr uint32_t kRowsInBlock = 500;

  const Function& FunctionAt(uint32_t index) const { return report_.coverage.functions[index]; }
  void PutName(uint32_t function) {
    out_.Put("<code>");
    PutText(Demangle(report_.NameOf(function)), out_);
    out_.Put("</code>");
  }

  void PutListing(Listing listing, LineRange range, Extras extras);
  void BeginRow(absl::string_view text, const Line& line, bool misses_more, bool suspect);
  void PutCode(absl::string_view text, const Line& line);
  void PutView(const Function& function, uint32_t view);
  void PutExpansion(const Expansion& expansion, const TextLines& lines);
  void PutInstantiations(const Group& group);

  const Report& report_;
  Style style_;
  SourceTexts& sources_;
  const absl::string_view id_prefix_;
  TextBuffer& out_;
  SegmentBuilder builder_;
  const Rule* last_explained_ = nullptr;
  uint32_t depth_ = 0;        // Of listings within the outermost.
  uint32_t last_anchor_ = 0;  // The listings of chosen functions may repeat a line.
};

void SourceWriter::PutFunctionTable(absl::Span<const Group> groups, size_t lines) {
  if (groups.empty()) return;
  std::vector<uint64_t> calls;
  for (const Group& group : groups) {
    uint64_t& sum = calls.emplace_back();
    for (const uint32_t it : group.functions) sum = SaturatingAdd(sum, FunctionAt(it).count());
  }
  out_.Put(R"(<details class="functions"><summary>)", Plural(groups.size(), "function"));
  if (const size_t unused = std::ranges::count(calls, 0)) {
    out_.Put(R"( <span class="badge missed">)", unused, " never ran</span>");
  }
  out_.Put("</summary><table><thead><tr><th>Line</th><th>Calls</th><th>Name</th></tr></thead>\n");
  for (size_t i = 0; i < groups.size(); ++i) {
    const uint32_t line = groups[i].start.line;
    out_.Put("<tr><td><a");
    if (line <= lines) out_.Put(R"( href="#)", id_prefix_, 'L', line, '"');
    out_.Put('>', line, "</a></td><td", calls[i] == 0 ? R"( class="never">)" : ">",
             ShownCount(calls[i], style_), "</td><td>");
    PutName(groups[i].functions.front());
    if (const size_t more = groups[i].functions.size() - 1) out_.Put(" and ", more, " more");
    out_.Put("</td></tr>\n");
  }
  out_.Put("</table></details>\n");
}

void SourceWriter::PutWholeFile(const Listing& listing, absl::Span<const Group> groups,
                                absl::Span<const Suspect> suspects) {
  std::vector<GroupEnd> ends;
  for (const Group& group : groups) {
    if (!style_.instantiations || group.functions.size() < 2) continue;
    const Function& function = FunctionAt(group.functions.front());
    ends.push_back({LinesOfView(function, function.main_view).last, &group});
  }
  std::ranges::stable_sort(ends, {}, &GroupEnd::line);
  PutListing(listing, {1, UINT32_MAX}, {suspects, ends});
}

void SourceWriter::PutChosenFunctions(absl::Span<const Group> groups,
                                      absl::Span<const Suspect> suspects) {
  for (const Group& group : groups) {
    for (const uint32_t index : group.functions) {
      const Function& function = FunctionAt(index);
      const LineRange range = LinesOfView(function, function.main_view);
      const auto* first = std::ranges::lower_bound(suspects, range.first, {}, &Suspect::line);
      out_.Put("<h2>");
      PutName(index);
      out_.Put("</h2>\n");
      PutListing(ListView(function, function.main_view), range,
                 {suspects.subspan(first - suspects.begin())});
    }
  }
}

void SourceWriter::PutWithoutSource(const Listing& listing, absl::Span<const Suspect> suspects) {
  std::vector<LineRange> missed;
  ForEachMappedRun(listing.segments, [&](uint32_t first, uint32_t last, uint64_t count) {
    if (count > 0) return;
    if (missed.empty() || missed.back().last + 1 != first) missed.push_back({first});
    missed.back().last = last;
  });
  out_.Put("<p>", missed.empty() ? "Every line ran" : "Lines that never ran:");
  for (const LineRange& range : missed) {
    out_.Put(&range == missed.data() ? " " : ", ", range.first);
    if (range.last > range.first) out_.Put("&ndash;", range.last);
  }
  out_.Put(".</p>\n");
  for (const Suspect& suspect : suspects) {
    out_.Put("<p>Line ", suspect.line, ":</p>");
    PutFinding(suspect.finding, out_);
  }
}

void SourceWriter::PutListing(Listing listing, LineRange range, Extras extras) {
  const TextLines* lines = sources_.LinesOf(listing.file);
  if (lines == nullptr) {
    out_.Put("<p>The source cannot be read.</p>");
    return;
  }
  if (!style_.expansions) listing.expansions.clear();
  if (!style_.decisions) listing.decisions.clear();
  if (style_.branches == BranchStyle::kNone && !style_.decisions) listing.branches.clear();
  std::ranges::stable_sort(listing.expansions, {}, [](auto& it) { return it.region->start; });
  std::ranges::stable_sort(listing.decisions, {}, [](auto* it) { return it->start; });
  const std::vector<CountedRegion> all_branches = SumBranches(std::move(listing.branches));
  absl::Span<const CountedRegion> branches;
  if (style_.branches != BranchStyle::kNone) branches = all_branches;
  absl::Span<const Expansion> expansions = listing.expansions;
  absl::Span<const Decision* const> decisions = listing.decisions;

  out_.Put(R"(<div class="listing"><div class="block">)", '\n');
  LineWalker walker(listing.segments);
  uint32_t last_suspect = 0;
  const uint32_t last = std::min<size_t>(range.last, lines->size());
  for (uint32_t number = std::max(range.first, 1U); number <= last; ++number) {
    const auto on_line = [&](auto& rest, auto line_of) { return TakeUpTo(number, rest, line_of); };
    const auto suspects = on_line(extras.suspects, [](auto& it) { return it.line; });
    const auto its_branches = on_line(branches, [](auto& it) { return it.start.line; });
    const auto its_decisions = on_line(decisions, [](auto* it) { return it->start.line; });
    const bool misses_more =
        std::ranges::any_of(its_branches, MissesAnOutcome) ||
        std::ranges::any_of(its_decisions, [](auto* it) { return MissesACondition(*it); });
    const Line line = walker.At(number);
    for (const Suspect& it : suspects)
      last_suspect = std::max({last_suspect, number, it.last_line});
    BeginRow((*lines)[number - 1], line, misses_more, number <= last_suspect);
    // On a line that never ran, they would only say so again.
    if (!its_branches.empty() && line.count > 0) PutBranches(its_branches, *lines, style_, out_);
    out_.Put("</code></div>\n");

    for (const Suspect& it : suspects) {
      PutFinding(it.finding, out_,
                 std::exchange(last_explained_, it.finding.rule) != it.finding.rule);
    }
    for (const Decision* it : its_decisions) PutDecision(*it, all_branches, *lines, out_);
    const auto its_expansions = on_line(expansions, [](auto& it) { return it.region->start.line; });
    for (const Expansion& expansion : its_expansions) PutExpansion(expansion, *lines);
    for (const GroupEnd& end : on_line(extras.group_ends, [](auto& it) { return it.line; })) {
      PutInstantiations(*end.group);
    }
    if (number % kRowsInBlock == 0 && depth_ == 0) out_.Put(R"(</div><div class="block">)");
  }
  out_.Put("</div></div>\n");
}

void SourceWriter::BeginRow(absl::string_view text, const Line& line, bool misses_more,
                            bool suspect) {
  ForEachPiece(text, line, [&](absl::string_view piece, const Segment* segment) {
    misses_more |= IsUncovered(segment) && !absl::StripAsciiWhitespace(piece).empty();
  });
  const char* state = !line.mapped      ? ""
                      : line.count == 0 ? " missed"
                      : misses_more     ? " partial"
                                        : " ran";
  out_.Put(R"(<div class="row)", state, suspect ? " suspect" : "");
  if (depth_ == 0 && line.number > last_anchor_) {
    last_anchor_ = line.number;
    out_.Put(R"(" id=")", id_prefix_, 'L', line.number, R"("><a tabindex="-1" href="#)", id_prefix_,
             'L', line.number, R"(">)");
  } else {
    out_.Put(R"("><a>)");
  }
  out_.Put(line.number, "</a><b");
  const bool counted = line.mapped && style_.line_counts;
  if (counted && line.count >= 1000 && !style_.binary_counts) {
    out_.Put(R"( title=")", line.count, '"');
  }
  out_.Put('>', counted ? ShownCount(line.count, style_) : "", "</b><code>");
  PutCode(text, line);
}

void SourceWriter::PutCode(absl::string_view text, const Line& line) {
  bool starts_here = false;  // Whether the piece's segment does.
  ForEachPiece(text, line, [&](absl::string_view piece, const Segment* segment) {
    if (std::exchange(starts_here, true) && style_.region_counts && !piece.empty() &&
        segment->is_entry && segment->has_count &&
        (segment->count != line.count || !style_.line_counts)) {
      out_.Put(R"(<i data-count=")", ShownCount(segment->count, style_), R"("></i>)");
    }
    const absl::string_view code = absl::StripLeadingAsciiWhitespace(piece);
    if (!IsUncovered(segment) || code.empty()) return PutText(piece, out_);
    PutText(piece.substr(0, piece.size() - code.size()), out_);
    out_.Put("<mark>");
    PutText(code, out_);
    out_.Put("</mark>");
  });
}

void SourceWriter::PutView(const Function& function, uint32_t view) {
  ++depth_;
  PutListing(ListView(function, view), LinesOfView(function, view), {});
  --depth_;
}

void SourceWriter::PutExpansion(const Expansion& expansion, const TextLines& lines) {
  const Function& function = *expansion.function;
  const CountedRegion& use = *expansion.region;
  const size_t missed = std::ranges::count_if(function.RegionsIn(use.expanded_view), [](auto& it) {
    return it.kind == RegionKind::kCode && it.count == 0;
  });
  out_.Put(R"(<details class="inset expansion"><summary>Expansion of )");
  PutExcerpt(lines, use.start, use.end, out_);
  if (missed > 0 && use.count > 0) {
    out_.Put(R"( <span class="badge missed">)", Plural(missed, "region"), " missed</span>");
  }
  out_.Put("</summary>");
  PutView(function, use.expanded_view);
  out_.Put("</details>\n");
}

void SourceWriter::PutInstantiations(const Group& group) {
  out_.Put(R"(<details class="inset instantiations"><summary>)", group.functions.size(),
           " instantiations");
  const auto never_ran = [&](uint32_t index) { return FunctionAt(index).count() == 0; };
  if (const size_t unused = std::ranges::count_if(group.functions, never_ran)) {
    out_.Put(R"( <span class="badge missed">)", unused, " never ran</span>");
  }
  out_.Put("</summary>\n");
  for (const uint32_t index : group.functions) {
    if (never_ran(index)) {
      out_.Put(R"(<p><span class="badge missed">never ran</span> )");
      PutName(index);
      out_.Put("</p>\n");
      continue;
    }
    const Function& function = FunctionAt(index);
    const Tally lines = SummarizeFunction(function, builder_).lines;
    out_.Put(R"(<details><summary><span class="badge)", lines.missed() > 0 ? " missed" : "",
             R"(">)", lines.covered, " of ", Plural(lines.total, "line"), "</span> ");
    PutName(index);
    out_.Put("</summary>");
    PutView(function, function.main_view);
    out_.Put("</details>\n");
  }
  out_.Put("</details>\n");
}

std::vector<Group> ChosenGroupsOf(const Report& report, uint32_t file) {
  std::vector<Group> groups = GroupsOf(report.coverage, file);
  if (!report.chosen) return groups;
  for (Group& group : groups) {
    std::erase_if(group.functions, [&](uint32_t index) { return !(*report.chosen)[index]; });
  }
  std::erase_if(groups, [](const Group& group) { return group.functions.empty(); });
  return groups;
}

}  // namespace

Status PutSource(const Report& report, IndexEntry& entry, absl::Span<const Suspect> suspects,
                 absl::string_view id_prefix, Findings& findings, TextBuffer& out) {
  const absl::string_view path = report.coverage.files[entry.file].path;
  const size_t name_start = path.rfind('/') + 1;
  out.Put(R"(<section id=")", id_prefix, R"(top"><h1>)");
  PutText(path.substr(name_start), out);
  out.Put(R"( <span class="path">)", name_start > 0 ? "in " : "");
  PutText(path.substr(0, name_start), out);
  out.Put("</span></h1>\n");
  PutSummary(entry.summary, report.style, out);

  const Listing listing = ListFile(report.coverage, entry.file);
  const size_t earlier_findings = findings.list().size();
  SourceTexts sources(report, findings);
  sources.CheckLength(listing);
  entry.lacks_source = sources.LinesOf(entry.file) == nullptr;
  for (size_t i = earlier_findings; i < findings.list().size(); ++i) {
    PutFinding(findings.list()[i], out);
  }

  const std::vector<Group> groups = ChosenGroupsOf(report, entry.file);
  SourceWriter writer(report, sources, id_prefix, out);
  writer.PutFunctionTable(groups, entry.lacks_source ? 0 : sources.LinesOf(entry.file)->size());
  if (entry.lacks_source) {
    writer.PutWithoutSource(listing, suspects);
  } else if (report.chosen) {
    writer.PutChosenFunctions(groups, suspects);
  } else {
    writer.PutWholeFile(listing, groups, suspects);
  }
  out.Put("</section>\n");
  return sources.shortage();
}

}  // namespace profvet::coverage::html
