#include "fuzz/coverage_models/html_model.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/names.h"
#include "coverage/listing.h"
#include "coverage/rules.h"
#include "coverage/summary.h"
#include "fuzz/coverage_models/html_outline.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::coverage_html {
namespace {

using namespace coverage;
using absl::StrCat;
using std::string;

string FindingOutline(const Finding& it, bool advice = true) {
  return Box("finding", it.rule->name, " ", If(!it.file.empty(), Text(it.file) + ": "),
             If(!it.function.empty(), Text(Demangle(it.function)) + ": "), Text(it.message),
             If(advice, StrCat(it.Cause(), " ", it.Remedy())));
}

class Model {
 public:
  Model(const CoverageCase& made, std::vector<Finding> earlier)
      : made_(made), report_(made.report), style_(report_.style), earlier_(std::move(earlier)) {}

  string Index(const std::vector<uint32_t>& files, const std::vector<Finding>& findings,
               bool in_folder, std::vector<uint32_t>& linked) const {
    const string shared = SharedFolder(made_, files);
    const auto add = [](string* to, const Finding& it) { *to += FindingOutline(it); };
    string text = StrCat(
        Plural(files.size(), "file"), If(shared.size() > 1, " " + Box("path", "in ", Text(shared))),
        Box("summary", Tallies(files, false)),
        If(!findings.empty(), Box("warnings", Plural(findings.size(), "finding"),
                                  " about this report", absl::StrJoin(findings, "", add))),
        "(files)Name|");
    for (const auto& [title, tally] : Measures({})) {
      text += title + "|" + If(title == "Lines", "Missed lines|");
    }
    return text + Tree(files, shared.size(), 0, in_folder, linked);
  }

  string Section(uint32_t file, const string& id_prefix) {
    id_prefix_ = id_prefix, anchors_ = {}, explained_ = nullptr, suspects_ = Suspects(file);
    const CoverageCase::Source& source = made_.sources[file];
    const Listing listing = ListFile(made_.joined, file);
    const string folder = SharedFolder(made_, {file});
    string text = StrCat("(", id_prefix, "top)", Text(PathOf(file).substr(folder.size())), " ",
                         Box("path", If(!folder.empty(), "in " + Text(folder))),
                         Box("summary", Tallies({file}, false)));
    const uint32_t end = listing.segments.empty() ? 0 : listing.segments.back().start.line;
    if (!source.exists || end > source.lines.size() + 1) {
      const auto& all = made_.findings.list();
      const auto found = std::ranges::find(all, report_.local_paths[file], &Finding::file);
      Require(found != all.end() && found->rule == &kMissingSource, "a missing source is reported");
      text += FindingOutline(*found);
    }
    string rows, chosen;
    uint32_t groups = 0, unused = 0;
    for (Group group : GroupsOf(made_.joined, file)) {
      std::erase_if(group.functions,
                    [&](auto i) { return report_.chosen && !(*report_.chosen)[i]; });
      if (group.functions.empty()) continue;
      uint64_t calls = 0;
      for (const uint32_t i : group.functions) {
        const Function& it = made_.joined.functions[i];
        calls += it.count();
        if (report_.chosen && source.exists) chosen += NameOf(i) + View(it, it.main_view, true);
      }
      ++groups, unused += calls == 0;
      const size_t more = group.functions.size() - 1;
      rows += StrCat(If(source.exists && group.start.line <= source.lines.size(), "@"),
                     group.start.line, "|", calls == 0 ? Box("never", 0) : Shown(calls), "|",
                     NameOf(group.functions[0]), If(more > 0, StrCat(" and ", more, " more")), "|");
    }
    text += If(groups > 0, Box("functions", Plural(groups, "function"), NeverRan(unused),
                               "Line|Calls|Name|", rows));
    if (source.exists) return text + (report_.chosen ? chosen : Rows(listing, 1, 99, true, true));
    std::set<uint32_t> missed;
    for (uint32_t n = 1; n <= end; ++n) {
      const Line line = LineWalker(listing.segments).At(n);
      if (line.mapped && line.count == 0) missed.insert(n);
    }
    text += missed.empty() ? "Every line ran" : "Lines that never ran:";
    for (const uint32_t n : missed) {
      if (!missed.contains(n - 1)) text += StrCat(n == *missed.begin() ? " " : ", ", n);
      if (missed.contains(n - 1) && !missed.contains(n + 1)) text += StrCat("-", n);
    }
    text += ".";
    for (const auto& [key, it] : suspects_) {
      text += StrCat("Line ", key.first, ":", FindingOutline(it.first));
    }
    return text;
  }

