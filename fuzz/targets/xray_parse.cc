// Property: any bytes give a log or a finding. Every report can be made of that log, its byte map
// covers the file, and what salvage writes is valid and has the same events.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "fuzz/harness/byte_map.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/packed.h"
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

// The size, the name and the value of each.
std::string HeaderFields(Bytes file, bool ring) {
  const char* at = file.data() + (ring ? 16 : 0);
  const bool fdr = at[2] == 1;
  uint64_t dropped = !ring && Bytes(at + 24, 4) == "pvd1" ? Load<uint32_t>(at + 28) : 0;
  for (int reason = 0; ring && reason < 4; ++reason)
    dropped += std::min<uint64_t>(Load<uint64_t>(at + 32 + 8 * reason), UINT32_MAX);
  return absl::StrCat(
      ring ? "16 magic, version and slots \n" : "", "2 version ", Load<uint16_t>(at), "\n2 mode ",
      int{fdr}, "\n4 clock flags ", at[4] & 3, "\n8 ticks per second ", Load<uint64_t>(at + 8),
      fdr ? absl::StrCat("\n8 buffer size ", Load<uint64_t>(at + 16)) : "", "\n",
      ring  ? 88
      : fdr ? 8
            : 16,
      dropped > 0 ? absl::StrCat(" dropped events ", std::min<uint64_t>(dropped, UINT32_MAX))
                  : " padding ",
      "\n");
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
  }
  std::string header;
  for (const MapEntry& it : map) {
    if (it.depth == 1 && it.extent.offset < log.header_size())
      absl::StrAppend(&header, it.extent.size, " ", it.field, " ", it.value, "\n");
  }
  RequireSame(header, HeaderFields(input, log.ring), "the header's fields are those of its bytes");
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

// The logger counts what it drops in the header, and in a ring file by reason.
std::string Generate(Random& random) {
  std::string file = GenerateXrayFile(random);
  if (!random.OneIn(3)) return file;
  if (!xray::IsRingFile(file))
    return file.replace(24, 8, Packed(0x31647670, random.Pick({0, 1, 7})));
  for (int reason = 0; reason < 4; ++reason) file[48 + 8 * reason] = random.Below(2);
  return file;
}

const Registration kTarget({
    .name = "xray_parse",
    .covers = "lib/xray/.*/(calls|decoder|events|explain|index|log|reader|source|verify|writer)",
    .run = Check,
    .generate = Generate,
    .mutate = MutateFields,
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::xray_parse
