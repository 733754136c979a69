#include "xray/check/salvage.h"

#include <algorithm>

#include "base/rules.h"
#include "os/output_file.h"
#include "xray/io/rules.h"
#include "xray/io/writer.h"

namespace profvet::xray {
namespace {

// Each process measures its clock for itself, so rates from one machine differ a little.
bool CanShareHeader(const wire::FileHeader& a, const wire::FileHeader& b) {
  const auto [slow, fast] = std::minmax(a.ticks_per_second, b.ticks_per_second);
  return a.mode == b.mode && a.version == b.version && fast - slow <= slow / 1000;
}

Result<wire::FileHeader> SharedHeader(const std::vector<std::string>& paths) {
  std::optional<wire::FileHeader> shared;
  for (const std::string& path : paths) {
    Findings reported_later(0);
    const Result<Log> log = OpenLog(path, reported_later);
    if (!log.ok() && log.finding().rule == &kOutOfResources) return log.status();
    if (!log.ok()) continue;
    const wire::FileHeader header = SalvagedHeader(*log);
    if (!shared) {
      shared = header;
      continue;
    }
    if (!CanShareHeader(*shared, header)) {
      Finding finding(kUsage, "has another format or clock rate than the logs before it");
      finding.remedy = "Salvage it by itself.";
      return log->Locate(finding);
    }
    shared->buffer_size = std::max(shared->buffer_size, header.buffer_size);
    shared->SetDropped(uint64_t{shared->dropped} + header.dropped);
  }
  return shared.value_or(wire::FileHeader());
}

Result<SalvagedFile> SalvageLog(const std::string& path, TextSink& out, Findings& all) {
  using State = SalvagedFile::State;
  Findings findings;
  SalvagedFile file{.path = path};
  const Result<Log> log = OpenLog(path, findings);
  if (log.ok()) {
    file.recovered = WriteGoodRecords(*log, findings, out);
  } else {
    findings.Add(log.finding());
  }
  if (findings.Count(Severity::kError) > 0) {
    file.state = file.recovered > 0 ? State::kPartial : State::kLost;
  } else {
    file.lost = 0;
    if (log->ring || findings.Count(kStrayBytes) > 0) file.state = State::kRepaired;
    if (log->ring) file.detail = "flushed from a ring file";
  }
  for (const Finding& finding : findings.list()) {
    if (finding.rule == &kOutOfResources) return finding;
    if (finding.rule != &kUnflushedRing) all.Add(finding);
  }
  return file;
}

}  // namespace

Result<SalvageReport> Salvage(const std::vector<std::string>& paths, const std::string& output) {
  ASSIGN_OR_RETURN(const wire::FileHeader header, SharedHeader(paths));
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(output));
  TextSink out([&](Bytes bytes) { return file.Write(bytes); });
  WriteHeader(header, out);
  SalvageReport report;
  report.unit = "event";
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(report.files.emplace_back(), SalvageLog(path, out, report.findings));
    report.wrote_output |= report.files.back().recovered > 0;
  }
  if (!report.wrote_output) return report;
  RETURN_IF_ERROR(out.Flush());
  RETURN_IF_ERROR(file.Commit());
  return report;
}

}  // namespace profvet::xray
