// XRay logs and ring files, for check, explain, diff and salvage.

#include "base/rules.h"
#include "debugtools/family.h"
#include "debugtools/xray_job.h"
#include "xray/check/compare.h"
#include "xray/check/explain.h"
#include "xray/check/salvage.h"
#include "xray/check/verify.h"
#include "xray/io/rules.h"

namespace profvet {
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

const FamilyRegistration kXrayFamily({
    .name = "XRay logs",
    .sniff = SniffXray,
    .check = CheckXray,
    .explain = ExplainXray,
    .diff = xray::CompareCallCounts,
    .salvage =
        [](const SalvageRequest& request) { return xray::Salvage(request.paths, request.output); },
});

const RuleRegistration kXrayTable({"XRay logs", xray::kXrayRules});

}  // namespace
}  // namespace profvet
