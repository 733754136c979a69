// Events as JSON Lines.

#ifndef PROFVET_AUDIT_REPORT_EVENT_LOG_H_
#define PROFVET_AUDIT_REPORT_EVENT_LOG_H_

#include <optional>
#include <string>

#include "audit/ledger/event.h"
#include "base/status.h"
#include "os/input_file.h"

namespace profvet::audit {

inline constexpr size_t kLongestLogLine = size_t{1} << 30;

// One line, with its newline.
std::string EncodeEvent(const Event& event);
// Gives nothing for an event of a kind that this release does not know.
Result<std::optional<Event>> DecodeEvent(absl::string_view line);

// Gives each event to `sink`, holding one line in memory at a time. "-" is standard input. A line
// that a killed writer cut short becomes an `unobserved` event.
Status ReadEventLog(const std::string& path, const EventSink& sink);

// Unbuffered, so that the log survives the death of its writer.
class EventLogWriter {
 public:
  static Result<EventLogWriter> Create(const std::string& path);

  void Write(const Event& event);
  // The first failure to write.
  const Status& status() const { return status_; }

 private:
  std::string path_;
  Descriptor fd_;
  Status status_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_EVENT_LOG_H_