 private:
  // For each line and rule: the finding that reaches furthest, and its last line.
  using SuspectMap = std::map<std::pair<uint32_t, absl::string_view>, std::pair<Finding, uint32_t>>;
  using Lines = std::vector<string>;

  const string& PathOf(uint32_t file) const { return made_.joined.files[file].path; }
  string NameOf(uint32_t function) const { return Text(Demangle(report_.NameOf(function))); }
  bool IsBinary() const { return style_.binary_counts || made_.joined.one_byte_counters; }
  string Shown(uint64_t count) const { return ShortCount(IsBinary() ? count > 0 : count); }
  static string NeverRan(uint32_t n) {
    return If(n > 0, " " + Box("badge missed", n, " never ran"));
  }

  std::vector<std::pair<string, Tally>> Measures(const Summary& it) const {
    std::vector<std::pair<string, Tally>> all = {{"Lines", it.lines}, {"Functions", it.functions}};
    if (style_.instantiation_summary) all.emplace_back("Instantiations", it.instantiations);
    if (style_.region_summary) all.emplace_back("Regions", it.regions);
    if (style_.branch_summary) all.emplace_back("Branches", it.branches);
    if (style_.mcdc_summary) all.emplace_back("MC/DC", it.conditions);
    return all;
  }

  string Tallies(const std::vector<uint32_t>& files, bool in_row) const {
    string text;
    for (const auto& [title, it] :
         Measures(Total(SummarizeFiles(made_.joined, files, 1, report_.Chosen())))) {
      const char* level = it.Percent() < style_.low_watermark    ? "poor"
                          : it.Percent() < style_.high_watermark ? "fair"
                                                                 : "good";
      const string tally =
          it.total == 0 ? "[tally none:-]"
                        : absl::StrFormat("[tally %s:%.*f%% %d/%d(%d)(%d)]", level, it.missed() > 0,
                                          static_cast<int>(1000.0 * it.covered / it.total) / 10.0,
                                          it.covered, it.total, it.covered, it.total);
      text += in_row ? tally + "|" + If(title == "Lines", Box("number", it.missed()) + "|")
                     : title + tally;
    }
    return text;
  }

  string Tree(const std::vector<uint32_t>& files, size_t start, int depth, bool in_folder,
              std::vector<uint32_t>& linked) const {
    std::map<string, std::vector<uint32_t>> folders;
    for (const uint32_t file : files) {
      folders[PathOf(file).substr(0, PathOf(file).find('/', start) + 1)].push_back(file);
    }
    string text;
    for (const auto& [first_name, content] : folders) {
      if (first_name.empty()) continue;
      const string path = SharedFolder(made_, content);
      text += Box(StrCat("folder--depth:", depth), Text(path.substr(start)), "|",
                  Tallies(content, true));
      text += Tree(content, path.size(), depth + 1, in_folder, linked);
    }
    for (const uint32_t file : folders[""]) {
      linked.push_back(file);
      text += Box(StrCat("file--depth:", depth), "@", Text(PathOf(file).substr(start)),
                  If(!Suspects(file).empty(), " [badge suspect:suspect counts]"),
                  If(in_folder && !made_.sources[file].exists, " [badge suspect:no source]"), "|",
                  Tallies({file}, true));
    }
    return text;
  }

  SuspectMap Suspects(uint32_t file) const {
    SuspectMap all;
    const auto add = [&](uint32_t line, uint32_t last, const Finding& finding) {
      auto& kept = all.try_emplace({line, finding.rule->name}, finding, last).first->second;
      if (last > kept.second) kept = {finding, last};
    };
    for (const Function& function : made_.joined.functions) {
      for (const auto regions : {function.regions, function.branches}) {
        for (const CountedRegion& it : regions) {
          if (!it.negative || it.kind == RegionKind::kGap || function.files[it.view] != file)
            continue;
          Finding finding(
              kNegativeCount,
              StrCat("the counters give the ", IsBranch(it.kind) ? "branch" : "code", " at column ",
                     it.start.column, " a count below zero, which is shown as 0"));
          finding.function = string(function.name);
          add(it.start.line, it.end.line, finding);
        }
      }
      const CountedRegion& first = function.regions[0];
      for (const Finding& it : earlier_) {
        if (it.rule == &kUnreadableDecision && it.function == function.name &&
            function.files[first.view] == file) {
          add(first.start.line, first.start.line, it);
        }
      }
    }
    for (const Mismatch& it : made_.joined.mismatches) {
      if (it.path == PathOf(file)) add(it.line, it.line, it.finding);
    }
    return all;
  }

