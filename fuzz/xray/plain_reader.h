// Whole-log conveniences and plain twins of the streaming reader, for tests and fuzz targets.

#ifndef PROFVET_FUZZ_XRAY_PLAIN_READER_H_
#define PROFVET_FUZZ_XRAY_PLAIN_READER_H_

#include <string>
#include <vector>

#include "xray/io/events.h"
#include "xray/io/text_sink.h"
#include "xray/report/account.h"

namespace profvet::fuzz {

struct DecodedXrayLog {
  std::vector<xray::Event> events;  // Thread by thread.
  std::vector<Finding> findings;    // With the reason if the log could not be opened.
  std::vector<Finding> errors;      // Those of that severity.
};

DecodedXrayLog DecodeXrayLog(Bytes bytes);

// One line for each.
std::string DescribeEvents(const std::vector<xray::Event>& events);
std::string DescribeFindings(const std::vector<Finding>& findings);

// LLVM parses version 1 filler as records, and stays in step only over whole words of zeros.
bool HasFillerThatLlvmMisreads(Bytes bytes, const xray::Log& log);

// All that `write` sends to its sink.
std::string CollectText(absl::FunctionRef<void(xray::TextSink&)> write);
// What `profvet salvage` writes.
std::string SalvagedBytes(const xray::Log& log);

// The positions are those of events. A call that never ends has its thread's last event for exit.
struct PlainCall {
  size_t entry = 0;
  std::vector<uint32_t> stack;  // Outermost first, and with the call itself.
  size_t exit = 0;
  uint64_t ticks = 0;
  uint64_t self = 0;
  bool recursive = false;
  bool unfinished = false;
};

// In order of entry. `events` come thread by thread, and each thread's time rises.
std::vector<PlainCall> PlainCalls(const std::vector<xray::Event>& events);

// xray::Account, by sorting every duration.
std::vector<xray::FunctionAccount> PlainAccount(const std::vector<xray::Event>& events,
                                                xray::CallFilter filter = xray::CallFilter::kAll);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_XRAY_PLAIN_READER_H_
