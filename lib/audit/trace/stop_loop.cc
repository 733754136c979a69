#include "audit/trace/stop_loop.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "audit/ledger/wording.h"
#include "audit/trace/launch.h"
#include "audit/trace/processor.h"
#include "base/rules.h"

namespace profvet::audit {
namespace {

bool CanRead(Tid tid, uint64_t address) {
  errno = 0;
  ptrace(PTRACE_PEEKTEXT, tid, address & ~uint64_t{7}, nullptr);
  return errno == 0;
}

}  // namespace

Result<int> StopLoop::Run(const std::vector<std::string>& words) {
  ASSIGN_OR_RETURN(const Child command, Launch(words, relay_.original_mask()));
  root_ = command.pid();
  relay_.Serve(root_);
  // The program's own handler ends it at once, which would kill the traced processes.
  static StopLoop* running = nullptr;
  running = this;
  outer_new_handler_ = std::set_new_handler([] { running->OnOutOfMemory(); });
  Attempt([&] { Begin(); });
  RunToEnd();
  Attempt([&] { End(); });
  std::set_new_handler(outer_new_handler_);
  RETURN_IF_ERROR(command.AwaitExec());
  if (shortage_ != 0) {
    return Finding(kOutOfResources, absl::StrCat("the run was not audited: ", ErrorName(shortage_),
                                                 "; the command ran on undisturbed"));
  }
  return ShellStatus(root_status_);
}

// Does nothing once the audit has given up.
void StopLoop::Attempt(absl::FunctionRef<void()> work) {
  if (shortage_ != 0) return;
  try {
    work();
  } catch (const std::bad_alloc&) {
    GiveUp(ENOMEM);
  } catch (const std::system_error& error) {
    GiveUp(error.code().value() != 0 ? error.code().value() : ENOMEM);
  }
}

void StopLoop::RunToEnd() {
  while (HandleStops() && KeepWaiting()) {
  }
}

void StopLoop::GiveUp(int error) {
  if (std::exchange(shortage_, error) != 0) return;
  Abandon();
  if (handling_.first != 0) LetThrough(handling_.first, handling_.second);
}

// Runs inside the failed allocation, because not every container survives an exception.
void StopLoop::OnOutOfMemory() {
  std::set_new_handler(outer_new_handler_);
  GiveUp(ENOMEM);
  RunToEnd();
  if (outer_new_handler_ == nullptr) throw std::bad_alloc();
  outer_new_handler_();
}

// All that is done at a stop once the audit has given up. Detaching is no option, because the
// filter makes calls fail in a process that has no tracer. Allocates nothing.
void StopLoop::LetThrough(Tid tid, int status) {
  if (!WIFSTOPPED(status)) return NoteEnd(tid, status);
  RestoreSignals(tid);
  const int event = status >> 16;
  int signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_STOP && StaysStopped(tid, signal)) return;
  if (event == PTRACE_EVENT_SECCOMP) {
    const auto why = static_cast<Stop>(EventMessage(tid));
    if (!IsOurs(why)) RefuseSystemCall(tid);
    if (why == Stop::kFork) KeepChildTraced(tid, CurrentSystemCall(tid).value_or(SystemCall()));
    // After these calls, its code may be out of reach.
    if (why == Stop::kDumpable || why == Stop::kChangeUser || why == Stop::kChangeGroup) {
      LiftBreakpoints(tid);
    }
  }
  if (event != 0 || signal == (SIGTRAP | 0x80)) signal = 0;
  siginfo_t info{};
  if (signal != 0) ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info);
  if (signal != 0 && tid == root_ && info.si_pid != getpid()) relay_.CommandGot(info);
  if (signal == SIGTRAP &&
      (info.si_code == TRAP_TRACE || (info.si_code == kTraced.trap_code && UndoBreakpoint(tid)))) {
    signal = 0;
  } else if (signal == SIGTRAP && info.si_code <= 0 &&
             SentTrapHidesBreakpoint(ReadRegisters(tid).value_or(Registers()))) {
    UndoBreakpoint(tid);
  }
  ptrace(PTRACE_CONT, tid, nullptr, static_cast<long>(signal));
}

bool StopLoop::UndoBreakpoint(Tid tid) const {
  const uint64_t address =
      ReadRegisters(tid).value_or(Registers()).instruction - kTraced.trap_advance;
  // Since the trap, another thread may have had the breakpoints lifted and locked the audit out.
  const auto was_lifted = [&] {
    return shortage_ != 0 && IsHook(address) && !CanRead(tid, address);
  };
  if (!images_.LiftAny(tid, address) && !was_lifted()) return false;
  ReturnToBreakpoint(tid, address);
  return true;
}

void StopLoop::ConsumeTrap(Tid tid) {
  if (tid == handling_.first) handling_.second = W_STOPCODE(SIGTRAP | 0x80);
}

bool StopLoop::StaysStopped(Tid tid, int signal) {
  if (tid == root_) relay_.CommandStopped(signal != SIGTRAP);
  if (signal != SIGTRAP) ptrace(PTRACE_LISTEN, tid, nullptr, nullptr);
  return signal != SIGTRAP;
}

void StopLoop::NoteEnd(Tid tid, int status) {
  if (tid != root_ || root_ended_) return;
  root_status_ = status;
  root_ended_ = std::chrono::steady_clock::now();
  relay_.CommandEnded();
}

// False once nothing is left to trace. Handles a bounded number, so that signals get their turn.
bool StopLoop::HandleStops() {
  for (int handled = 0; handled < 256; ++handled) {
    const auto put_off = shortage_ == 0 ? NextPutOff() : std::nullopt;
    int status = put_off ? put_off->second : 0;
    const Tid tid = put_off ? put_off->first : waitpid(-1, &status, __WALL | WNOHANG);
    if (tid < 0) return false;
    if (tid == 0) break;
    if (shortage_ != 0) LetThrough(tid, status);
    handling_ = {tid, status};
    Attempt([&] { Handle(tid, status); });
    handling_ = {};
  }
  relay_.Relay([&](Tid tid) { return tid == getpid() || IsTraced(tid); });
  return true;
}

bool StopLoop::KeepWaiting() {
  Attempt([&] { OnPause(); });
  // Each stop leaves SIGCHLD pending, so this returns at once if HandleStops left any.
  relay_.Wait(std::chrono::milliseconds(250));
  if (!root_ended_ || std::chrono::steady_clock::now() - *root_ended_ < std::chrono::seconds(1)) {
    return true;
  }
  if (relay_.told_to_end()) return false;
  if (!std::exchange(said_waiting_, true)) Attempt([&] { OnLongWait(); });
  return true;
}

}  // namespace profvet::audit
