// One line of the event log, which docs/event-log.md defines.

#ifndef PROFVET_RUNTIME_LOG_LINE_H_
#define PROFVET_RUNTIME_LOG_LINE_H_

#include "format/event_log.h"
#include "runtime/core/module.h"
#include "runtime/core/text.h"

namespace profvet::runtime {

// Reads PROFVET_LOG.
void StartLog();
bool IsLogging();

// Appended to the log when it goes out of scope. Any failure ends the logging, with one warning.
class LogLine {
 public:
  explicit LogLine(format::EventKind kind);
  LogLine(const LogLine&) = delete;
  ~LogLine();

  LogLine& Number(const char* key, uint64_t value);
  LogLine& Flag(const char* key, bool value);
  LogLine& String(const char* key, View value);
  LogLine& String(const char* key, const char* value) {
    return String(key, View(value, strlen(value)));
  }
  LogLine& Path(const char* key, const char* path);
  LogLine& Hex(const char* key, View bytes);

  // `count_at(index)` gives each counter. A line has room for two such fields.
  template <typename CountAt>
  LogLine& Counters(const char* key, const CountAt& count_at) {
    const char* separator = "";
    Key(key) << "[";
    for (uint64_t index = 0; index < module_.num_counters(); ++index) {
      const uint64_t count = count_at(index);
      if (count == 0 ||
          (timestamps_.ok() && module_.temporal() && timestamps_.data()[index] != 0)) {
        continue;
      }
      text_ << separator << "[" << index << "," << count << "]";
      separator = ",";
    }
    text_ << "]";
    return *this;
  }

 private:
  Text& Key(const char* key) { return text_ << ",\"" << key << "\":"; }

  const Module& module_;
  Scratch timestamps_;  // A flag for each counter.
  Scratch memory_;
  char no_memory_[1];
  Text text_;
};

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_LOG_LINE_H_
