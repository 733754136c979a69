// What the tracer and the runtime tell the ledger. docs/event-log.md says which fields each kind of
// event uses.

#ifndef PROFVET_AUDIT_LEDGER_EVENT_H_
#define PROFVET_AUDIT_LEDGER_EVENT_H_

#include <functional>
#include <optional>
#include <string>

#include "audit/ledger/counts.h"
#include "format/event_log.h"

namespace profvet::audit {

using format::EventKind;
using format::WriteEffect;
using format::WriteOutcome;

using Pid = uint64_t;

struct Event {
  EventKind kind = EventKind::kStart;
  Pid pid = 0;
  uint64_t module = 0;
  std::string path;

  Pid parent = 0;
  std::string command;
  uint64_t counters = 0;
  uint64_t flags = 0;
  std::string build_id;
  std::string pattern;
  bool stripped = false;

  std::optional<Counts> memory;
  std::optional<Counts> bitmap;
  std::optional<Counts> before;
  std::optional<Counts> after;

  WriteOutcome outcome = WriteOutcome::kWritten;
  WriteEffect effect = WriteEffect::kKept;
  bool appended = false;
  bool damaged = false;
  bool removed = false;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t error = 0;
  std::string expected;
  std::string reason;
  std::string to;

  std::string function;
  uint64_t hash = 0;
  uint64_t index = 0;
  uint64_t address = 0;
  uint64_t value = 0;
  uint64_t value_before = 0;
  uint64_t value_after = 0;

  uint64_t status = 0;
  uint64_t signal = 0;
  bool parent_death = false;
  bool exit_unseen = false;

  bool operator==(const Event&) const = default;
};

using EventSink = std::function<void(const Event&)>;

// Values of Event::reason that the ledger acts on.
inline constexpr char kReasonChdir[] = "chdir";
inline constexpr char kReasonEnvironment[] = "environment";
inline constexpr char kReasonStartDirectory[] = "start-directory";
inline constexpr char kReasonRecords[] = "records";
inline constexpr char kReasonValueNodes[] = "value-nodes";

// How many profile files are followed at once. Past that, the one written longest ago is forgotten.
inline constexpr size_t kMostFilesFollowed = 10000;

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_EVENT_H_
