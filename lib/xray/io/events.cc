#include "xray/io/events.h"

#include <deque>
#include <queue>

#include "xray/io/reader.h"

namespace profvet::xray {
namespace {

class EventReader {
 public:
  EventReader(const Log& log, const Thread& thread, Findings& findings)
      : reader_(log, thread, findings),
        basic_(log.basic()),
        event_{.process = thread.process, .thread = thread.id} {}

  const Event& event() const { return event_; }

  bool Advance() {
    while (HasRecord() && !IsEvent(batch_.front().kind)) batch_.remove_prefix(1);
    if (batch_.empty()) return false;
    const Record& record = batch_.front();
    event_.kind = record.kind;
    event_.id = record.id;
    event_.cpu = record.cpu;
    event_.tsc = record.tsc;
    event_.data =
        HasPayload(record.kind) ? std::string(reader_.buffer_reader().Payload(record)) : "";
    event_.arguments.clear();
    for (batch_.remove_prefix(1); HasRecord() && batch_.front().kind == Kind::kArgument;
         batch_.remove_prefix(1)) {
      if (!basic_) event_.kind = Kind::kEntryWithArgument;  // As LLVM has it.
      event_.arguments.push_back(batch_.front().value);
    }
    return true;
  }

 private:
  bool HasRecord() {
    if (batch_.empty()) batch_ = reader_.Next();
    return !batch_.empty();
  }

  ThreadReader reader_;
  bool basic_;
  absl::Span<const Record> batch_;
  Event event_;
};

}  // namespace

void ForEachEvent(const Log& log, EventOrder order, Findings& findings,
                  absl::FunctionRef<void(const Event&)> visit) {
  if (order == EventOrder::kByThread) {
    for (const Thread& thread : log.threads) {
      for (EventReader reader(log, thread, findings); reader.Advance();) visit(reader.event());
    }
    return;
  }
  using Head = std::pair<uint64_t, size_t>;  // A thread's next TSC, and its reader.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  std::deque<EventReader> readers;
  const auto advance = [&](size_t index) {
    if (readers[index].Advance()) heads.emplace(readers[index].event().tsc, index);
  };
  for (const Thread& thread : log.threads) {
    readers.emplace_back(log, thread, findings);
    advance(readers.size() - 1);
  }
  while (!heads.empty()) {
    const size_t index = heads.top().second;
    heads.pop();
    visit(readers[index].event());
    advance(index);
  }
}

}  // namespace profvet::xray
