// Property: any bytes, taken as an event log, give events or a finding. Each event survives being
// written and read again, and the ledger comes through any order of them.

#include "audit/ledger/ledger.h"
#include "audit/report/event_log.h"
#include "base/json.h"
#include "fuzz/audit/simulation.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::audit_log {
namespace {

using audit::Event;

void Check(Bytes input) {
  audit::Ledger ledger(
      {.find_counter_map = [](const auto&) { return nullptr; },
       .report = [](const Finding& it) { Require(!it.message.empty(), "a finding has a message"); },
       .process_ended = [](const audit::ProcessAccount&) {}});
  const Status status = audit::ReadEventLog(MemoryFile(input).path(), [&](const Event& event) {
    Require(RequireOk(audit::DecodeEvent(audit::EncodeEvent(event)), "a written event is read") ==
                event,
            "an event comes back unchanged");
    ledger.Add(event);
  });
  Require(status.ok() || status.finding().line.has_value(), "a refusal names the line");
  ledger.Finish();
}

// What no real run does: any kind of event, with any of the fields that steer the ledger.
std::string Deranged(const std::string& text, Random& random) {
  Json line = Json::parse(text);
  if (random.OneIn(2))
    line["event"] = format::kEventNames[random.Below(std::size(format::kEventNames))];
  line["outcome"] = format::kWriteOutcomeNames[random.Below(std::size(format::kWriteOutcomeNames))];
  line["effect"] = format::kWriteEffectNames[random.Below(std::size(format::kWriteEffectNames))];
  if (!line.contains("path")) line["path"] = "/program";
  line["to"] = random.Pick({"", "/pool-0", "/pool-1"});
  line["reason"] = random.Pick({"", "records", "value-nodes", "chdir"});
  line["expected"] = random.Pick({"", "", "/elsewhere"});
  line["build_id"] = random.Pick({"", "", "ab", "cd"});
  line["pattern"] = random.Pick({"", "%c"});
  line["flags"] = random.OneIn(4) ? format::kOneByteCounters >> 32 : 0;
  for (const char* flag : {"stripped", "damaged", "removed", "exit_unseen"})
    line[flag] = random.OneIn(4);
  for (const char* counts : {"memory", "before", "after"}) {
    if (!random.OneIn(4)) continue;
    line[counts] = Json::array({Json::array({random.Below(5), random.Interesting() | 1})});
  }
  return JsonLine(line);
}

std::string Generate(Random& random) {
  std::string log;
  for (const Event& event : SimulateRun(random).events) {
    std::string line = audit::EncodeEvent(event);
    if (random.OneIn(4)) line = Deranged(line, random);
    if (!random.OneIn(16)) log += line;
  }
  return log;
}

const Registration kTarget({
    .name = "audit_log",
    .covers = "lib/audit/(report/event_log|ledger/(ledger|held_counts|file_books|module_book))",
    .run = Check,
    .generate = Generate,
    .dictionary = {R"("event":"sample")", R"("effect":"mapped")", R"("stripped":true)",
                   R"("module":0)", R"("flags":268435456)", "18446744073709551615"},
    .largest_input = 16384,
});

}  // namespace
}  // namespace profvet::fuzz::audit_log
