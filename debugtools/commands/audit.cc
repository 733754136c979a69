// profvet audit: in-memory against on-file counters, for each process of a command.

#include "audit/report/audit.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "audit/ledger/rules.h"
#include "audit/report/event_log.h"
#include "audit/report/recover.h"
#include "audit/report/report.h"
#include "audit/trace/tracer.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/index_options.h"
#include "debugtools/output_guards.h"
#include "debugtools/reports.h"
#include "debugtools/rule_tables.h"
#include "debugtools/terminal.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::audit_command {
namespace {

constexpr Option kFunctionOption{"function", "NAME",
                                 "List its counters: name, demangled name or hash (repeatable)"};
constexpr Option kAllowOption{"allow", "RULE", "Make the rule's findings notes (repeatable)"};
constexpr Option kRecoverOption =
    Writes({"recover", "OUT", "Write an indexed profile of what the run really earned"});
constexpr Option kAllOption{"all", "", "Print every site and finding, and healthy processes"};
constexpr Option kQuietOption{"quiet", "", "Print no report"};
constexpr Option kMaxLostLinesOption{"max-lost-lines", "N",
                                     "Accept losses, unless more lines ran and show as uncovered"};
constexpr Option kBaselineOption =
    Reads({"baseline", "FILE", "Accept what is lost or doubled at the sites in this file"});
constexpr Option kWriteBaselineOption =
    Writes({"write-baseline", "FILE", "Write this run's sites as such a file"});
constexpr Option kReportOption = Writes({"report", "FILE", "Write that JSON to a file"});
constexpr Option kLogOption =
    Writes({"log", "FILE", "Write each event as a line of JSON, as it happens"});
constexpr Option kFromLogOption =
    Reads({"from-log", "FILE", "Judge a log from --log or PROFVET_LOG; run nothing"});

// Opened before the command runs, so that a bad path does not waste the run.
struct AuditOutputs {
  std::optional<audit::EventLogWriter> log;
  std::optional<audit::JsonReport> json;
  std::optional<OutputFile> report;
  std::optional<OutputFile> recovered;
  std::optional<OutputFile> baseline;
  std::optional<OutputFile> index;
  Status refusal;  // To write `recovered`.
};

Status OpenAuditOutputs(const Arguments& arguments, AuditOutputs& outputs) {
  for (const auto& [option, file] :
       {std::pair{kReportOption, &outputs.report}, std::pair{kRecoverOption, &outputs.recovered},
        std::pair{kWriteBaselineOption, &outputs.baseline},
        std::pair{kIndexOption, &outputs.index}}) {
    if (!arguments.Has(option)) continue;
    ASSIGN_OR_RETURN(OutputFile created, OutputFile::Create(*arguments.Value(option)));
    file->emplace(std::move(created));
  }
  if (arguments.Flag(kJsonOption) || outputs.report) {
    ASSIGN_OR_RETURN(outputs.json, audit::JsonReport::Create());
  }
  if (arguments.Has(kLogOption)) {
    ASSIGN_OR_RETURN(outputs.log, audit::EventLogWriter::Create(*arguments.Value(kLogOption)));
  }
  return {};
}

Result<audit::AuditOptions> AuditOptionsOf(const Arguments& arguments) {
  audit::AuditOptions options;
  for (const std::string& name : arguments.Values(kFunctionOption))
    options.functions.emplace_back(name);
  for (const std::string& list : arguments.Values(kAllowOption)) {
    for (const absl::string_view name : absl::StrSplit(list, ',')) {
      options.allowed.push_back(FindRule(name));
      if (options.allowed.back() != nullptr) continue;
      Finding unknown(kUsage, "--allow: there is no rule " + Quoted(name));
      unknown.remedy = "`profvet rules` lists them.";
      return unknown;
    }
  }
  if (const std::optional<std::string> path = arguments.Value(kBaselineOption)) {
    ASSIGN_OR_RETURN(const std::string file, ReadFile(*path));
    ASSIGN_OR_RETURN(options.baseline, audit::ParseBaseline(file).In(*path));
  }
  if (arguments.Has(kMaxLostLinesOption)) {
    ASSIGN_OR_RETURN(options.most_lost_lines, arguments.Number(kMaxLostLinesOption, 0));
  }
  options.show_healthy = arguments.Flag(kAllOption);
  options.make_index = arguments.Has(kIndexOption);
  return options;
}

// The output takes the place of its file when the run ends, and would destroy a profile there.
// `output` is its resolved path, or empty if there is none.
Status RefuseToRecoverOver(const std::string& profile, const std::string& output) {
  if (output.empty() || ResolvedPath(profile) != output) return {};
  Finding finding(kUsage, "--recover: " + Quoted(output) + " is the command's own profile");
  finding.remedy = "Give --recover another name, such as true.profdata.";
  return finding;
}

void SayWaiting(const std::vector<audit::Pid>& pids) {
  const auto first = absl::MakeSpan(pids).subspan(0, 8);
  Say(absl::StrCat("the command has ended; waiting for pid ", absl::StrJoin(first, ", "),
                   pids.size() > first.size() ? " and more" : "",
                   " (Ctrl-C kills them and reports)"));
}

Status WriteWhole(OutputFile& file, Bytes content) {
  RETURN_IF_ERROR(file.Write(content));
  return file.Commit();
}

Status WriteAuditOutputs(const Arguments& arguments, AuditOutputs& outputs,
                         audit::AuditResult& result, std::optional<int> status) {
  Status recovery = outputs.refusal;
  if (outputs.recovered && recovery.ok()) {
    const Result<std::string> profile = audit::RecoverProfile(result);
    recovery = profile.ok() ? WriteWhole(*outputs.recovered, *profile) : profile.status();
  }
  if (arguments.Flag(kJsonOption)) {
    RETURN_IF_ERROR(outputs.json->Write(result, status, [](Bytes text) {
      Print(text);
      return Status();
    }));
  } else if (!arguments.Flag(kQuietOption)) {
    // Standard output belongs to the command, if there is one.
    FILE* stream = status ? stderr : stdout;
    fputs(audit::CostOfLosses(result, arguments.Flag(kAllOption)).c_str(), stream);
    fputs(audit::ProcessTree(result).c_str(), stream);
    PrintFindings(audit::FindingsForPeople(result, arguments.Flag(kAllOption)), stream);
    fputs(audit::VerdictLine(result, CountFindings(result.findings)).c_str(), stream);
  }
  if (outputs.report) {
    RETURN_IF_ERROR(outputs.json->Write(result, status,
                                        [&](Bytes text) { return outputs.report->Write(text); }));
    RETURN_IF_ERROR(outputs.report->Commit());
  }
  if (outputs.baseline) {
    RETURN_IF_ERROR(WriteWhole(*outputs.baseline, audit::EncodeBaseline(result.sites)));
  }
  if (outputs.index) RETURN_IF_ERROR(WriteWhole(*outputs.index, result.index.Encode()));
  RETURN_IF_ERROR(recovery);
  return outputs.log ? outputs.log->status() : Status();
}

Result<int> RunAudit(const Arguments& arguments) {
  const std::optional<std::string> from_log = arguments.Value(kFromLogOption);
  const bool has_command = !arguments.after_dashes().empty();
  if (!arguments.positional().empty() || has_command == from_log.has_value()) {
    return Finding(kUsage, "audit needs either a command after --, or --from-log FILE");
  }
  if (from_log && arguments.Has(kLogOption)) return Finding(kUsage, "--log needs a command to run");
  ASSIGN_OR_RETURN(audit::AuditOptions options, AuditOptionsOf(arguments));
  ASSIGN_OR_RETURN(const std::string label, LabelVariable(arguments));
  const absl::string_view pattern = absl::NullSafeStringView(getenv("LLVM_PROFILE_FILE"));
  const std::optional<std::string> recover = arguments.Value(kRecoverOption);
  const std::string recovered = recover ? ResolvedPath(*recover).string() : "";
  if (has_command) {
    RETURN_IF_ERROR(RefuseToRecoverOver(absl::StrReplaceAll(pattern, {{"%c", ""}}), recovered));
  }
  AuditOutputs outputs;
  RETURN_IF_ERROR(OpenAuditOutputs(arguments, outputs));
  if (outputs.log) options.log = [&](const audit::Event& event) { outputs.log->Write(event); };
  if (outputs.json) options.process_ended = [&](const auto& it) { outputs.json->Add(it); };

  audit::Audit run(std::move(options));
  const audit::EventSink sink = [&](const audit::Event& event) {
    const auto* write = std::get_if<audit::events::Write>(&event.payload);
    if (write != nullptr && outputs.refusal.ok()) {
      outputs.refusal = RefuseToRecoverOver(write->path, recovered);
    }
    run.Add(event);
  };
  std::optional<int> status;
  if (from_log) {
    RETURN_IF_ERROR(audit::ReadEventLog(*from_log, sink));
  } else {
    const Result<int> traced =
        audit::Trace({arguments.after_dashes(), sink, SayWaiting, label}, run.images());
    // The log must not pass for that of a whole run.
    if (!traced.ok() && outputs.log) {
      outputs.log->Write({audit::events::Unobserved{traced.finding().message}});
    }
    RETURN_IF_ERROR(traced.status());
    status = *traced;
  }
  audit::AuditResult result = run.Finish();
  RETURN_IF_ERROR(result.shortage);
  RETURN_IF_ERROR(WriteAuditOutputs(arguments, outputs, result, status));
  return result.verdict == audit::Verdict::kFaulty ? kExitFindings : status.value_or(kExitClean);
}

const Registration kAuditCommand({
    .name = "audit",
    .usage = "[options] -- COMMAND... | --from-log FILE",
    .summary = "Run a command, and check that each count reaches a file exactly once",
    .details = R"(Works on the binaries that you have, with clang's or rustc's own profile runtime.
The report goes to standard error. The exit status is 1 if counts were lost, doubled
or damaged, and otherwise that of the command.

Examples:
  profvet audit -- ./tests
  profvet audit --allow lost-to-signal --recover true.profdata -- cargo test
  profvet audit --function parse_header --log events.jsonl -- make -j8 check
  profvet audit --baseline accepted.txt --max-lost-lines=100 -- ctest
  profvet audit --from-log events.jsonl
)",
    .options = {kFunctionOption, kAllowOption, kBaselineOption, kWriteBaselineOption,
                kMaxLostLinesOption, kRecoverOption, kIndexOption, kLabelOption, kAllOption,
                kQuietOption,
                kJsonOption.WithHelp("Print the whole ledger as JSON, on standard output"),
                kReportOption, kLogOption, kFromLogOption},
    .operands = Operands::kCommand,
    .run = RunAudit,
});

}  // namespace
}  // namespace profvet::audit_command
