#include "audit/trace/signal_relay.h"

#include <utility>

namespace profvet::audit {
namespace {

bool EndsAProcess(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

bool IsJobStop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

void StopThisProcess(int signal) {
  sigset_t just_this;
  sigemptyset(&just_this);
  sigaddset(&just_this, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &just_this, nullptr);
  sigprocmask(SIG_BLOCK, &just_this, nullptr);
}

}  // namespace

SignalRelay::SignalRelay() {
  // Any signal that ended the audit would take the traced processes with it.
  sigfillset(&blocked_);
  sigprocmask(SIG_BLOCK, &blocked_, &original_mask_);
}

SignalRelay::~SignalRelay() {
  // Those that came with the command's end must not cut off the report.
  while (Wait({})) taken_.reset();
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void SignalRelay::Serve(Tid command) {
  command_ = command;
  signal(SIGCHLD, SIG_DFL);
}

bool SignalRelay::Wait(std::chrono::milliseconds longest) {
  const timespec timeout{longest.count() / 1000, longest.count() % 1000 * 1000000};
  siginfo_t info;
  if (sigtimedwait(&blocked_, &info, &timeout) < 0) return false;
  if (info.si_signo != SIGCHLD) taken_ = info;
  return true;
}

void SignalRelay::CommandGot(const siginfo_t& signal) {
  if (signal.si_code <= 0) delivered_[signal.si_signo] = {signal.si_pid, Clock::now()};
}

void SignalRelay::PassOn(const siginfo_t& info) {
  const int signal = info.si_signo;
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  told_to_end_ |= EndsAProcess(signal) && action.sa_handler != SIG_IGN;
  // The terminal, and whoever signals the whole group, reach the command by themselves.
  const Delivery last = std::exchange(delivered_[signal], {});
  const bool has_it =
      last.sender == info.si_pid && Clock::now() - last.time < std::chrono::seconds(1);
  if (info.si_code <= 0 && !has_it && command_ != 0) kill(command_, signal);
}

void SignalRelay::Relay(absl::FunctionRef<bool(Tid)> is_traced) {
  if (taken_) {
    const siginfo_t info = *std::exchange(taken_, std::nullopt);
    const int signal = info.si_signo;
    if (IsJobStop(signal)) stop_signal_ = signal;
    if (signal == SIGCONT) stop_signal_ = 0;
    const bool from_process = info.si_code <= 0;
    if (!from_process || !is_traced(info.si_pid)) PassOn(info);
  }
  if (stop_signal_ != 0 && (command_stopped_ || command_ == 0)) {
    StopThisProcess(std::exchange(stop_signal_, 0));
  }
}

}  // namespace profvet::audit
