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

// xray::Account, by searching the stack and sorting every duration.
std::vector<xray::FunctionAccount> PlainAccount(const std::vector<xray::Event>& events);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_XRAY_PLAIN_READER_H_
