// Property: LLVM reads the same events as profvet from any log in which profvet finds nothing
// wrong, and from every log that profvet's logger writes. Each exception is a row of docs/xray.md.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "fuzz/fdr/logger_driver.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/oracle/xray.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"

namespace profvet::fuzz::xray_llvm {
namespace {

// LLVM does not put a thread's buffers in time order, so order counts only within a single buffer.
std::string Comparable(std::vector<xray::Event> events, const xray::Log& log) {
  for (xray::Event& event : events) {
    // Where the log does not say, LLVM gives the thread id or padding.
    if (log.header.version < 3) event.process = 0;
    if (log.header.version < 4 && event.kind == xray::Kind::kCustomEvent) event.cpu = 0;
  }
  std::vector<std::string> lines = absl::StrSplit(DescribeEvents(events), '\n');
  if (log.buffers.size() > 1) std::ranges::sort(lines);
  return absl::StrJoin(lines, "\n");
}

void RequireAgreement(Bytes bytes, const std::vector<xray::Event>& ours) {
  Findings findings;
  const xray::Log log = RequireOk(OpenLog(xray::Source(std::string(bytes)), findings), "it opens");
  // LLVM has no ring files, and takes a log without records for a damaged one.
  if (log.ring || log.buffers.empty() || HasFillerThatLlvmMisreads(bytes, log)) return;
  const auto theirs = RequireOk(LlvmXrayEvents(bytes), "LLVM accepts what profvet accepts");
  RequireSame(Comparable(ours, log), Comparable(theirs, log), "LLVM reads the same events");
}

void Check(Bytes input) {
  const DecodedXrayLog decoded = DecodeXrayLog(input);
  if (decoded.findings.empty()) RequireAgreement(input, decoded.events);

  Random random = Random::Replaying(input.substr(input.size() / 2));
  RaceLoggerAgainstModel(random,
                         [](Bytes log) { RequireAgreement(log, DecodeXrayLog(log).events); });
}

const Registration kTarget({
    .name = "xray_llvm",
    .covers = "lib/xray/.*/(decoder|events|index|log)",
    .run = Check,
    .generate = [](Random& random) { return GenerateXrayLog(random).bytes; },
    .mutate = MutateFields,
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::xray_llvm
