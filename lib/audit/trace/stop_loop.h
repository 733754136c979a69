// Keeps a traced command running: waits for its threads to stop, has each stop handled, and passes
// signals on. If the audit runs out of memory or descriptors, the loop *gives up*: it lets every
// later stop through unseen until the command has ended.

#ifndef PROFVET_AUDIT_TRACE_STOP_LOOP_H_
#define PROFVET_AUDIT_TRACE_STOP_LOOP_H_

#include <new>
#include <optional>
#include <utility>

#include "audit/trace/image.h"
#include "audit/trace/signal_relay.h"

namespace profvet::audit {

class StopLoop {
 public:
  explicit StopLoop(ImageCache& images) : images_(images) {}
  virtual ~StopLoop() = default;

  Result<int> Run(const std::vector<std::string>& command);

 protected:
  virtual void Begin() = 0;
  // `status` is from waitpid. The thread must be resumed last, since anything before may throw.
  virtual void Handle(Tid tid, int status) = 0;
  // A stop that Handle has put off, and that can be handled now.
  virtual std::optional<std::pair<Tid, int>> NextPutOff() = 0;
  virtual void OnLongWait() = 0;  // The command ended a second ago, and others still run.
  // Called after each round of stops, and at least a few times a second.
  virtual void OnPause() = 0;
  virtual void End() = 0;
  // These five run after the loop has given up, and must not allocate.
  virtual void Abandon() = 0;                // Lets the threads through that are being held.
  virtual void RestoreSignals(Tid tid) = 0;  // If they are being held back.
  virtual void LiftBreakpoints(Tid tid) = 0;
  virtual bool IsHook(uint64_t address) const = 0;  // In any process that was known.
  virtual bool IsTraced(Tid pid) const = 0;

  void LetThrough(Tid tid, int status);
  // False if the trap was the program's own.
  bool UndoBreakpoint(Tid tid) const;
  // Call as soon as the tracer has dealt with a trap of its own. If the loop then gives up, it
  // neither delivers the signal nor moves the thread again.
  void ConsumeTrap(Tid tid);
  // At PTRACE_EVENT_STOP. True if job control has stopped the thread.
  bool StaysStopped(Tid tid, int signal);
  void NoteEnd(Tid tid, int status);

  ImageCache& images_;
  SignalRelay relay_;
  Tid root_ = 0;
  std::pair<Tid, int> handling_;  // The arguments of the Handle that is under way.

 private:
  void Attempt(absl::FunctionRef<void()> work);
  void RunToEnd();
  void GiveUp(int error);
  void OnOutOfMemory();
  bool HandleStops();
  bool KeepWaiting();

  int root_status_ = 0;
  std::optional<std::chrono::steady_clock::time_point> root_ended_;
  bool said_waiting_ = false;
  std::new_handler outer_new_handler_ = nullptr;
  int shortage_ = 0;  // The errno for which the audit gave up.
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_STOP_LOOP_H_
