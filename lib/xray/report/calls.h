// Pairs entries with exits.
//
// A log is a window on a run, so the pairing forgives three things:
//   - An exit whose entry is not in the log, because the ring wrapped, is counted and skipped.
//   - An exit from below the top of the stack, as after an exception or longjmp, ends the calls
//     above it too.
//   - Calls still open where a thread's records end, or are damaged, are `unfinished`.

#ifndef PROFVET_XRAY_REPORT_CALLS_H_
#define PROFVET_XRAY_REPORT_CALLS_H_

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/saturating.h"
#include "xray/check/verify.h"
#include "xray/io/reader.h"

namespace profvet::xray {

struct Call {
  uint32_t function = 0;
  uint32_t index = 0;  // Numbers the functions from 0, in order of first entry.
  uint64_t end_tsc = 0;
  uint64_t ticks = 0;
  uint64_t self_ticks = 0;  // Less those of the calls that it made.
  bool recursive = false;   // The function has been on the stack twice since it was last off it.
  bool unfinished = false;
};

// Make a visitor `final`, so that the walk calls it directly.
struct CallVisitor {
  virtual ~CallVisitor() = default;

  virtual void StartThread(const Thread& /*thread*/) {}
  virtual void Enter(const Record& /*entry*/) {}
  // Exactly one for each Enter, innermost first.
  virtual void Leave(const Call& /*call*/) {}
  // Every record that is neither an entry nor an exit.
  virtual void Other(const Record& /*record*/, const BufferReader& /*reader*/) {}
};

class CallWalker {
 public:
  CallWalker(const Log& log, Findings& findings) : log_(log), findings_(findings) {}

  template <typename Visitor>
  void Walk(Visitor& visitor) {
    bool any_event = false;
    for (const Thread& thread : log_.threads) {
      visitor.StartThread(thread);
      ThreadReader reader(log_, thread, findings_);
      uint64_t last_tsc = 0;
      for (auto batch = reader.Next(); !batch.empty(); batch = reader.Next()) {
        if (reader.after_gap()) Abandon(last_tsc, visitor);
        for (const Record& record : batch) {
          if (IsEntry(record.kind)) {
            Push(record);
            visitor.Enter(record);
          } else if (IsFunction(record.kind)) {
            Exit(record, visitor);
          } else {
            visitor.Other(record, reader.buffer_reader());
          }
        }
        const auto last =
            std::ranges::find_if(batch.rbegin(), batch.rend(), IsEvent, &Record::kind);
        if (last == batch.rend()) continue;
        any_event = true;
        last_tsc = last->tsc;
      }
      Abandon(last_tsc, visitor);
    }
    ReportUnmatched();
    if (!any_event) ReportEmpty(log_, findings_);
  }

 private:
  struct Frame {
    uint32_t function;
    uint32_t index;
    uint64_t start;
    uint64_t callee_ticks;
  };

  struct Activity {
    uint32_t open = 0;  // Frames on the stack. Spares a search for an entry that is not there.
    bool recursive = false;
  };

  static constexpr uint32_t kUnseen = UINT32_MAX;

  // kUnseen if the function has not been entered.
  uint32_t IndexOf(uint32_t function) const {
    return function < small_ids_.size() ? small_ids_[function] : IndexOfLargeId(function);
  }
  uint32_t IndexOfLargeId(uint32_t function) const;
  uint32_t AddFunction(uint32_t function);

  void Push(const Record& entry) {
    uint32_t index = IndexOf(entry.id);
    if (index == kUnseen) [[unlikely]] {
      index = AddFunction(entry.id);
    }
    Activity& activity = activity_[index];
    activity.recursive = activity.open++ > 0;
    Frame& frame = stack_.emplace_back();
    frame.function = entry.id;
    frame.index = index;
    frame.start = entry.tsc;
  }

  Call Pop(uint64_t tsc, bool unfinished) {
    const Frame& frame = stack_.back();
    Activity& activity = activity_[frame.index];
    --activity.open;
    const uint64_t ticks = tsc > frame.start ? tsc - frame.start : 0;
    const uint64_t self = ticks > frame.callee_ticks ? ticks - frame.callee_ticks : 0;
    const Call call{frame.function, frame.index, tsc, ticks, self, activity.recursive, unfinished};
    stack_.pop_back();
    if (!stack_.empty()) {
      stack_.back().callee_ticks = SaturatingAdd(stack_.back().callee_ticks, ticks);
    }
    return call;
  }

  template <typename Visitor>
  void Exit(const Record& exit, Visitor& visitor) {
    if (stack_.empty() || stack_.back().function != exit.id) [[unlikely]] {
      const uint32_t index = IndexOf(exit.id);
      if (index == kUnseen || activity_[index].open == 0) {
        ++exits_without_entry_;
        return;
      }
    }
    for (bool found = false; !found;) {
      found = stack_.back().function == exit.id;
      visitor.Leave(Pop(exit.tsc, false));
    }
  }

  template <typename Visitor>
  void Abandon(uint64_t tsc, Visitor& visitor) {
    entries_without_exit_ += stack_.size();
    while (!stack_.empty()) visitor.Leave(Pop(tsc, true));
  }

  void ReportUnmatched();

  const Log& log_;
  Findings& findings_;
  std::vector<Frame> stack_;
  std::vector<uint32_t> small_ids_;
  absl::flat_hash_map<uint32_t, uint32_t> large_ids_;
  std::vector<Activity> activity_;
  uint64_t exits_without_entry_ = 0;
  uint64_t entries_without_exit_ = 0;
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_REPORT_CALLS_H_
