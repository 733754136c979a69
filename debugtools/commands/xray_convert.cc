// profvet xray convert: an XRay log in a format that other tools read.

#include "base/names.h"
#include "debugtools/command.h"
#include "debugtools/output_guards.h"
#include "debugtools/terminal.h"
#include "debugtools/xray_job.h"
#include "xray/io/writer.h"
#include "xray/report/convert.h"

namespace profvet::xray_convert_command {
namespace {

constexpr Option kOutputFormatOption{"output-format", "FORMAT",
                                     "trace_event (default), yaml or raw", "f"};
constexpr Option kSortOption{"sort", "", "Interleave the threads by time in yaml and raw (default)",
                             "s"};

Result<int> RunXrayConvert(const Arguments& arguments) {
  enum Format : size_t { kTraceEvent, kYaml, kRaw };
  ASSIGN_OR_RETURN(const size_t format,
                   arguments.Choice(kOutputFormatOption, {"trace_event", "yaml", "raw"}));
  if (format == kRaw) {
    RETURN_IF_ERROR(
        RefuseBinaryOnTerminal(arguments.Value(kOutputOption).value_or("-"), "-o FILE"));
  }
  const auto order = arguments.Value(kSortOption) == "false" ? xray::EventOrder::kByThread
                                                             : xray::EventOrder::kByTime;
  return RunXrayJob(arguments, [&](const XrayJob& job) {
    if (format == kTraceEvent) {
      xray::WriteChromeTrace(job.log, job.program.names, job.findings, job.out);
    } else if (format == kYaml) {
      xray::WriteYaml(job.log, order, job.program.names, job.findings, job.out);
    } else if (const uint64_t left = xray::WriteBasicLog(job.log, order, job.findings, job.out)) {
      Say("left out " + Plural(left, "custom or typed event") + ": basic mode has no such record");
    }
  });
}

const Registration kXrayConvertCommand({
    .name = "xray convert",
    .usage = "[options] LOG",
    .summary = "Convert an XRay log for Perfetto, to YAML or to basic mode",
    .details =
        R"(Open a trace_event file in Perfetto or chrome://tracing. `raw` is a basic-mode log.

Examples:
  profvet xray convert --instr_map ./server -o trace.json xray-log.server.Ab12Cd
  profvet xray convert -f yaml xray-log.server.Ab12Cd
)",
    .options = WithXrayOptions({
        kOutputFormatOption,
        kSortOption,
        {"symbolize", "", "Always on with --instr_map", "y"},
    }),
    .run = RunXrayConvert,
});

}  // namespace
}  // namespace profvet::xray_convert_command
