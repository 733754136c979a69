#include "debugtools/xray_job.h"

#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/terminal.h"
#include "os/output_file.h"

namespace profvet {
namespace {

constexpr Option kInstrMapOption =
    Reads({"instr_map", "EXE", "Take function names from the program that wrote the log", "m"});
constexpr Option kDemangleOption{"demangle", "", "Demangle the names (default)"};
constexpr Option kNoDemangleOption{"no-demangle", "", "Keep the names as the linker has them"};
constexpr Option kKeepGoingOption{"keep-going", "",
                                  "Exit with 0 even if part of the log is damaged", "k"};

}  // namespace

std::vector<Option> WithXrayOptions(std::vector<Option> own) {
  own.insert(own.end(), {kInstrMapOption, kDemangleOption, kNoDemangleOption, kOutputOption,
                         kKeepGoingOption});
  return own;
}

Result<int> RunXrayJob(const Arguments& arguments, absl::FunctionRef<void(const XrayJob&)> report) {
  if (arguments.Paths().size() != 1) {
    Finding finding(kUsage, absl::StrCat("give one log, not ", arguments.Paths().size()));
    if (!arguments.Paths().empty()) finding.remedy = "`profvet salvage -o ONE LOG...` joins logs.";
    return finding;
  }
  const bool demangle =
      !arguments.Flag(kNoDemangleOption) && arguments.Value(kDemangleOption) != "false";
  std::vector<std::string> binaries;
  if (const auto path = arguments.Value(kInstrMapOption)) binaries.push_back(*path);
  const std::string output = arguments.Value(kOutputOption).value_or("-");
  ASSIGN_OR_RETURN(ops::XrayProgram program, ops::XrayProgram::Open(binaries, demangle));
  Findings findings;
  ASSIGN_OR_RETURN(const xray::Log log, xray::OpenLog(arguments.Paths()[0], findings));
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(output));

  xray::TextSink out([&](Bytes bytes) { return file.Write(bytes); });
  report({log, program, findings, out});
  program.names.ReportUnknown(log, findings);
  RETURN_IF_ERROR(out.Flush());
  PrintFindings(findings.list());
  if (findings.Count(kIoError) > 0) return kExitFailed;
  RETURN_IF_ERROR(file.Commit());
  const bool damaged = findings.Count(Severity::kError) > 0;
  return damaged && !arguments.Flag(kKeepGoingOption) ? kExitFindings : kExitClean;
}

}  // namespace profvet
