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
    if (!process.command.empty()) absl::StrAppend(&line, "  ", process.command);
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

std::string ProcessTree(const AuditResult& result) {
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
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    for (Finding finding : result.findings.list()) {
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
