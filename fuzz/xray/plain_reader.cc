#include "fuzz/xray/plain_reader.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_join.h"
#include "base/names.h"
#include "xray/io/reader.h"
#include "xray/io/writer.h"

namespace profvet::fuzz {

DecodedXrayLog DecodeXrayLog(Bytes bytes) {
  DecodedXrayLog decoded;
  Findings findings(Findings::kUnlimited);
  const Result<xray::Log> log = OpenLog(xray::Source(std::string(bytes)), findings);
  if (log.ok()) {
    ForEachEvent(*log, xray::EventOrder::kByThread, findings,
                 [&](const xray::Event& event) { decoded.events.push_back(event); });
  } else {
    findings.Add(log.finding());
  }
  decoded.findings = findings.list();
  for (const Finding& finding : decoded.findings) {
    if (finding.severity == Severity::kError) decoded.errors.push_back(finding);
  }
  return decoded;
}

std::string DescribeEvents(const std::vector<xray::Event>& events) {
  std::string text;
  for (const xray::Event& event : events) {
    absl::StrAppend(&text, event.process, "/", event.thread, " cpu ", event.cpu, " at ", event.tsc,
                    ": ", KindName(event.kind), " ", event.id);
    for (const uint64_t argument : event.arguments) absl::StrAppend(&text, " arg ", argument);
    absl::StrAppend(&text, event.data.empty() ? "" : " ", Printable(event.data), "\n");
  }
  return text;
}

std::string DescribeFindings(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    absl::StrAppend(&text, SeverityName(finding.severity), ": ", Describe(finding), "\n");
  }
  return text;
}

bool HasFillerThatLlvmMisreads(Bytes bytes, const xray::Log& log) {
  Findings findings;
  xray::BufferReader reader(log, findings);
  return std::ranges::any_of(log.buffers, [&](const xray::Buffer& buffer) {
    for (reader.Start(buffer); !reader.Next().empty();) {
    }
    const Bytes filler =
        bytes.substr(buffer.records.offset, buffer.records.size).substr(reader.GoodBytes().size());
    return filler.size() % 8 != 0 || filler.find_first_not_of('\0') != Bytes::npos;
  });
}

std::string CollectText(absl::FunctionRef<void(xray::TextSink&)> write) {
  std::string text;
  xray::TextSink sink([&](Bytes bytes) {
    absl::StrAppend(&text, bytes);
    return Status();
  });
  write(sink);
  return sink.Flush().ok() ? text : "";
}

std::string SalvagedBytes(const xray::Log& log) {
  return CollectText([&](xray::TextSink& out) {
    Findings findings;
    WriteHeader(SalvagedHeader(log), out);
    WriteGoodRecords(log, findings, out);
  });
}

std::vector<PlainCall> PlainCalls(const std::vector<xray::Event>& events) {
  std::vector<PlainCall> calls;
  std::vector<size_t> open;
  const auto close = [&](size_t exit, bool unfinished) {
    PlainCall& call = calls[open.back()];
    open.pop_back();
    call.exit = exit;
    call.unfinished = unfinished;
    call.ticks = events[exit].tsc - events[call.entry].tsc;
    call.self += call.ticks;
    if (!open.empty()) calls[open.back()].self -= call.ticks;
    return call.stack.back();
  };
  for (size_t i = 0; i < events.size(); ++i) {
    const xray::Event& event = events[i];
    std::vector<uint32_t> stack = open.empty() ? std::vector<uint32_t>() : calls[open.back()].stack;
    const bool is_open = std::ranges::count(stack, event.id) > 0;
    if (IsEntry(event.kind)) {
      stack.push_back(event.id);
      open.push_back(calls.size());
      calls.push_back({i, stack});
      for (const size_t at : open)
        calls[at].recursive |= is_open && calls[at].stack.back() == event.id;
    } else if (IsFunction(event.kind) && is_open) {
      while (close(i, false) != event.id) {
      }
    }
    const bool ends_thread = i + 1 == events.size() || events[i + 1].thread != event.thread ||
                             events[i + 1].process != event.process;
    while (ends_thread && !open.empty()) close(i, true);
  }
  return calls;
}

std::vector<xray::FunctionAccount> PlainAccount(const std::vector<xray::Event>& events,
                                                xray::CallFilter filter) {
  std::map<uint32_t, std::vector<uint64_t>> durations;
  std::map<uint32_t, uint64_t> self;
  for (const PlainCall& call : PlainCalls(events)) {
    if (call.unfinished || (filter == xray::CallFilter::kRecursiveOnly && !call.recursive))
      continue;
    durations[call.stack.back()].push_back(call.ticks);
    self[call.stack.back()] += call.self;
  }
  std::vector<xray::FunctionAccount> accounts;
  for (auto& [function, all] : durations) {
    std::ranges::sort(all);
    const size_t n = all.size();
    accounts.push_back({function, n, all.front(), all[n / 2], all[n * 9 / 10], all[n * 99 / 100],
                        all.back(), std::accumulate(all.begin(), all.end(), uint64_t{0}),
                        self[function]});
  }
  return accounts;
}

}  // namespace profvet::fuzz
