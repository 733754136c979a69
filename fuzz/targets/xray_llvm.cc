// Property: LLVM reads the same events as profvet from any log in which profvet finds nothing
// wrong, and from every log that profvet's logger writes. It reads them from the YAML form too.
// Each exception is a row of docs/xray.md.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/names.h"
#include "fuzz/fdr/logger_driver.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/oracle/xray.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "xray/report/convert.h"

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

void RequireYaml(Bytes bytes, std::vector<xray::Event> events) {
  Findings findings;
  const xray::Log log = RequireOk(OpenLog(xray::Source(std::string(bytes)), findings), "it opens");
  xray::FunctionNames names({"a\"b: }"});
  const std::string yaml = CollectText([&](xray::TextSink& out) {
    WriteYaml(log, xray::EventOrder::kByThread, names, findings, out);
  });
  const size_t records = yaml.find("records:");
  const std::vector<std::string> header =
      absl::StrSplit(yaml.substr(0, records), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  RequireSame(absl::StrJoin(header, " "),
              absl::StrCat("--- header: version: ", Load<uint16_t>(bytes.data()),
                           " type: ", Load<uint16_t>(bytes.data() + 2),
                           " constant-tsc: ", (bytes[4] & 1) != 0 ? "true" : "false",
                           " nonstop-tsc: ", (bytes[4] & 2) != 0 ? "true" : "false",
                           " cycle-frequency: ", Load<uint64_t>(bytes.data() + 8)),
              "the YAML has the log's header");
  for (xray::Event& event : events) {
    // LLVM reads neither an id above 2^31 nor the pairs of escapes that JSON has for rare letters.
    event.data = Printable(event.data);
    if (event.id > INT32_MAX ||
        std::ranges::count_if(event.data, [](uint8_t c) { return c >= 0xf0; }) > 0)
      return;
  }
  // It takes only version 1 in this form.
  const auto theirs = LlvmXrayEvents(
      "header: {version: 1, type: 0, constant-tsc: true, nonstop-tsc: true, cycle-frequency: 1}\n" +
      yaml.substr(records));
  RequireSame(DescribeEvents(RequireOk(theirs, "LLVM accepts the YAML")), DescribeEvents(events),
              "the YAML has the log's events");
}

void Check(Bytes input) {
  const DecodedXrayLog decoded = DecodeXrayLog(input);
  if (decoded.findings.empty()) {
    RequireAgreement(input, decoded.events);
    RequireYaml(input, decoded.events);
  }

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
