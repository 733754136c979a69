// Writes XRay logs record by record, legal or not. It shares no code with the logger or the reader,
// and spells out the format's numbers, so that a mistake in theirs does not cancel out.

#ifndef PROFVET_FUZZ_XRAY_LOG_BUILDER_H_
#define PROFVET_FUZZ_XRAY_LOG_BUILDER_H_

#include <optional>
#include <string>

#include "base/bytes.h"
#include "xray/io/events.h"

namespace profvet::fuzz {

class FdrBuilder {
 public:
  static constexpr uint32_t kProcess = 100;

  // `padding` fills every byte that has no meaning.
  explicit FdrBuilder(uint16_t version = 5, uint64_t buffer_size = 4096, char padding = '\xaa');

  // Starts a buffer that has no records yet.
  FdrBuilder& Open();
  // Starts one with NewBuffer, WallTime and, from version 3 on, Pid.
  FdrBuilder& OpenWithoutCpu(uint32_t thread, uint64_t microseconds, uint32_t process = kProcess);
  // Starts a well-formed one on CPU 0. Its wall time in microseconds is its TSC.
  FdrBuilder& Buffer(uint32_t thread, uint64_t tsc);

  FdrBuilder& Function(xray::Kind kind, uint32_t id, uint32_t delta);
  FdrBuilder& Enter(uint32_t id, uint32_t delta = 1);
  FdrBuilder& Exit(uint32_t id, uint32_t delta = 1);
  FdrBuilder& NewCpu(uint16_t cpu, uint64_t tsc);
  FdrBuilder& TscWrap(uint64_t tsc);
  FdrBuilder& Argument(uint64_t value);
  // `time` is a delta in version 5, and a TSC before it.
  FdrBuilder& Custom(Bytes data, uint64_t time = 1, uint16_t cpu = 0);
  FdrBuilder& Typed(uint16_t type, Bytes data, uint32_t delta = 1);
  FdrBuilder& Metadata(uint8_t kind, Bytes fields = {});

  size_t size() const { return file_.size(); }
  std::string Finish();

 private:
  void Close();

  uint16_t version_;
  uint64_t buffer_size_;
  char padding_;
  ByteWriter file_;
  std::optional<size_t> open_at_;
};

std::string BasicLog(uint16_t version, const std::vector<xray::Event>& events,
                     char padding = '\xaa');

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_XRAY_LOG_BUILDER_H_
