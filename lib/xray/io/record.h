// One decoded record, of any mode and version.

#ifndef PROFVET_XRAY_IO_RECORD_H_
#define PROFVET_XRAY_IO_RECORD_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "format/xray.h"

namespace profvet::xray {

namespace wire = format::xray;

// The first four have the values of wire::FunctionKind.
enum class Kind : uint8_t {
  kEntry,
  kExit,
  kTailExit,
  kEntryWithArgument,
  kCustomEvent,
  kTypedEvent,
  kArgument,
  kNewBuffer,
  kWallTime,
  kPid,
  kNewCpu,
  kTscWrap,
  kEndOfBuffer,
};

inline bool IsFunction(Kind kind) { return kind <= Kind::kEntryWithArgument; }
inline bool IsEntry(Kind kind) { return kind == Kind::kEntry || kind == Kind::kEntryWithArgument; }
inline bool HasPayload(Kind kind) {
  return kind == Kind::kCustomEvent || kind == Kind::kTypedEvent;
}
// Something that the program did, as opposed to the logger's bookkeeping.
inline bool IsEvent(Kind kind) { return kind <= Kind::kTypedEvent; }

// "Exit", "NewCPUId".
absl::string_view KindName(Kind kind);

//   kind                  id              value
//   function              function id     tick delta (FDR only)
//   custom, typed event   type            size of the payload
//   argument                              the argument
//   new buffer, pid       thread, process
//   wall time             microseconds    seconds
struct Record {
  Kind kind;
  uint16_t cpu;
  uint32_t id;
  uint64_t tsc;  // Absolute.
  uint64_t value;
  uint64_t offset;  // In the file.
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_RECORD_H_
