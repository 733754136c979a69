// What the tracer and the runtime tell the ledger. docs/event-log.md says when each event happens,
// and what its fields mean.

#ifndef PROFVET_AUDIT_LEDGER_EVENT_H_
#define PROFVET_AUDIT_LEDGER_EVENT_H_

#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "audit/ledger/counts.h"
#include "format/event_log.h"

namespace profvet::audit {

using format::EventKind;
using format::WriteEffect;
using format::WriteOutcome;

using Pid = uint64_t;

// What a module has in memory at one moment. Empty if that could not be read.
struct Look {
  std::optional<Counts> memory, bitmap;
  bool operator==(const Look&) const = default;
};

// A call in a module: the module as events name it, and the linked address of the instruction.
struct Frame {
  uint64_t module = 0, address = 0;
  bool operator==(const Frame&) const = default;
};
using Stack = std::vector<Frame>;  // Innermost first.

namespace events {

struct Load {
  Pid parent = 0;
  std::string path;
  uint64_t counters = 0, flags = 0;
  std::string build_id, pattern;
  bool stripped = false;
  bool operator==(const Load&) const = default;
};
struct Inherit {
  Load load;
  Look look;
  bool operator==(const Inherit&) const = default;
};
struct Open {
  std::string path;
  Look look;
  bool operator==(const Open&) const = default;
};
struct Write {
  std::string path;
  WriteOutcome outcome = WriteOutcome::kWritten;
  WriteEffect effect = WriteEffect::kKept;
  std::optional<Counts> before, after;
  bool appended = false, damaged = false;
  uint64_t index = 0, offset = 0, size = 0, error = 0, signal = 0;
  std::string build_id, expected, reason;
  bool operator==(const Write&) const = default;
};
struct Counter {
  std::string function;
  uint64_t hash = 0, index = 0, address = 0, value = 0;
  std::string path;
  uint64_t offset = 0, value_before = 0, value_after = 0;
  bool operator==(const Counter&) const = default;
};
struct MappedCounts {
  std::optional<Counts> after;
  bool removed = false;
  bool operator==(const MappedCounts&) const = default;
};
// The payload of the kinds that say nothing more.
template <EventKind>
struct OnlyLook {
  Look look;
  bool operator==(const OnlyLook&) const = default;
};
using Reset = OnlyLook<EventKind::kReset>;
using Dump = OnlyLook<EventKind::kDump>;
using Unload = OnlyLook<EventKind::kUnload>;
using Snapshot = OnlyLook<EventKind::kSnapshot>;
struct SetName {
  std::string path;
  bool operator==(const SetName&) const = default;
};
struct Damage {
  std::string reason, function;
  uint64_t index = 0;
  bool operator==(const Damage&) const = default;
};
struct Unobserved {
  std::string reason;
  bool operator==(const Unobserved&) const = default;
};
struct Start {
  std::string command, label;
  Stack stack;
  bool operator==(const Start&) const = default;
};
struct Fork {
  Pid parent = 0;
  Stack stack;
  bool operator==(const Fork&) const = default;
};
struct DeathSignal {
  uint64_t signal = 0;
  bool operator==(const DeathSignal&) const = default;
};
struct Exit {
  bool operator==(const Exit&) const = default;
};
struct End {
  uint64_t status = 0, signal = 0;
  bool parent_death = false, exit_unseen = false;
  Stack stack;
  bool operator==(const End&) const = default;
};
struct Truncate {
  std::string path;
  bool operator==(const Truncate&) const = default;
};
struct Rename {
  std::string path, to;
  bool operator==(const Rename&) const = default;
};
struct File {
  std::string path;
  bool removed = false;
  uint64_t size = 0;
  std::optional<Counts> after;
  bool operator==(const File&) const = default;
};
struct HandOver {
  std::string path;
  bool operator==(const HandOver&) const = default;
};

// In the order of EventKind.
using Payload = std::variant<Load, Inherit, Open, Write, Counter, MappedCounts, Reset, Dump, Unload,
                             Snapshot, SetName, Damage, Unobserved, Start, Fork, DeathSignal, Exit,
                             End, Truncate, Rename, File, HandOver>;
static_assert(std::variant_size_v<Payload> == std::size(format::kEventNames));

}  // namespace events

struct Event {
  EventKind kind() const { return static_cast<EventKind>(payload.index()); }

  events::Payload payload;
  Pid pid = 0;
  uint64_t module = 0;  // The address of its counters, if the event is about a module.

  bool operator==(const Event&) const = default;
};

using EventSink = std::function<void(const Event&)>;

// The reasons that the ledger acts on: three for a misplaced write, and two for damage.
inline constexpr char kReasonChdir[] = "chdir";
inline constexpr char kReasonEnvironment[] = "environment";
inline constexpr char kReasonStartDirectory[] = "start-directory";
inline constexpr char kReasonRecords[] = "records";
inline constexpr char kReasonValueNodes[] = "value-nodes";

// How many profile files are followed at once. Past that, the one written longest ago is forgotten.
inline constexpr size_t kMostFilesFollowed = 10000;

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_EVENT_H_