  static string Excerpt(const Lines& lines, Position start, Position end) {
    string text = start.line <= lines.size() ? lines[start.line - 1] : "";
    if (end.line == start.line) text = text.substr(0, end.column - 1);
    text.erase(0, start.column - 1);
    if (text.empty()) text = StrCat(start.line, ":", start.column);
    size_t cut = 60;
    while (cut < text.size() && static_cast<uint8_t>(text[cut]) >> 6 == 2) --cut;
    return Text(text.substr(0, cut)) + If(cut < text.size() || end.line > start.line, "...");
  }

  string Outcomes(const CountedRegion& it) const {
    const auto side = [&](const string& name, uint64_t count, bool folded) {
      if (folded) return " cannot be " + name;
      if (count == 0) return " " + Box("never", "never ", name);
      if (style_.branches == BranchStyle::kCount) return StrCat(" ", name, " ", Shown(count));
      return absl::StrFormat(" %s %.2f%%", name, 100.0 * count / (it.count + it.false_count));
    };
    if (it.count + it.false_count == 0) return " [never:never reached]";
    return side("true", it.count, it.true_folded) + side("false", it.false_count, it.false_folded);
  }

  using Branches = std::map<std::pair<Position, Position>, CountedRegion>;

  static string DecisionTable(const Decision& decision, const Branches& branches,
                              const Lines& lines, bool& partial) {
    string heads, rows, verdicts;
    int covered = 0, total = 0, row = 0;
    for (const Condition& it : decision.conditions) {
      const auto branch =
          std::ranges::find(branches, it.start, [](auto& b) { return b.first.first; });
      heads +=
          Excerpt(lines, it.start, branch == branches.end() ? it.start : branch->second.end) + "|";
      verdicts += it.folded ? "constant|"
                  : it.pair ? StrCat("by ", (*it.pair)[0] + 1, " and ", (*it.pair)[1] + 1, "|")
                            : "[never:no]|";
      total += !it.folded, covered += !it.folded && it.pair;
    }
    for (const TestVector& vector : decision.vectors) {
      rows += StrCat(++row, "|");
      for (const Outcome it : vector.outcomes) {
        rows += it == Outcome::kTrue ? "true|" : it == Outcome::kFalse ? "false|" : "-|";
      }
      rows += vector.result ? "true|" : "false|";
    }
    partial |= covered < total;
    return Box("inset decision", "MC/DC of ", Excerpt(lines, decision.start, decision.end), " ",
               Box("badge" + If(covered < total, " missed"), covered, " of ", total, " conditions"),
               "Test|", heads, "Result|", rows, "Covered|", verdicts, "|");
  }

  string Code(const string& source, const Line& line, bool& partial) const {
    string text;
    std::map<const Segment*, string> pieces;  // Each byte is under the last segment before it.
    for (uint32_t column = 1; column <= source.size(); ++column) {
      const Segment* over = line.wrapped;
      for (const Segment& it : line.segments) over = it.start.column <= column ? &it : over;
      pieces[over] += source[column - 1];
    }
    for (const auto& [it, piece] : pieces) {
      const size_t code = piece.find_first_not_of(" \t");
      const bool missed =
          it && it->has_count && it->count == 0 && !it->is_gap && code != string::npos;
      if (it != line.wrapped && style_.region_counts && it->is_entry && it->has_count &&
          !(style_.line_counts && it->count == line.count)) {
        text += "(" + Shown(it->count) + ")";
      }
      text += missed ? piece.substr(0, code) + Box("mark", Text(piece.substr(code))) : Text(piece);
      partial |= missed;
    }
    return text;
  }

  static std::pair<uint32_t, uint32_t> LinesOf(const Function& function, uint32_t view) {
    std::set<uint32_t> lines;
    for (const auto& it : function.RegionsIn(view)) lines.insert({it.start.line, it.end.line});
    return {*lines.begin(), *lines.rbegin()};
  }

  string View(const Function& function, uint32_t view, bool outermost = false) {
    const auto [first, last] = LinesOf(function, view);
    return Rows(ListView(function, view), first, last, outermost, false);
  }

  string Macro(const Function& function, const CountedRegion& use, const Lines& lines) {
    uint32_t missed = 0;
    for (const CountedRegion& it : function.RegionsIn(use.expanded_view)) {
      missed += use.count > 0 && it.kind == RegionKind::kCode && it.count == 0;
    }
    return Box("inset expansion", "Expansion of ", Excerpt(lines, use.start, use.end),
               If(missed > 0, " " + Box("badge missed", Plural(missed, "region"), " missed")),
               View(function, use.expanded_view));
  }

