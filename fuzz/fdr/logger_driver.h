// Drives the logger's core with events of the caller's making, clock and CPU included.

#ifndef PROFVET_FUZZ_FDR_LOGGER_DRIVER_H_
#define PROFVET_FUZZ_FDR_LOGGER_DRIVER_H_

#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "fdr/thread_log.h"
#include "fuzz/harness/random.h"
#include "xray/io/events.h"

namespace profvet::fuzz {

// Its threads are only numbers: all of it runs on the caller's. One driver may exist at a time.
class LoggerDriver {
 public:
  LoggerDriver() = default;
  LoggerDriver(const LoggerDriver&) = delete;
  ~LoggerDriver();

  // A new generation. Threads may still hold buffers of the last.
  void Start(uint64_t buffer_size, uint32_t buffers, uint64_t threshold_ticks = 0, int file = -1);
  void Log(const xray::Event& event);
  void EndThread(uint32_t thread) { threads_[thread].Leave(); }
  // Closes the generation, and returns its log.
  std::string Flush();

 private:
  std::map<uint32_t, fdr::ThreadLog> threads_;
};

// The bytes of a closed ring's log.
std::string ReadOut(fdr::Ring& ring);

// Runs a few generations of arbitrary events through the logger and LoggerModel. Ends the process
// unless each log is valid and decodes to the model's events. Hands each log to `also`.
void RaceLoggerAgainstModel(Random& random, absl::FunctionRef<void(Bytes log)> also);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_FDR_LOGGER_DRIVER_H_
