// What the traced program did, without the logger's bookkeeping.

#ifndef PROFVET_XRAY_IO_EVENTS_H_
#define PROFVET_XRAY_IO_EVENTS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xray/io/log.h"

namespace profvet::xray {

struct Event {
  Kind kind = Kind::kEntry;  // One for which IsEvent holds.
  uint32_t id = 0;           // Of the function, or a typed event's type.
  uint16_t cpu = 0;
  uint32_t process = 0;
  uint32_t thread = 0;
  uint64_t tsc = 0;
  std::vector<uint64_t> arguments;
  std::string data;

  bool operator==(const Event&) const = default;
};

// In either order, the events of one thread come as that thread logged them.
enum class EventOrder { kByThread, kByTime };

void ForEachEvent(const Log& log, EventOrder order, Findings& findings,
                  absl::FunctionRef<void(const Event&)> visit);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_EVENTS_H_
