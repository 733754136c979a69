// profvet fuzz: tries somebody's tool or compiler on generated cases, and reports what goes wrong.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/interrupts.h"
#include "debugtools/terminal.h"
#include "fuzz/campaign/record.h"
#include "fuzz/programs/subject.h"
#include "fuzz/tools/tool.h"
#include "os/output_file.h"
#include "os/parallel.h"

namespace profvet::fuzz_command {
namespace {

constexpr char kDefaultFolder[] = "profvet-findings";

constexpr Option kToolOption =
    Reads({"tool", "PROGRAM", "Test this llvm-profdata, llvm-xray, llvm-cov or llvm-profgen"});
constexpr Option kSecondsOption{"seconds", "N", "Search for this long (default: 60)"};
constexpr Option kRunsOption{"runs", "N", "Try this many cases, however long that takes"};
constexpr Option kSeedOption{"seed", "N", "Gives the same cases again (default: a random one)"};
constexpr Option kShrinkOption{"shrink-seconds", "N",
                               "Then minimise the findings for at most this long (default: 60)"};
constexpr Option kTimeoutOption{"timeout", "SECONDS",
                                "A command that takes longer has hung (default: 10)"};
constexpr Option kMemoryOption{"max-memory", "MIB",
                               "Address space for a command (default: 2048; 0 for no limit)"};
constexpr Option kFolderOption =
    Writes({"output", "DIR", "Write the findings here (default: profvet-findings)", "o"});
constexpr Option kBaselineOption = Reads(
    {"baseline", "FILE", "An earlier findings.json, whose findings do not fail (repeatable)"});
constexpr Option kAllowOption{"allow", "NAME",
                              "An erratum or a kind that does not fail, or `errata` (repeatable)"};

constexpr Option kCompilerOption{"compiler", "CC",
                                 "Test the profile runtime that this clang links"};
constexpr Option kLinkFlagsOption{"link-flags", "FLAGS",
                                  "With --compiler: words for sh that link another runtime"};
constexpr Option kCheckOption{
    "check", "WHAT", "With --compiler: runtime (default), or profvet's recover, collect or fdr"};
constexpr Option kNamespacesOption{"namespaces", "",
                                   "With --compiler: run half of the programs in namespaces"};

StopFlag fuzz_interrupted = 0;

Result<std::unique_ptr<fuzz::Subject>> MakeCompilerSubject(const Arguments& arguments,
                                                           const RunLimits& limits) {
  ASSIGN_OR_RETURN(const size_t check,
                   arguments.Choice(kCheckOption, {"runtime", "recover", "collect", "fdr"}));
  const std::string compiler = *arguments.Value(kCompilerOption);
  if (compiler.empty()) return Finding(kUsage, "--compiler needs a name, such as clang");
  std::error_code no_proc;
  const std::string self = std::filesystem::read_symlink("/proc/self/exe", no_proc);
  // CC is a program's path, or words such as "ccache clang".
  return fuzz::programs::MakeProgramSubject(
      {.compiler = access(compiler.c_str(), X_OK) == 0 ? fuzz::ProgramWord(compiler) : compiler,
       .link_flags = arguments.Value(kLinkFlagsOption).value_or(""),
       .profvet = no_proc ? "profvet" : ShellQuote(self)},
      static_cast<fuzz::programs::Check>(check), arguments.Flag(kNamespacesOption), limits);
}

Result<std::unique_ptr<fuzz::Subject>> MakeSubject(const Arguments& arguments,
                                                   const RunLimits& limits) {
  const std::optional<std::string> tool = arguments.Value(kToolOption);
  const Finding one_thing(kUsage, "fuzz tests one thing: give --tool PROGRAM or --compiler CC");
  if (arguments.Has(kCompilerOption))
    return tool ? one_thing : MakeCompilerSubject(arguments, limits);
  for (const Option& option : {kLinkFlagsOption, kCheckOption, kNamespacesOption}) {
    if (arguments.Has(option)) return Finding(kUsage, Dashed(option.name) + " needs --compiler");
  }
  return tool ? fuzz::ProbeTool(*tool, limits) : one_thing;
}

Result<fuzz::CampaignOptions> ParseCampaignOptions(const Arguments& arguments) {
  constexpr uint64_t kYear = 365 * 24 * 3600;
  fuzz::CampaignOptions options;
  ASSIGN_OR_RETURN(options.seed, arguments.Number(kSeedOption, std::random_device()()));
  ASSIGN_OR_RETURN(options.runs, arguments.Number(kRunsOption, UINT64_MAX));
  ASSIGN_OR_RETURN(const uint64_t seconds, arguments.Number(kSecondsOption, 60, kYear));
  ASSIGN_OR_RETURN(const uint64_t shrink, arguments.Number(kShrinkOption, 60, kYear));
  ASSIGN_OR_RETURN(const uint64_t timeout, arguments.Number(kTimeoutOption, 10, kYear));
  ASSIGN_OR_RETURN(const uint64_t memory, arguments.Number(kMemoryOption, 2048, UINT32_MAX));
  ASSIGN_OR_RETURN(const uint64_t threads, arguments.Number(kThreadsOption, 0, 1024));
  if (options.runs == 0 || seconds == 0 || timeout == 0) {
    return Finding(kUsage, "--runs, --seconds and --timeout must be at least 1");
  }
  if (arguments.Has(kSecondsOption) || !arguments.Has(kRunsOption)) {
    options.search_time = std::chrono::seconds(seconds);
  }
  options.shrink_time = std::chrono::seconds(shrink);
  options.threads = threads == 0 ? AvailableThreads() : threads;
  options.limits = {.time = std::chrono::seconds(timeout), .stop = &fuzz_interrupted};
  if (memory > 0) options.limits.memory = memory << 20;
  for (const std::string& path : arguments.Values(kBaselineOption)) {
    ASSIGN_OR_RETURN(std::set<fuzz::DefectKey> known, fuzz::ReadBaseline(path));
    options.baseline.merge(known);
  }
  return options;
}

Result<std::set<std::string>> ParseAllowed(const Arguments& arguments,
                                           const fuzz::Subject& subject) {
  std::vector<std::string> names = subject.Kinds();
  names.emplace_back(fuzz::kAllErrata);
  std::ranges::copy(subject.Errata(), std::back_inserter(names));
  std::set<std::string> allowed;
  for (const std::string& list : arguments.Values(kAllowOption)) {
    for (const absl::string_view name : absl::StrSplit(list, ',')) {
      allowed.emplace(name);
      if (std::ranges::find(names, name) != names.end()) continue;
      Finding finding(kUsage, "--allow does not know " + Quoted(name));
      finding.remedy = absl::StrCat("Give one of: ", absl::StrJoin(names, ", "), ".");
      return finding;
    }
  }
  return allowed;
}

std::string Summary(const fuzz::Campaign& campaign, uint64_t seed, const std::string& folder) {
  std::string text;
  for (const fuzz::DefectGroup& group : campaign.groups) {
    const fuzz::Defect& defect = group.defect;
    absl::StrAppend(&text, fuzz::StandingName(group.standing), " ", defect.kind, ": ", defect.cause,
                    defect.erratum.empty() ? "" : " [erratum " + defect.erratum + "]", " (",
                    Plural(group.count, "time"), ")\n");
    if (group.standing != fuzz::Standing::kNew) continue;
    absl::StrAppend(&text, "  ", Printable(folder), "/", group.Id(),
                    group.minimised ? "\n" : " (not fully minimised)\n");
  }
  absl::StrAppend(&text, Plural(campaign.runs, "run"), " from seed ", seed, ": ",
                  Plural(campaign.Count(fuzz::Standing::kNew), "new finding"));
  for (const fuzz::Standing standing : {fuzz::Standing::kKnown, fuzz::Standing::kAllowed}) {
    if (campaign.Count(standing) == 0) continue;
    absl::StrAppend(&text, ", ", campaign.Count(standing), " ", fuzz::StandingName(standing));
  }
  if (campaign.excused > 0) {
    absl::StrAppend(&text, "; ", Plural(campaign.excused, "run"),
                    " differed, excused as not audited");
  }
  return text + (campaign.interrupted ? "; interrupted\n" : "\n");
}

Result<fuzz::Campaign> RunWithProgress(const fuzz::Subject& subject,
                                       fuzz::CampaignOptions options) {
  Progress progress("fuzzing", 0);
  options.on_progress = [&](const std::string& line) { progress.Show(line); };
  return fuzz::RunCampaign(subject, options);
}

std::string ReportPath(const Arguments& arguments) {
  return absl::StrCat(arguments.Value(kFolderOption).value_or(kDefaultFolder), "/",
                      fuzz::kCampaignReportName);
}

// A report that replaced its own baseline would accept each new finding unseen.
std::vector<GivenOption> ReportAsOutput(const Arguments& arguments) {
  return {{Writes({"output's report", "FILE"}), ReportPath(arguments)}};
}

// Writes all that can be written, and returns the first failure.
Status WriteFindings(const fuzz::Subject& subject, const fuzz::Campaign& campaign,
                     const std::string& folder, const std::string& report_path, Bytes report) {
  Status first;
  for (const fuzz::DefectGroup& group : campaign.groups) {
    if (group.standing != fuzz::Standing::kNew) continue;
    const Status written = fuzz::WriteDefectFolder(folder, subject, group);
    if (first.ok()) first = written;
  }
  const Status reported = WriteFile(report_path, report);
  // An earlier report must not pass for this one.
  if (!reported.ok()) unlink(report_path.c_str());
  return first.ok() ? reported : first;
}

Result<int> RunFuzz(const Arguments& arguments) {
  const std::string folder = arguments.Value(kFolderOption).value_or(kDefaultFolder);
  if (folder == "-") return Finding(kUsage, "-o takes a folder; --json prints the report");
  if (!arguments.Paths().empty()) {
    return Finding(kUsage, "fuzz takes only options, and not " + Quoted(arguments.Paths()[0]));
  }
  ASSIGN_OR_RETURN(fuzz::CampaignOptions options, ParseCampaignOptions(arguments));
  CatchInterrupts([](int) { fuzz_interrupted = 1; });
  ASSIGN_OR_RETURN(const std::unique_ptr<fuzz::Subject> subject,
                   MakeSubject(arguments, options.limits));
  ASSIGN_OR_RETURN(options.allowed, ParseAllowed(arguments, *subject));
  RETURN_IF_ERROR(fuzz::PrepareFolder(folder));
  Say(absl::StrCat("fuzzing ", subject->Name(), " from seed ", options.seed));
  for (const std::string& note : subject->Notes()) Say(note);

  ASSIGN_OR_RETURN(const fuzz::Campaign campaign, RunWithProgress(*subject, options));
  const std::string json = fuzz::CampaignJson(*subject, options, campaign);
  const Status written = WriteFindings(*subject, campaign, folder, ReportPath(arguments), json);
  Print(arguments.Flag(kJsonOption) ? json : Summary(campaign, options.seed, folder));
  if (!written.ok() && !campaign.failure.ok()) PrintFindings({campaign.failure.finding()});
  RETURN_IF_ERROR(written);
  RETURN_IF_ERROR(campaign.failure);
  if (campaign.Count(fuzz::Standing::kNew) > 0) return kExitFindings;
  return campaign.interrupted ? kExitFailed : kExitClean;
}

const Registration kFuzzCommand({
    .name = "fuzz",
    .usage = "--tool PROGRAM | --compiler CC [options]",
    .summary = "Test an LLVM tool or a profile runtime on generated cases",
    .details =
        R"help(Findings are grouped by cause and minimised. Each new one gets a folder with its files,
reproduce.sh, which needs no profvet, and report.txt. Ctrl-C keeps what has been found.
The exit status is 1 if there is a new finding, and 2 if the search could not be completed.

--tool feeds a tool of any release valid and damaged files, and compares it with profvet:
  profvet fuzz --tool llvm-profdata-22 --seconds 20
  profvet fuzz --tool build/bin/llvm-xray --allow errata --baseline known.json -o tonight

--compiler plays random process trees, and compares their profiles with what really ran:
  profvet fuzz --compiler clang-22 --seconds 20
  profvet fuzz --compiler clang --link-flags="$(profvet flags runtime --compiler clang)"
)help",
    .options = {kToolOption, kCompilerOption, kLinkFlagsOption, kCheckOption, kNamespacesOption,
                kSecondsOption, kRunsOption, kSeedOption, kThreadsOption, kFolderOption,
                kJsonOption, kBaselineOption, kAllowOption, kShrinkOption, kTimeoutOption,
                kMemoryOption},
    .operands = Operands::kWords,
    .default_outputs = ReportAsOutput,
    .run = RunFuzz,
});

}  // namespace
}  // namespace profvet::fuzz_command
