// profvet xray dump: every record of an XRay log, in file order.

#include "base/names.h"
#include "debugtools/command.h"
#include "debugtools/xray_job.h"
#include "xray/check/explain.h"

namespace profvet {
namespace {

Result<int> RunXrayDump(const Arguments& arguments) {
  return RunXrayJob(arguments, [](const XrayJob& job) {
    const auto print = [&](const MapEntry& entry) {
      job.out.Append(absl::Dec(entry.extent.offset, absl::kSpacePad10),
                     entry.damaged ? " !! " : "    ", std::string(2 * entry.depth, ' '),
                     entry.field, entry.value.empty() ? "" : " ", Printable(entry.value));
      job.out.Append(entry.note.empty() ? "" : "  (" + entry.note + ")", "\n");
    };
    xray::MapLog(job.log, {}, job.program.names, print, job.findings);
  });
}

const Registration kXrayDumpCommand({
    .name = "xray dump",
    .usage = "[options] LOG",
    .summary = "Print every record of an XRay log, and verify it",
    .details = R"(Each line starts with its byte offset. Damage is marked with !!.

Examples:
  profvet xray dump --instr_map ./server xray-log.server.Ab12Cd
)",
    .options = WithXrayOptions({{"verify", "", "Always on"}}),
    .run = RunXrayDump,
});

}  // namespace
}  // namespace profvet
