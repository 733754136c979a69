// Property: any bytes, taken as an event log, give events or a finding. Each event survives being
// written and read again, and the ledger comes through any order of them.

#include "audit/ledger/event_log.h"
#include "audit/ledger/ledger.h"
#include "fuzz/audit/simulation.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::audit_log {
namespace {

using audit::Event;

void Check(Bytes input) {
  audit::Ledger ledger(
      {.find_layout = [](const Event&) { return nullptr; },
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
void Derange(Event& event, Random& random) {
  if (random.OneIn(2)) {
    event.kind = static_cast<audit::EventKind>(random.Below(std::size(format::kEventNames)));
  }
  const bool is_write = event.kind == audit::EventKind::kWrite;
  event.outcome = static_cast<audit::WriteOutcome>(is_write ? random.Below(6) : 0);
  event.effect = static_cast<audit::WriteEffect>(is_write ? random.Below(4) : 0);
  event.to = random.Pick({"", "/pool-0", "/pool-1"});
  event.reason = random.Pick({"", "records", "value-nodes", "chdir"});
  event.expected = random.Pick({"", "", "/elsewhere"});
  event.build_id = random.Pick({"", "", "ab", "cd"});
  event.pattern = random.Pick({"", "%c"});
  event.flags = random.OneIn(4) ? format::kOneByteCounters >> 32 : 0;
  for (bool* flag : {&event.stripped, &event.damaged, &event.removed, &event.exit_unseen}) {
    *flag = random.OneIn(4);
  }
  for (auto* counts : {&event.memory, &event.before, &event.after}) {
    if (random.OneIn(4)) *counts = audit::Counts{{random.Below(5), random.Interesting() | 1}};
  }
}

std::string Generate(Random& random) {
  std::string log;
  for (Event& event : SimulateRun(random).events) {
    if (random.OneIn(4)) Derange(event, random);
    if (!random.OneIn(16)) log += audit::EncodeEvent(event);
  }
  return log;
}

const Registration kTarget({
    .name = "audit_log",
    .covers = "lib/audit/ledger/(event_log|ledger)",
    .run = Check,
    .generate = Generate,
    .dictionary = {R"("event":"sample")", R"("effect":"mapped")", R"("stripped":true)",
                   R"("module":0)", R"("flags":268435456)", "18446744073709551615"},
    .largest_input = 16384,
});

}  // namespace
}  // namespace profvet::fuzz::audit_log
