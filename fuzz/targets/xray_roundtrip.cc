// Property: a log of any mode and version, with its buffers in any order, decodes to the events
// that it was made of. So do its ring file and its basic-mode form, and `account` agrees with a
// plain accountant.

#include <algorithm>

#include "fuzz/harness/target.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "xray/io/writer.h"

namespace profvet::fuzz::xray_roundtrip {
namespace {

void RequireEvents(Bytes log, const std::vector<xray::Event>& events, absl::string_view property) {
  const DecodedXrayLog decoded = DecodeXrayLog(log);
  RequireSame(DescribeFindings(decoded.errors) + DescribeEvents(decoded.events),
              DescribeEvents(events), property);
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  auto [bytes, events] = GenerateXrayLog(random);
  RequireEvents(bytes, events, "a log decodes to its events");
  if (bytes[0] == 5) RequireEvents(AsRingFile(bytes), events, "a ring decodes to its events");

  Findings findings;
  const xray::Log log = RequireOk(OpenLog(xray::Source(bytes), findings), "a valid log opens");
  Require(xray::Account(log, findings) == PlainAccount(events), "account agrees with the model");
  Require(findings.Count(Severity::kWarning) == 0, "a valid log draws no warning");

  std::erase_if(events, [](const xray::Event& event) { return HasPayload(event.kind); });
  for (xray::Event& event : events) event.cpu %= 256;
  RequireEvents(CollectText([&](xray::TextSink& out) {
                  WriteBasicLog(log, xray::EventOrder::kByTime, findings, out);
                }),
                events, "the basic-mode form has the same calls");
}

const Registration kTarget({
    .name = "xray_roundtrip",
    .covers = "lib/xray/.*/(account\\.|calls|decoder|events|reader|writer)",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::xray_roundtrip
