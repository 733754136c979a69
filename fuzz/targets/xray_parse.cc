// Property: any bytes give a log or a finding. Every report can be made of that log, its byte map
// covers the file, and what salvage writes is valid and has the same events.

#include "base/json.h"
#include "fuzz/harness/byte_map.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "program/xray_map.h"
#include "xray/check/explain.h"
#include "xray/report/convert.h"
#include "xray/report/stacks.h"

namespace profvet::fuzz::xray_parse {
namespace {

void CheckMap(const xray::Log& log) {
  Findings findings;
  xray::FunctionNames names;
  RequireSoundMap(log.source.size(), {.in_file_order = true, .nested = true},
                  [&](MapSink sink) { xray::MapLog(log, {}, names, sink, findings); });
}

void CheckReports(const xray::Log& log) {
  Findings findings;
  xray::FunctionNames names({"a\"b", "c;\n\xff"});
  uint64_t calls = 0;
  for (const xray::FunctionAccount& a : xray::Account(log, findings)) {
    Require(a.min <= a.median && a.median <= a.p90 && a.p90 <= a.p99 && a.p99 <= a.max &&
                a.max <= a.sum && a.self <= a.sum,
            "quantiles and sums are in order");
    calls += a.count;
  }
  for (const xray::StackNode& node : BuildStacks(log, xray::Threads::kMerged, findings)) {
    calls -= node.count;
  }
  Require(calls == 0, "account and stack count the same calls");
  Require(Json::accept(CollectText(
              [&](xray::TextSink& out) { xray::WriteChromeTrace(log, names, findings, out); })),
          "the Chrome trace is JSON");
}

void Check(Bytes input) {
  const auto functions = program::DecodeXrayMap(input, 0x1000, 8, std::endian::little);
  Require(!functions.ok() || functions->size() <= input.size() / 32, "a function has a sled");

  Findings findings;
  const MemoryFile file(input);
  const Result<xray::Log> log = xray::OpenLog(file.path(), findings);
  if (!log.ok()) return;
  CheckMap(*log);
  CheckReports(*log);
  const DecodedXrayLog salvaged = DecodeXrayLog(SalvagedBytes(*log));
  RequireSame(DescribeFindings(salvaged.errors), "", "a salvaged log is valid");
  Require(salvaged.events == DecodeXrayLog(input).events, "salvage keeps every readable event");
}

const Registration kTarget({
    .name = "xray_parse",
    .covers = "lib/xray/.*/(calls|decoder|events|explain|index|log|reader|source|verify|writer)",
    .run = Check,
    .generate = GenerateXrayFile,
    .mutate = MutateFields,
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::xray_parse
