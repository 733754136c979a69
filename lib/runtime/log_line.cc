#include "runtime/log_line.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/core/file_writes.h"
#include "runtime/messages.h"
#include "runtime/naming.h"
#include "runtime/self.h"

namespace profvet::runtime {
namespace {

char log_path[PATH_MAX];

// The log is opened for each line, since programs close descriptors that they do not know.
int AppendToLog(View line) {
  // A named pipe without a reader must not block.
  const int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (fd < 0) return errno;
  struct stat status;
  const bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
  if (!is_file) fcntl(fd, F_SETFL, O_APPEND);
  const bool fits = !is_file || MayGrowTo(status.st_size + line.size());
  const int error = fits ? WriteQuietly(fd, line) : EFBIG;
  close(fd);
  return error;
}

// The length of the UTF-8 sequence at the start of `text`, or 0 if JSON readers would reject it.
size_t SequenceLength(View text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return 1;
  const size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc2 || first > 0xf4 || length > text.size()) return 0;
  uint32_t code = first & (0x7f >> length);
  for (const unsigned char next : text.subspan(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  return code < kLeast[length] || code > 0x10ffff || code >> 11 == 0x1b ? 0 : length;
}

// Two lists of counts, and strings in which every byte needs an escape.
uint64_t LongestLine(const Module& module) { return 2 * 44 * module.num_counters() + (1 << 20); }

}  // namespace

void StartLog() {
  const char* path = secure_getenv(format::kEventLogVariable);
  if (path == nullptr || *path == '\0' || MakeAbsolute(path, log_path)) return;
  if ((Text(log_path) << path).overflowed()) log_path[0] = '\0';
}

bool IsLogging() { return log_path[0] != '\0'; }

LogLine::LogLine(format::EventKind kind)
    : module_(ThisModule().module),
      timestamps_(module_.temporal() ? module_.num_counters() : 0),
      memory_(LongestLine(module_)),
      text_(memory_.ok() ? memory_.region() : Region(no_memory_)) {
  text_ << "{\"version\":" << format::kEventLogVersion;
  String("event", format::NameOf(kind)).Number("pid", getpid());
  Number("module", AddressOf(module_.counters.data()));
  if (!module_.temporal() || !timestamps_.ok()) return;
  for (uint64_t index = 0; index < module_.num_records(); ++index) {
    const uint64_t offset =
        module_.CounterOffset(module_.record(index), index, module_.counters_delta());
    if (offset >= module_.counters.size() || module_.counters.size() - offset < 8) continue;
    memset(timestamps_.data() + offset / module_.counter_size(), 1, 8 / module_.counter_size());
  }
}

LogLine::~LogLine() {
  text_ << "}\n";
  if (!IsLogging()) return;
  const int error = text_.overflowed() ? ENOMEM : AppendToLog(text_.view());
  if (error == 0) return;
  Say("warning", "cannot write the log ", log_path, ": ", strerror(error));
  log_path[0] = '\0';
}

LogLine& LogLine::Number(const char* key, uint64_t value) {
  Key(key) << value;
  return *this;
}

LogLine& LogLine::Flag(const char* key, bool value) {
  if (value) Key(key) << "true";
  return *this;
}

LogLine& LogLine::String(const char* key, View value) {
  Key(key) << "\"";
  while (!value.empty()) {
    const size_t length = SequenceLength(value);
    if (length == 0) {
      text_ << "\\ufffd";
    } else if (static_cast<uint8_t>(value[0]) < ' ' || value[0] == '"' || value[0] == '\\') {
      (text_ << "\\u00").Hex(value.first(1));
    } else {
      text_ << value.first(length);
    }
    value = value.subspan(length == 0 ? 1 : length);
  }
  text_ << "\"";
  return *this;
}

LogLine& LogLine::Path(const char* key, const char* path) {
  static char absolute[PATH_MAX];
  return String(key, *path != '\0' && MakeAbsolute(path, absolute) ? absolute : path);
}

LogLine& LogLine::Hex(const char* key, View bytes) {
  (Key(key) << "\"").Hex(bytes) << "\"";
  return *this;
}

}  // namespace profvet::runtime
