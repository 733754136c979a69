// What one generation of the logger must hold after a series of events. The model keeps lists of
// events and adds up their sizes: it has no records, no deltas and no atomics.

#ifndef PROFVET_FUZZ_FDR_LOGGER_MODEL_H_
#define PROFVET_FUZZ_FDR_LOGGER_MODEL_H_

#include <deque>
#include <map>
#include <vector>

#include "xray/io/events.h"

namespace profvet::fuzz {

class LoggerModel {
 public:
  LoggerModel(uint64_t buffer_size, uint32_t buffers, uint64_t threshold_ticks);

  void Log(const xray::Event& event);
  void EndThread(uint32_t thread);

  // Thread by thread.
  std::vector<xray::Event> Events() const;
  uint64_t LogSize() const;
  uint64_t dropped() const { return dropped_; }
  uint64_t unfit() const { return unfit_; }  // The others that were dropped found no buffer.

 private:
  struct Buffer {
    std::vector<xray::Event> events;
    uint64_t used = 0;
    uint64_t taken_at = 0;
    size_t permanent = 0;  // So many events cannot be erased.
    // The time and CPU that a reader has after each number of events.
    std::vector<std::pair<uint64_t, uint16_t>> clock;
  };

  static bool NeedsBase(const Buffer& buffer, const xray::Event& event);
  bool Erases(Buffer& buffer, const xray::Event& exit) const;

  uint64_t buffer_size_;
  uint64_t threshold_;
  std::deque<Buffer> returned_;  // Oldest first.
  std::map<uint32_t, Buffer> held_;
  uint64_t takes_ = 0;
  uint64_t dropped_ = 0;
  uint64_t unfit_ = 0;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_FDR_LOGGER_MODEL_H_
