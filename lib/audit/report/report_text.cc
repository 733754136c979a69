#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "audit/ledger/wording.h"
#include "audit/report/report.h"
#include "base/names.h"
#include "instr/check/rules.h"

namespace profvet::audit {
namespace {

constexpr size_t kStepsShown = 6;
constexpr size_t kModulesShown = 6;
constexpr size_t kSitesShown = 10;

std::string CutTo(size_t longest, const std::string& text) {
  return text.size() <= longest ? text : text.substr(0, longest - 3) + "...";
}

std::string LostLinesText(const LineCost& cost) {
  const uint64_t lost = CountLines(cost.lost);
  const std::string unknown = cost.unknown.empty() ? "" : cost.unknown.front();
  if (cost.mapped == 0) return unknown.empty() ? "" : "the lost lines are unknown: " + unknown;
  const auto share = [&](uint64_t covered) {
    // Rounded down, so that 100% means all.
    const uint64_t tenths = 1000 * covered / cost.mapped;
    return absl::StrCat(tenths / 10, ".", tenths % 10, "%");
  };
  const uint64_t others = cost.only_on_file;
  return absl::StrCat(Plural(lost, "line"), lost == 1 ? " ran but shows" : " ran but show",
                      " as uncovered; line coverage is ", share(cost.covered_on_file),
                      " on file and ", share(cost.covered_recovered), " with --recover",
                      others == 0 ? "" : ", which in turn lacks " + Plural(others, "line"),
                      unknown.empty() ? "" : "; more may be lost: ", unknown);
}

std::string SiteText(const Site& site) {
  constexpr size_t kWidth = 100;
  std::string text;
  const auto add = [&](const std::string& left, const std::string& right) {
    absl::StrAppendFormat(&text, "%16s  %s\n", left, Printable(right));
  };
  add(site.lines.empty() ? Plural(site.total, "count") : Plural(CountLines(site.lines), "line"),
      site.Describe() + (site.accepted ? " (accepted)" : ""));
  const size_t processes = site.processes.size();
  add("", absl::StrCat(processes > 1 ? absl::StrCat(processes, " processes, such as ") : "", "pid ",
                       site.example.pid.value_or(0), site.command.empty() ? "" : ": ",
                       CutTo(kWidth, site.command)));
  std::vector<const coverage::FileLines*> files;
  files.reserve(site.lines.size());
  for (const coverage::FileLines& file : site.lines) files.push_back(&file);
  std::ranges::stable_sort(files, std::greater(), [](auto* file) { return file->lines.size(); });
  std::string lines;
  for (const coverage::FileLines* file : files) {
    absl::StrAppend(&lines, lines.empty() ? "" : " ", BaseName(file->path), ":",
                    coverage::DescribeLines(file->lines));
  }
  if (lines.size() > kWidth) lines = lines.substr(0, lines.find_last_of(", ", kWidth) + 1) + "...";
  if (!lines.empty()) add("", lines);
  return text;
}

std::string StepText(const Step& step) {
  const std::string memory = absl::StrCat(step.memory, " in memory");
  if (step.kind != EventKind::kWrite) return absl::StrCat(format::NameOf(step.kind), ": ", memory);
  std::string text =
      absl::StrCat(step.mapped ? "map " : "write ", BaseName(step.file), ": ", memory);
  if (step.before && step.after) {
    absl::StrAppend(&text, ", ", *step.before, " -> ", *step.after, " on file");
  }
  if (step.outcome != WriteOutcome::kWritten) {
    absl::StrAppend(&text, " (", format::NameOf(step.outcome), ")");
  }
  return text;
}

std::string CounterText(const events::Counter& counter) {
  std::string text = absl::StrFormat("%s[%d]: %d at %#x", ShortName(counter.function),
                                     counter.index, counter.value, counter.address);
  if (counter.offset == 0) return text;
  return absl::StrCat(text, ", ", counter.value_before, " -> ", counter.value_after, " at byte ",
                      counter.offset);
}

const char* VerdictWord(const AuditResult& result) {
  if (result.verdict == Verdict::kFaulty) return "faulty";
  if (result.verdict == Verdict::kClean) return "clean";
  return result.modules.empty() ? "not audited" : "partly not audited";
}

class TreeWriter {
 public:
  explicit TreeWriter(const std::vector<ProcessAccount>& processes) : processes_(processes) {}

  std::string Write() {
    for (size_t i = 0; i < processes_.size(); ++i) {
      if (ParentOf(i) == i) WriteProcess(i, 0);
    }
    return std::move(text_);
  }

 private:
  // The nearest earlier process that it descends from, or else itself.
  size_t ParentOf(size_t child) const {
    for (size_t i = child; i-- > 0;) {
      if (processes_[i].pid == processes_[child].instrumented_ancestor) return i;
    }
    return child;
  }

