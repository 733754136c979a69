// profvet collect: run a command, and fold its raw profiles into one file as they appear.

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "base/names.h"
#include "base/rules.h"
#include "collect/collector.h"
#include "collect/receipts.h"
#include "collect/rules.h"
#include "collect/supervisor.h"
#include "debugtools/collect_audit.h"
#include "debugtools/command.h"
#include "debugtools/index_options.h"
#include "debugtools/merge_output.h"
#include "debugtools/reports.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "debugtools/vetting.h"
#include "instr/check/rules.h"
#include "os/descriptor.h"
#include "os/output_file.h"
#include "program/libraries.h"

namespace profvet::collect_command {
namespace {

constexpr Option kResumeOption{"resume", "",
                               "Keep the counts of an interrupted run; COMMAND is then optional"};
constexpr Option kAuditOption{
    "audit", "", "Trace the command, and keep the counts of processes that write no profile"};
constexpr Option kFolderOption = Writes(
    {"folder", "DIR", "The folder for the raw files (default: FILE.collect)"}, PathUse::kFilled);
constexpr Option kInboxOption = Writes(
    {"inbox", "DIR", "Have the processes write below this folder, which all of them can reach"});
constexpr Option kPatternOption{"pattern", "NAME",
                                "Their name, starting with %p (default: %p.profraw)"};
constexpr Option kWaitOption{"wait", "SECONDS",
                             "How long to wait for what COMMAND leaves running (default: 5)"};
constexpr Option kHoldOption{"hold", "MIB",
                             "Merge the files that wait once they take this much (default: 64)"};

struct CollectJob {
  static Result<CollectJob> Parse(const Arguments& arguments);