  string Instantiations(const Group& group) {
    string text;
    uint32_t unused = 0;
    SegmentBuilder builder;
    for (const uint32_t i : group.functions) {
      const Function& it = made_.joined.functions[i];
      const Tally lines = SummarizeFunction(it, builder).lines;
      unused += it.count() == 0;
      text += it.count() == 0 ? "[badge missed:never ran] " + NameOf(i)
                              : StrCat(Box("badge" + If(lines.missed() > 0, " missed"),
                                           lines.covered, " of ", Plural(lines.total, "line")),
                                       " ", NameOf(i), View(it, it.main_view));
    }
    return Box("inset instantiations", group.functions.size(), " instantiations", NeverRan(unused),
               text);
  }

  string Rows(Listing listing, uint32_t first, uint32_t last, bool outermost, bool whole_file) {
    if (!made_.sources[listing.file].exists) return "The source cannot be read.";
    const Lines& lines = made_.sources[listing.file].lines;
    Branches branches;
    for (const CountedRegion* it : listing.branches) {
      if (it->true_folded && it->false_folded) continue;
      const auto [sum, is_new] = branches.try_emplace({it->start, it->end}, *it);
      if (is_new) continue;
      sum->second.count += it->count, sum->second.false_count += it->false_count;
      sum->second.true_folded &= it->true_folded, sum->second.false_folded &= it->false_folded;
    }
    std::ranges::stable_sort(listing.decisions, {}, &Decision::start);
    std::ranges::stable_sort(listing.expansions, {}, [](auto& it) { return it.region->start; });
    const std::vector<Group> groups = GroupsOf(made_.joined, listing.file);
    string text;
    for (uint32_t n = first; n <= std::min<size_t>(last, lines.size()); ++n) {
      const auto is_here = [&](Position start) { return std::max(start.line, first) == n; };
      const Line line = LineWalker(listing.segments).At(n);
      bool partial = false, suspect = false;
      string beside, below;
      for (const auto& [key, it] : suspects_) {
        suspect |= outermost && first <= key.first && key.first <= n && n <= it.second;
        if (!outermost || key.first != n) continue;
        below +=
            FindingOutline(it.first, std::exchange(explained_, it.first.rule) != it.first.rule);
      }
      for (const auto& [extent, it] : branches) {
        if (style_.branches == BranchStyle::kNone || !is_here(it.start)) continue;
        beside += Excerpt(lines, it.start, it.end) + Outcomes(it);
        partial |= absl::StrContains(Outcomes(it), "never");
      }
      for (const Decision* it : listing.decisions) {
        if (style_.decisions && is_here(it->start))
          below += DecisionTable(*it, branches, lines, partial);
      }
      for (const auto [function, use] : listing.expansions) {
        if (style_.expansions && is_here(use->start)) below += Macro(*function, *use, lines);
      }
      for (const Group& group : groups) {
        const Function& it = made_.joined.functions[group.functions[0]];
        if (whole_file && style_.instantiations && group.functions.size() > 1 &&
            LinesOf(it, it.main_view).second == n) {
          below += Instantiations(group);
        }
      }
      const string code = Code(lines[n - 1], line, partial);
      const string state = line.count == 0 ? " missed" : partial ? " partial" : " ran";
      const string exact = If(line.count > 999 && !IsBinary(), StrCat("(", line.count, ")"));
      text += Box("row" + If(line.mapped, state) + If(suspect, " suspect"),
                  If(outermost && anchors_.insert(n).second, StrCat("(", id_prefix_, "L", n, ")@")),
                  n, If(line.mapped && style_.line_counts, exact + Shown(line.count)), code,
                  If(!beside.empty() && line.count > 0, Box("branches", beside))) +
              below;
    }
    return Box("listing", text);
  }

  const CoverageCase& made_;
  const Report& report_;
  const Style& style_;
  const std::vector<Finding> earlier_;
  // For the section at hand.
  string id_prefix_;
  SuspectMap suspects_;
  std::set<uint32_t> anchors_;
  const Rule* explained_ = nullptr;
};

}  // namespace

string IndexOutline(const CoverageCase& made, const std::vector<Finding>& earlier,
                    const std::vector<uint32_t>& files, const std::vector<Finding>& findings,
                    bool in_folder, std::vector<uint32_t>& linked) {
  return Model(made, earlier).Index(files, findings, in_folder, linked);
}

string SectionOutline(const CoverageCase& made, const std::vector<Finding>& earlier, uint32_t file,
                      const std::string& id_prefix) {
  return Model(made, earlier).Section(file, id_prefix);
}

string SharedFolder(const CoverageCase& made, const std::vector<uint32_t>& files) {
  string folder = files.empty() ? "" : made.joined.files[files[0]].path;
  const auto holds = [&](uint32_t file) {
    return made.joined.files[file].path.starts_with(folder);
  };
  while (!folder.empty() && (folder.back() != '/' || !std::ranges::all_of(files, holds))) {
    folder.pop_back();
  }
  return folder;
}

}  // namespace profvet::fuzz::coverage_html
