#include "ops/xray_logs.h"

#include "program/xray_map.h"
#include "xray/check/compare.h"
#include "xray/check/explain.h"
#include "xray/check/salvage.h"
#include "xray/check/verify.h"

namespace profvet::ops {
namespace {

Likeness SniffXray(absl::string_view path, Bytes head) {
  if (xray::IsRingFile(head)) return Likeness::kCertain;
  if (xray::LooksLikeLog(head)) return Likeness::kLikely;
  const bool stock_name = path.substr(path.rfind('/') + 1).substr(0, 9) == "xray-log.";
  return stock_name ? Likeness::kFaint : Likeness::kNone;
}

// Calls `read` unless the header is unusable. The log's findings join `all` afterwards.
void WithXrayLog(const std::string& path, xray::FunctionNames names, Findings& all,
                 absl::FunctionRef<void(const xray::Log&, xray::FunctionNames&, Findings&)> read) {
  Findings findings(1000);
  const Result<xray::Log> log = xray::OpenLog(path, findings);
  if (log.ok()) {
    read(*log, names, findings);
    names.ReportUnknown(*log, findings);
  } else {
    findings.Add(log.finding());
  }
  for (const Finding& finding : findings.list()) all.Add(finding);
}

Status CheckXray(const CheckRequest& request, Findings& findings) {
  ASSIGN_OR_RETURN(const XrayProgram program, XrayProgram::Open(request.binaries));
  for (const std::string& path : request.paths) {
    WithXrayLog(path, program.names, findings, xray::Verify);
  }
  return {};
}

Status ExplainXray(const ExplainRequest& request, MapSink sink, Findings& findings) {
  ASSIGN_OR_RETURN(const XrayProgram program, XrayProgram::Open(request.binaries));
  const xray::MapOptions options{request.depth, request.function ? &*request.function : nullptr};
  WithXrayLog(request.path, program.names, findings,
              [&](const xray::Log& log, xray::FunctionNames& names, Findings& found) {
                xray::MapLog(log, options, names, sink, found);
              });
  return {};
}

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

constinit const Family kXrayFamily{
    .name = "XRay logs",
    .sniff = SniffXray,
    .check = CheckXray,
    .explain = ExplainXray,
    .diff = [](const std::string& left, const std::string& right, DifferenceSink sink,
               Findings&) { return xray::CompareCallCounts(left, right, sink); },
    .salvage =
        [](const SalvageRequest& request) { return xray::Salvage(request.paths, request.output); },
};

}  // namespace profvet::ops