  std::vector<std::string> command;
  std::optional<std::vector<std::string>> audit_options;  // Set if the command is audited.
  std::optional<CollectAudit> audit;                      // Set once that has reported.
  bool resume = false;
  std::string folder;
  bool folder_is_temporary = false;
  std::optional<std::string> inbox_parent;
  std::chrono::seconds patience{};
  std::optional<std::string> report;
  MergeOutput output;
  ops::MergePolicy policy;
  collect::CollectorOptions collector;
};

std::vector<GivenOption> DefaultFolder(const Arguments& arguments) {
  return {{kFolderOption, arguments.Value(kOutputOption).value_or("") + ".collect"}};
}

// Not so for a descriptor, or for a file that is mounted into a read-only folder.
bool HasRoomBeside(const std::string& output) {
  const std::filesystem::path folder = std::filesystem::path(output).parent_path() / ".";
  return !DescriptorNamedBy(output) && faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) == 0;
}

Result<std::string> MakeTemporaryFolder() {
  const char* chosen = getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = parent + "/profvet-collect-XXXXXX";
  if (mkdtemp(path.data()) != nullptr) return path;
  Finding finding = ErrnoFinding(parent, "create a folder there");
  if (finding.rule == &kIoError) finding.remedy = "Name a place for the raw files with --folder.";
  return finding;
}

Result<CollectJob> CollectJob::Parse(const Arguments& arguments) {
  CollectJob job{.command = arguments.after_dashes(),
                 .resume = arguments.Flag(kResumeOption),
                 .inbox_parent = arguments.Value(kInboxOption),
                 .report = arguments.Value(kMergeReportOption)};
  if (!arguments.positional().empty() || (job.command.empty() && !job.resume)) {
    return Finding(kUsage, "collect needs a command after --, or --resume");
  }
  if (arguments.Value(kOutputOption).value_or("-") == "-") {
    return Finding(kUsage, "collect needs -o FILE");
  }
  ASSIGN_OR_RETURN(const std::string label, LabelVariable(arguments));
  if (arguments.Flag(kAuditOption)) job.audit_options.emplace();
  if (const std::optional<std::string> index = arguments.Value(kIndexOption)) {
    job.audit_options = std::vector{"--index=" + *index, "--label=" + label};
  }
  if (job.audit_options && (job.resume || arguments.Has(kWaitOption))) {
    return Finding(kUsage,
                   "--audit and --index follow one whole run to its last process, so they take "
                   "neither --resume nor --wait");
  }
  std::string& pattern = job.collector.pattern;
  pattern = arguments.Value(kPatternOption).value_or(pattern);
  if (!absl::StartsWith(pattern, "%p") || absl::StrContains(pattern, '/') ||
      collect::PatternHas(pattern, 't')) {
    return Finding(kUsage, "--pattern takes a file name that starts with %p");
  }
  ASSIGN_OR_RETURN(job.output, MergeOutput::Parse(arguments));
  ASSIGN_OR_RETURN(job.policy, ParseMergePolicy(arguments, {.salvage = true}));
  job.folder = arguments.Value(kFolderOption).value_or(DefaultFolder(arguments)[0].value);
  ASSIGN_OR_RETURN(const uint64_t seconds, arguments.Number(kWaitOption, 5, 1'000'000));
  job.patience = std::chrono::seconds(seconds);
  ASSIGN_OR_RETURN(const uint64_t mebibytes, arguments.Number(kHoldOption, 64, 1'000'000));
  job.collector.most_held_bytes = mebibytes << 20;
  job.collector.binaries = arguments.Values(kBinaryOption);
  ASSIGN_OR_RETURN(job.collector.threads, ThreadCount(arguments));
  // Better to learn of these now than after hours of tests.
  ASSIGN_OR_RETURN(const auto modules, program::LoadModules(job.collector.binaries));
  ASSIGN_OR_RETURN(job.collector.correlator, CorrelatorOf(arguments, modules));
  for (const std::string& path :
       {job.output.path(), job.report.value_or("-"), arguments.Value(kIndexOption).value_or("-")}) {
    std::error_code error;
    if (!std::filesystem::is_fifo(path, error)) RETURN_IF_ERROR(OutputFile::Create(path).status());
  }
  job.folder_is_temporary = !job.resume && !arguments.Has(kFolderOption) &&
                            !HasRoomBeside(job.output.path()) &&
                            access(job.folder.c_str(), F_OK) != 0;
  if (job.folder_is_temporary) {
    ASSIGN_OR_RETURN(job.folder, MakeTemporaryFolder());
  }
  return job;
}

bool IsRestored(const CollectJob& job) { return job.audit && job.audit->run; }

Status WriteCollected(const CollectJob& job, collect::Collected& collected) {
  PrintExamination(collected.merged, job.policy);
  if (collected.files == 0 && !IsRestored(job))
    return Finding(collect::kNoProfiles, "no process wrote a profile");
  return job.output.Write(collected.merged);
}

Status WriteCollectReport(const CollectJob& job, const collect::Collected& collected,
                          const Status& written) {
  if (!job.report) return {};
  const auto output = written.ok() ? std::optional(job.output.path()) : std::nullopt;
  const std::string report = MergeReport(collected.merged, output, written);
  return WriteFile(*job.report, IsRestored(job) ? job.audit->AddTo(report, collected) : report);
}

Status RemoveCollectFolder(const CollectJob& job, collect::Folder& folder, bool all_ended) {
  const std::string beside = HasRoomBeside(job.output.path()) ? job.output.path() : folder.path();
  ASSIGN_OR_RETURN(const std::string kept, folder.Remove(beside + ".damaged", all_ended));
  if (!kept.empty()) Say("the damaged files are kept in " + kept);
  return {};
}

// Finishing deletes files that may still grow. That would be for nothing if the limit is sure to
// fail.
Result<bool> LeaveForResuming(const CollectJob& job) {
  Finding failure(check::kTooMuchLoss,
                  "processes are still running, so --max-loss cannot be promised");
  failure.cause = std::string(collect::kStillRunning.cause);
  failure.remedy = "Add --resume once they have ended, or raise --wait.";
  collect::Collected nothing;
  nothing.merged.examined.findings.Add(collect::StoppedWaiting());
  PrintFindings({collect::StoppedWaiting(), failure});
  RETURN_IF_ERROR(WriteCollectReport(job, nothing, failure));
  return false;
}

// The usual advice about lost counts is to audit the run, which is of no use where that has failed.
void AddAuditFindings(const CollectAudit& audit, Findings& findings) {
  const bool has_gap = audit.unrepaired.Count(audit::kNotAudited) > 0;
  Findings all(Findings::kUnlimited);
  for (Finding finding : findings.list()) {
    if (has_gap && (finding.rule == &kEmptyFile || finding.rule == &check::kAllZero)) {
      finding.remedy = "The warning `not-audited` tells why the audit may lack its counts too.";
    }
    all.Add(std::move(finding));
  }
  for (const Finding& finding : audit.unrepaired.list()) all.Add(finding);
  findings = std::move(all);
}

// Returns whether the output was written.
Result<bool> FinishCollecting(const CollectJob& job, collect::Folder& folder,
                              collect::Collector& collector, bool all_ended) {
  const ops::MergePolicy& policy = job.policy;
  const bool bears_unknown_loss =
      policy.most_loss >= 100 || (policy.guess_unknown_loss && policy.most_loss > 0);
  if (!all_ended && !bears_unknown_loss) return LeaveForResuming(job);
  Result<collect::Collected> total =
      IsRestored(job) ? collect::FinishAudited(collector, folder, *job.audit->run, policy,
                                               job.output.shape(), all_ended)
                      : collector.Finish(policy, job.output.shape(), all_ended);
  if (!total.ok()) {
    RETURN_IF_ERROR(WriteCollectReport(job, collect::Collected(), total.status()));
    return total.status();
  }
  collect::Collected& collected = *total;
  if (job.audit) AddAuditFindings(*job.audit, collected.merged.examined.findings);
  const Status written = WriteCollected(job, collected);
  RETURN_IF_ERROR(WriteCollectReport(job, collected, written));
  const Rule* failure = written.ok() ? nullptr : written.finding().rule;
  if (failure == &kIoError || failure == &kOutOfResources) return written;
  if (written.ok()) {
    const uint64_t damaged = collected.files - folder.state().files;
    Say(absl::StrCat("collected ", Plural(collected.files, "profile"), " in ", job.output.path(),
                     damaged > 0 ? absl::StrCat("; ", damaged, " damaged or empty") : ""));
    if (IsRestored(job)) Say(job.audit->Describe(collected));
  } else {
    PrintFindings({written.finding()});
    if (failure == &check::kTooMuchLoss && !job.audit)
      Say("--audit keeps the counts of processes that crash or are killed");
  }
  if (!written.ok() && (collected.files > 0 || IsRestored(job))) return false;
  if (const Status removed = RemoveCollectFolder(job, folder, all_ended); !removed.ok()) {
    Say("the folder could not be removed: " + Describe(removed.finding()));
  }
  return written.ok();
}

Result<int> RunCollect(const Arguments& arguments) {
  ASSIGN_OR_RETURN(CollectJob job, CollectJob::Parse(arguments));
  ASSIGN_OR_RETURN(collect::Folder folder, job.resume ? collect::Folder::Resume(job.folder)
                                                      : collect::Folder::Create(job.folder));
  if (folder.state().finished) {
    RETURN_IF_ERROR(RemoveCollectFolder(job, folder, true));
    if (job.command.empty()) return kExitClean;
    Finding finding(collect::kCollectFolder, "the run had finished, so the command was not run");
    finding.remedy = "Collect into another file, then merge the two.";
    return finding;
  }
  collect::Supervisor supervisor(folder);
  Status started = job.command.empty() ? Status() : folder.OpenInbox(job.inbox_parent);
  if (started.ok() && job.audit_options) started = collect::StartReceipts(folder);
  collect::Collector collector(folder, job.collector);
  if (started.ok() && !job.command.empty()) {
    started = supervisor.Start(
        job.audit_options ? UnderAudit(folder, *job.audit_options, job.command) : job.command,
        job.collector.pattern);
  }
  if (!started.ok()) {
    if (!job.resume) RETURN_IF_ERROR(RemoveCollectFolder(job, folder, true));
    return started;
  }
  Status folding;
  const bool all_ended = supervisor.Watch(job.patience, [&] {
    if (!folding.ok()) return;
    folding = collector.Step();
    if (!folding.ok()) Say("keeping every file until the end: " + Describe(folding.finding()));
  });

  Result<bool> written = false;
  if (!all_ended && supervisor.IsEarlierCommandRunning()) {
    Finding finding(collect::kCollectFolder, "the command of the earlier run is still running");
    finding.remedy = "Resume once it has ended, or raise --wait.";
    written = finding;
  } else if (Result<std::optional<CollectAudit>> audit = CollectAudit::Read(folder); !audit.ok()) {
    written = audit.status();
  } else {
    job.audit = *std::move(audit);
    // The audit of the interrupted run has not seen the command that went on with it.
    if (IsRestored(job) && job.resume && !job.command.empty()) job.audit->run->observed = false;
    written = FinishCollecting(job, folder, collector, all_ended);
  }
  if (!written.ok()) PrintFindings({written.finding()});
  if (!folder.state().finished) {
    const auto& inbox = folder.inbox();
    const bool elsewhere = inbox && !absl::StartsWith(inbox->Root(), folder.path() + "/");
    const char* retry = job.folder_is_temporary ? "; --resume with that --folder tries again"
                                                : "; --resume tries again";
    Say(absl::StrCat("the counts are kept in ", folder.path(),
                     elsewhere ? " and " + inbox->Root() : "", retry));
  }
  int status = supervisor.status().value_or(0);
  // The audit exits with 1 for the very losses that have been made good.
  if (job.audit_options && job.audit && (job.audit->command_status != 0 || status == kExitFindings))
    status = job.audit->command_status;
  if (status != 0) return status;
  if (!written.ok()) return kExitFailed;
  return *written ? kExitClean : kExitFindings;
}

const Registration kCollectCommand({
    .name = "collect",
    .usage = "-o FILE [options] -- COMMAND...",
    .summary = "Run a command, and merge its raw profiles as they appear",
    .details =
        "Each process writes a file of its own, which is counted and deleted once it is complete.\n"
        "Damaged files are salvaged. The exit status is the command's, unless that is 0.\n\n"
        "Examples:\n"
        "  profvet collect -o coverage.profdata --sparse -- ctest -j8\n"
        "  profvet collect -o coverage.profdata --audit --max-loss=1 -- make test\n"
        "  profvet collect -o coverage.profdata --index tests.index -- ctest\n"
        "  profvet collect -o coverage.profdata --resume\n",
    .options = WithCorrelatorOptions(WithOutputOptions(
        {kOutputOption.WithHelp("Write the merged profile here"), kAuditOption, kIndexOption,
         kLabelOption, kResumeOption, kFolderOption, kInboxOption, kPatternOption, kWaitOption,
         kHoldOption, kMaxLossOption.WithHelp("Fail if more of the counts are or may be lost"),
         kUnknownLossOption,
         kMergeReportOption.WithHelp("Write the outcome as JSON, as `merge --report` does"),
         kBinaryOption, kThreadsOption})),
    .operands = Operands::kCommand,
    .default_outputs = DefaultFolder,
    .run = RunCollect,
});

}  // namespace
}  // namespace profvet::collect_command