  void Line(size_t indent, const std::string& line) {
    absl::StrAppend(&text_, std::string(indent, ' '), Printable(line), "\n");
  }

  void WriteProcess(size_t index, size_t indent) {
    const ProcessAccount& process = processes_[index];
    std::string line = absl::StrCat("pid ", process.pid);
    if (!process.command.empty()) {
      absl::StrAppend(&line, "  ", process.command);
    } else if (indent == 0 && !process.inherited_command.empty()) {
      absl::StrAppend(&line, "  a fork of ", process.inherited_command);
    }
    if (!process.ending.empty()) absl::StrAppend(&line, "  [", process.ending, "]");
    if (process.death_signal != 0) {
      absl::StrAppend(&line, "  parent-death signal ", SignalName(process.death_signal));
    }
    Line(indent, line);
    size_t shown = 0;
    for (const ModuleAccount& module : process.modules) {
      const bool has_counters = !module.steps.empty() && !module.steps[0].counters.empty();
      if (shown >= kModulesShown && !has_counters) continue;
      ++shown;
      WriteModule(module, indent + 2, has_counters ? SIZE_MAX : kStepsShown);
    }
    if (shown < process.modules.size()) {
      Line(indent + 2, "and " + Plural(process.modules.size() - shown, "more module"));
    }
    for (size_t i = index + 1; i < processes_.size(); ++i) {
      if (ParentOf(i) == index) WriteProcess(i, indent + 2);
    }
  }

  void WriteModule(const ModuleAccount& module, size_t indent, size_t most_steps) {
    std::string line = BaseName(module.path) + ": ";
    if (module.inherited != 0) absl::StrAppend(&line, "inherited ", module.inherited, ", ");
    absl::StrAppend(&line, "earned ", module.earned);
    if (std::ranges::count(module.steps, EventKind::kWrite, &Step::kind) == 0) line += ", no write";
    Line(indent, line);
    const size_t shown = std::min(module.steps.size(), most_steps);
    for (size_t i = 0; i < shown; ++i) {
      Line(indent + 2, StepText(module.steps[i]));
      for (const events::Counter& counter : module.steps[i].counters)
        Line(indent + 4, CounterText(counter));
    }
    if (const uint64_t more = module.steps.size() - shown + module.steps_left_out; more != 0) {
      Line(indent + 2, "and " + Plural(more, "more step"));
    }
  }

  const std::vector<ProcessAccount>& processes_;
  std::string text_;
};

}  // namespace

std::string CostOfLosses(const AuditResult& result, bool all) {
  std::string sites;
  size_t errors = 0, others = 0, left_out = 0;
  for (const Site& site : result.sites) {
    if (!all && site.lines.empty() && site.example.severity == Severity::kNote) continue;
    // Larger sites that were accepted must not hide an error.
    const bool is_error = site.example.severity == Severity::kError;
    if (all || (is_error ? errors++ : others++) < kSitesShown) {
      sites += SiteText(site);
    } else {
      ++left_out;
    }
  }
  if (sites.empty() && result.lines.lost.empty()) return "";
  const std::string head = LostLinesText(result.lines);
  if (left_out > 0) {
    absl::StrAppend(&sites, "and ", Plural(left_out, "more site"), "; --all lists them\n");
  }
  return absl::StrCat(Printable(head), head.empty() ? "" : "\n", sites);
}

std::string ProcessTree(const AuditResult& result) {
  if (result.shown.empty()) return "";
  std::string text = TreeWriter(result.shown).Write();
  if (const uint64_t more = result.instrumented_processes - result.shown.size(); more != 0) {
    absl::StrAppend(&text, "and ", more, " more; --json lists every process\n");
  }
  return text;
}

std::string VerdictLine(const AuditResult& result, absl::string_view tally) {
  const uint64_t processes = result.instrumented_processes;
  std::string line = absl::StrCat("verdict: ", VerdictWord(result), " (", tally, " in ", processes,
                                  " instrumented ", processes == 1 ? "process)" : "processes)");
  if (result.verdict == Verdict::kClean) {
    line += "; thread races and plausible stray stores cannot be seen";
  }
  return line + "\n";
}

std::vector<Finding> FindingsForPeople(const AuditResult& result, bool all) {
  Findings few(all ? Findings::kUnlimited : 5);
  std::vector<Finding> chosen;
  chosen.reserve(result.sites.size() + result.without_site.list().size());
  for (const Site& site : result.sites) chosen.push_back(site.example);
  chosen.insert(chosen.end(), result.without_site.list().begin(), result.without_site.list().end());
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    for (Finding finding : all ? result.findings.list() : chosen) {
      if (finding.severity != severity) continue;
      const bool softened = severity == Severity::kNote && finding.rule->severity != severity;
      if (!all && softened && finding.rule != &check::kNegativeRegion) continue;
      finding.file = finding.function = "";
      few.Add(std::move(finding));
    }
  }
  return few.list();
}

}  // namespace profvet::audit
