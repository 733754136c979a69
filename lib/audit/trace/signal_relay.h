// Makes the audit transparent to signals: those sent to it reach the command once, and it stops
// when job control stops the command. The signals are blocked and waited for; there is no handler.

#ifndef PROFVET_AUDIT_TRACE_SIGNAL_RELAY_H_
#define PROFVET_AUDIT_TRACE_SIGNAL_RELAY_H_

#include <array>
#include <chrono>
#include <csignal>
#include <optional>

#include "absl/functional/function_ref.h"
#include "audit/trace/tracee.h"

namespace profvet::audit {

class SignalRelay {
 public:
  SignalRelay();
  SignalRelay(const SignalRelay&) = delete;
  ~SignalRelay();

  const sigset_t& original_mask() const { return original_mask_; }
  // Call once the command has been forked, so that it keeps the original handling of SIGCHLD.
  void Serve(Tid command);

  // Waits for a signal, which includes a change in any traced thread. False if none came in time.
  bool Wait(std::chrono::milliseconds longest);
  // Acts on the signal that Wait took. Call when every stopped thread has been seen to.
  void Relay(absl::FunctionRef<bool(Tid)> is_traced);

  void CommandGot(const siginfo_t& signal);
  void CommandStopped(bool stopped) { command_stopped_ = stopped; }
  void CommandEnded() { command_ = 0; }

  // Whether somebody has asked the audit to end.
  bool told_to_end() const { return told_to_end_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Delivery {
    Tid sender = 0;
    Clock::time_point time;
  };

  void PassOn(const siginfo_t& info);

  sigset_t blocked_{};
  sigset_t original_mask_{};
  Tid command_ = 0;
  std::optional<siginfo_t> taken_;
  std::array<Delivery, NSIG> delivered_;
  bool command_stopped_ = false;
  int stop_signal_ = 0;
  bool told_to_end_ = false;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_SIGNAL_RELAY_H_
