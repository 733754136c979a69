#include "debugtools/xray_job.h"

#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/terminal.h"
#include "os/output_file.h"
#include "program/xray_map.h"

namespace profvet {
namespace {

constexpr Option kInstrMapOption =
    Reads({"instr_map", "EXE", "Take function names from the program that wrote the log", "m"});
constexpr Option kDemangleOption{"demangle", "", "Demangle the names (default)"};
constexpr Option kNoDemangleOption{"no-demangle", "", "Keep the names as the linker has them"};
constexpr Option kKeepGoingOption{"keep-going", "",
                                  "Exit with 0 even if part of the log is damaged", "k"};

}  // namespace

Result<XrayProgram> XrayProgram::Open(const std::vector<std::string>& paths, bool demangle) {
  XrayProgram program;
  if (paths.empty()) return program;
  ASSIGN_OR_RETURN(program.file, program::OpenObject(paths.front()));
  ASSIGN_OR_RETURN(program.addresses, program::ReadXrayMap(*program.file));
  ASSIGN_OR_RETURN(auto symbols, program::FunctionSymbolsAt(*program.file, program.addresses));
  program.names = xray::FunctionNames(std::move(symbols), demangle);
  return program;
}

std::vector<std::string> XrayProgram::LocationsOf(const std::vector<uint32_t>& functions,
                                                  Findings& findings) const {
  if (!file) return std::vector<std::string>(functions.size());
  std::vector<uint64_t> wanted;
  wanted.reserve(functions.size());
  for (const uint32_t id : functions) {
    wanted.push_back(id >= 1 && id <= addresses.size() ? addresses[id - 1] : UINT64_MAX);
  }
  Result<std::vector<std::string>> locations = program::SourceLocationsAt(*file, wanted);
  if (locations.ok()) return *std::move(locations);
  Finding warning = locations.finding();
  warning.severity = Severity::kWarning;
  warning.message += "; source locations are left out";
  findings.Add(std::move(warning));
  return std::vector<std::string>(functions.size());
}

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
  ASSIGN_OR_RETURN(XrayProgram program, XrayProgram::Open(binaries, demangle));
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
