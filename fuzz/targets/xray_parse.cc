// Property: any bytes give a log or a finding. Every report can be made of that log, its byte map
// covers the file, and what salvage writes is valid and has the same events.

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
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

// The lines of the entries that `wanted` picks.
std::string Listed(const xray::Log& log, const xray::MapOptions& options,
                   absl::FunctionRef<bool(const MapEntry&)> wanted) {
  Findings findings;
  xray::FunctionNames names({"f"});
  std::string text;
  const auto list = [&](const MapEntry& entry) {
    if (wanted(entry)) absl::StrAppend(&text, entry.extent.offset, " ", entry.field, "\n");
  };
  xray::MapLog(log, options, names, list, findings);
  return text;
}

void CheckMap(const xray::Log& log, Bytes input) {
  Findings findings;
  xray::FunctionNames names;
  std::vector<MapEntry> map;
  xray::MapLog(log, {}, names, [&](const MapEntry& entry) { map.push_back(entry); }, findings);
  RequireSoundMap(input.size(), {.in_file_order = true, .nested = true},
                  [&](MapSink sink) { std::ranges::for_each(map, sink); });
  uint64_t covered = 0;
  for (size_t i = 0; i < map.size(); ++i) {
    const MapEntry& entry = map[i];
    Require(entry.extent.offset == covered, "the innermost entries cover the file");
    if (i + 1 == map.size() || map[i + 1].depth <= entry.depth) covered = entry.extent.end();
    uint64_t value = 0;
    if (covered > log.header_size() || !absl::SimpleAtoi(entry.value, &value)) continue;
    std::string field(input.substr(entry.extent.offset, entry.extent.size));
    field.resize(8);
    const uint64_t mask = entry.field == "clock flags" ? 3 : UINT64_MAX;
    Require(entry.field == "dropped events" || value == (Load<uint64_t>(field.data()) & mask),
            "a field of the header has the value of its bytes");
  }
  const auto all = [](const MapEntry&) { return true; };
  const int depth = input.size() / 8 % 2;
  const auto shallow = [&](const MapEntry& entry) { return entry.depth <= depth; };
  RequireSame(Listed(log, {depth}, shallow), Listed(log, {}, shallow), "a depth only leaves out");
  const FunctionQuery query(depth == 0 ? "f" : "2");
  RequireSame(
      Listed(log, {2, &query}, all),
      Listed(log, {}, [&](const MapEntry& it) { return it.value == (depth == 0 ? "f" : "#2"); }),
      "a function's map has all its records, and no others");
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
  CheckMap(*log, input);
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
