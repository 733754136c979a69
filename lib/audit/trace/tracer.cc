#include "audit/trace/tracer.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "audit/trace/call_stack.h"
#include "audit/trace/hooks.h"
#include "audit/trace/launch.h"
#include "audit/trace/processor.h"
#include "audit/trace/stop_loop.h"
#include "audit/trace/system_calls.h"
#include "audit/trace/turns.h"

namespace profvet::audit {
namespace {

// A new process whose first stop came before its parent's report of the fork.
struct Newcomer {
  int status;
  Tid parent;
  std::chrono::steady_clock::time_point since = std::chrono::steady_clock::now();
};

// As clone would take them, whichever call makes the thread or process.
uint64_t CloneFlags(Tid tid, const AddressSpace& space, uint64_t call, uint64_t argument) {
  uint64_t flags = call == SYS_clone ? argument : call == kTraced.vfork_call ? CLONE_VM : 0;
  if (call == SYS_clone3) space.Read(tid, argument, reinterpret_cast<char*>(&flags), sizeof flags);
  return flags;
}

class Tracer : public StopLoop {
 public:
  Tracer(const TraceOptions& options, ImageCache& images)
      : StopLoop(images),
        options_(options),
        sink_(options.sink),
        files_(options.sink),
        calls_(options, processes_, files_) {}

 private:
  void Begin() override {
    AddProcess(root_, std::make_shared<AddressSpace>(root_, images_, sink_));
  }
  bool IsTraced(Tid pid) const override { return processes_.contains(pid); }

  void OnLongWait() override {
    std::vector<Pid> pids;
    pids.reserve(processes_.size());
    for (const auto& [pid, process] : processes_) pids.push_back(pid);
    if (!pids.empty()) options_.waiting(pids);
  }

  // A thread that is killed in a fork never reports it. The child's parent is then a process that
  // lives on, such as a subreaper or the thread's own after an exec, and it may wait for the child.
  void OnPause() override {
    for (const Tid tid : turns_.EndOverdue()) {
      SpaceOf(threads_.at(tid)).EmitUnobserved("a fork, reset or write took too long to wait for");
    }
    if (!turns_.waiters().empty()) return;  // The report may be among them.
    const auto long_ago = std::chrono::steady_clock::now() - std::chrono::seconds(2);
    for (const auto& [child, newcomer] : std::map(newcomers_)) {
      if (!WIFSTOPPED(newcomer.status) || newcomer.since > long_ago) continue;
      Adopt(child);
      Release(child);
    }
  }

  void End() override {
    for (const auto& [pid, process] : processes_) {
      if (!process.running.empty()) process.space->SnapshotAll(*process.running.begin());
    }
    if (processes_.empty()) files_.InspectAll();
  }

  void Abandon() override {
    for (const auto& [tid, newcomer] : newcomers_) {
      if (tid != handling_.first) LetThrough(tid, newcomer.status);
    }
    for (const Turns::Waiter& waiter : turns_.waiters()) {
      if (waiter.tid != handling_.first) LetThrough(waiter.tid, waiter.status);
    }
  }

  void RestoreSignals(Tid tid) override {
    const auto thread = threads_.find(tid);
    if (thread == threads_.end() || !thread->second.signal_mask) return;
    SetSignalMask(tid, *std::exchange(thread->second.signal_mask, std::nullopt));
  }

  // A process that was forked since the audit gave up has the breakpoints of one that it knew.
  void LiftBreakpoints(Tid tid) override {
    for (const auto& [pid, process] : processes_) {
      if (process.space != nullptr) process.space->LiftAll(tid);
    }
  }

  bool IsHook(uint64_t address) const override {
    return std::ranges::any_of(processes_, [&](const auto& entry) {
      return entry.second.space != nullptr && entry.second.space->BreakpointAt(address);
    });
  }

  std::optional<std::pair<Tid, int>> NextPutOff() override {
    const Turns::Waiter* next = turns_.Next();
    return next != nullptr ? std::optional(std::pair(next->tid, next->status)) : std::nullopt;
  }

  void Handle(Tid tid, int status) override {
    turns_.Dismiss(tid);
    if (!threads_.contains(tid) && !Meet(tid, status)) return;
    if (!WIFSTOPPED(status)) return OnGone(tid, status);
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_EXEC) OnExec(tid);
    TracedThread& thread = threads_.at(tid);
    TracedProcess& process = processes_.at(thread.process);
    if (event != PTRACE_EVENT_EXIT && process.in_exec == tid) process.in_exec = 0;
    // These come first, so that they are known to be of this stop.
    const uint64_t message = event != 0 ? EventMessage(tid) : 0;
    const bool in_call = event == PTRACE_EVENT_SECCOMP || signal == (SIGTRAP | 0x80);
    const SystemCall call = in_call ? CurrentSystemCall(tid).value_or(SystemCall()) : SystemCall();
    const std::optional<siginfo_t> info = SignalOfStop(tid, status);
    if (!info) return;
    if (turns_.any_held() &&
        turns_.Keeps({tid, status, {process.space.get(), calls_.FileAwaited(tid, thread, call)}})) {
      return;
    }
    if (std::exchange(thread.needs_breakpoints, false)) process.space->Replant(tid);
    const bool was_stepping = thread.step.has_value();
    StoppedThread stopped{tid, thread, process, sink_};
    if (was_stepping) stopped.OnStopInStep(event == 0 && !in_call ? *info : siginfo_t{});

    int deliver = 0;
    if (event == PTRACE_EVENT_SECCOMP) {
      OnFilter(tid, thread, static_cast<Stop>(message), call);
    } else if (event == PTRACE_EVENT_EXIT) {
      OnExiting(tid, thread, static_cast<int>(message));
    } else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE) {
      OnClone(tid, thread, static_cast<Tid>(message));
    } else if (in_call) {
      calls_.OnCall(tid, thread, call);
    } else if (event == 0) {
      deliver = OnSignal(stopped, *info, was_stepping);
      if (deliver == 0) ConsumeTrap(tid);
      if (IsCrash(deliver)) process.crashed = tid;
    }
    const bool is_diverted = deliver != 0 || event == PTRACE_EVENT_STOP;
    if (is_diverted && thread.watch() != nullptr) thread.watch()->OnSignal(deliver);
    // A reset makes no system call, and the thread may now be waiting for anything.
    if ((is_diverted || in_call) && IsResetting(thread))
      thread.resetting->change->interrupted = true;
    process.space->KeepSpareLooks(event != PTRACE_EVENT_EXIT ? tid : 0);
    TakeTurn(tid, thread);
    if (!SignalOfStop(tid, status)) return;
    if (event == PTRACE_EVENT_STOP && StaysStopped(tid, signal)) return;
    ptrace(thread.step                                     ? PTRACE_SINGLESTEP
           : calls_.Follows(thread) || IsResetting(thread) ? PTRACE_SYSCALL
                                                           : PTRACE_CONT,
           tid, nullptr, static_cast<long>(deliver));
  }

  static bool IsResetting(const TracedThread& thread) {
    const LoadedImage* module = thread.resetting.get();
    return module != nullptr && module->change && module->change->maker == nullptr &&
           !module->change->interrupted;
  }

  // Lasts until the thread's next stop.
  void TakeTurn(Tid tid, TracedThread& thread) {
    const WriteWatch* watch = thread.watch();
    const bool changes_counters = IsResetting(thread) || (watch != nullptr && watch->merging());
    // A fast timer could interrupt every attempt at a step.
    if (changes_counters || (thread.step && thread.step_was_interrupted)) {
      if (!thread.signal_mask) thread.signal_mask = HoldSignals(tid);
    } else {
      RestoreSignals(tid);
    }
    const bool needs_memory = changes_counters || (thread.fork_flags && !IsAlone(thread));
    turns_.Hold(tid, {needs_memory ? &SpaceOf(thread) : nullptr, calls_.FileHeld(thread)});
  }

  void Emit(Tid pid, events::Payload payload) const {
    sink_({std::move(payload), static_cast<Pid>(pid)});
  }

  AddressSpace& SpaceOf(const TracedThread& thread) { return *processes_.at(thread.process).space; }

  bool IsAlone(const TracedThread& thread) const { return processes_.at(thread.process).IsAlone(); }

  TracedProcess& AddProcess(Tid pid, std::shared_ptr<AddressSpace> space) {
    threads_[pid] = {.process = pid};
    return processes_[pid] = {.space = std::move(space), .running = {pid}};
  }

  // The first news of a thread or process. False if it has to wait for its parent's.
  bool Meet(Tid tid, int status) {
    const auto group = static_cast<Tid>(ReadProcNumber(tid, "status", "Tgid").value_or(tid));
    if (group != tid && processes_.contains(group)) {
      threads_[tid].process = group;
      processes_.at(group).running.insert(tid);
      processes_.at(group).unmet.erase(tid);
      return true;
    }
    const auto parent = static_cast<Tid>(ReadProcNumber(tid, "status", "PPid").value_or(0));
    if (WIFSTOPPED(status) && !processes_.contains(parent)) {
      Adopt(tid);
      return true;
    }
    newcomers_[tid] = {status, parent};
    return false;
  }

  // The parent was killed in the middle of the fork.
  void Adopt(Tid pid) {
    Emit(pid, events::Fork());
    AddressSpace& space =
        *AddProcess(pid, std::make_shared<AddressSpace>(pid, images_, sink_)).space;
    space.Rescan(pid);
    for (const auto& module : space.Audited()) {
      space.EmitUnobserved(*module, "its fork was not seen");
      module->unearned = space.LookAt(pid, *module).memory.value_or(Counts());
    }
  }

  void Release(Tid newcomer) {
    const auto entry = newcomers_.find(newcomer);
    if (entry == newcomers_.end()) return;
    Handle(newcomer, entry->second.status);
    newcomers_.erase(newcomer);  // Only now, so that it is let through if the audit gives up.
  }

  void OnFilter(Tid tid, TracedThread& thread, Stop why, const SystemCall& call) {
    if (!IsOurs(why)) return RefuseSystemCall(tid);  // As it would with no tracer.
    thread.call = call;
    TracedProcess& process = processes_.at(thread.process);
    if (why == Stop::kFork) {
      KeepChildTraced(tid, call);
      const uint64_t flags = CloneFlags(tid, *process.space, call.number, call.arguments[0]);
      if ((flags & CLONE_THREAD) == 0) thread.fork_flags = flags;
    } else if (why == Stop::kThreadExit) {
      // An exec would kill it out of ptrace's own stop at the exit, and take the memory away.
      NoteDoneCounting(tid, process);
    } else if (why != Stop::kExec) {
      calls_.OnFilter(tid, thread, why);
    } else if (process.space->owner() != thread.process) {
      process.in_exec = tid;
      OnVforkChildLeaving(tid, thread);
    } else {
      process.in_exec = tid;
      process.space->SnapshotAll(tid);
      process.counts_during_exec = !process.IsAlone();
      process.at_exec = unwinder_.StackOf(tid, *process.space);
    }
  }

  void OnClone(Tid tid, TracedThread& thread, Tid child) {
    const std::shared_ptr<AddressSpace> space = processes_.at(thread.process).space;
    std::optional<uint64_t> known_flags = std::exchange(thread.fork_flags, std::nullopt);
    if (!known_flags) {
      const std::optional<Registers> registers = ReadRegisters(tid);
      if (!registers) return;
      known_flags = CloneFlags(tid, *space, registers->system_call, registers->first_argument);
    }
    const uint64_t flags = *known_flags;
    if (threads_.contains(child)) return;
    if ((flags & CLONE_THREAD) != 0) {
      // A short thread can have come and gone before this report.
      if (ReadProcNumber(child, "status", "Tgid") == static_cast<uint64_t>(thread.process)) {
        processes_.at(thread.process).unmet.insert(child);
      }
      return;
    }
    const TracedProcess& parent = processes_.at(thread.process);
    const bool shares_memory = (flags & CLONE_VM) != 0;
    Emit(child, events::Fork{static_cast<Pid>(thread.process),
                             shares_memory ? Stack() : unwinder_.StackOf(tid, *space)});
    TracedProcess& process = AddProcess(child, shares_memory ? space : space->ForkedInto(child));
    process.creator = tid;
    process.has_own_filter = parent.has_own_filter;
    threads_.at(child).needs_breakpoints = !shares_memory && !IsAlone(thread);
    Release(child);
  }

  // A thread that is killed in a fork does not report the child, which is the last of its children.
  void FindUnreportedChild(Tid tid, TracedThread& thread) {
    const std::string children = ReadProcFile(tid, absl::StrCat("task/", tid, "/children"));
    Tid child = 0;
    for (const absl::string_view word : absl::StrSplit(children, ' ', absl::SkipEmpty())) {
      if (!absl::SimpleAtoi(word, &child)) return;
    }
    const uint64_t tracer =
        child != 0 ? ReadProcNumber(child, "status", "TracerPid").value_or(0) : 0;
    if (static_cast<Tid>(tracer) == getpid()) OnClone(tid, thread, child);
  }

  // A vfork child counts in its parent's memory, and goes on if another thread ends the parent.
  void BequeathMemory(Tid pid) {
    const std::shared_ptr<AddressSpace> space = processes_.at(pid).space;
    if (space->owner() != pid || space.use_count() <= 2) return;
    std::shared_ptr<AddressSpace> inherited;
    for (auto& [child, process] : processes_) {
      if (child == pid || process.space != space) continue;
      if (process.running.empty() || process.in_exec != 0) continue;  // The memory may be gone.
      if (inherited == nullptr) inherited = space->ForkedInto(child);
      process.space = inherited;
    }
  }

  void OnExec(Tid pid) {
    TracedProcess& process = processes_.at(pid);
    // Any thread can exec. The others are gone, and it has taken over the leader's id.
    process.running.insert(pid);
    for (const Tid tid : process.running) {
      threads_.erase(tid);
      turns_.Hold(tid, {});
    }
    threads_[pid] = {.process = pid};
    if (std::exchange(process.counts_during_exec, false) && !process.space->Audited().empty()) {
      process.space->EmitUnobserved("an exec ended its threads before their counts could be read");
      process.space->EmitSpareLooks();
    }
    BequeathMemory(pid);
    process.running = {pid};
    process.unmet.clear();
    process.in_exec = 0;
    process.last_look_taken = false;
    process.space = std::make_shared<AddressSpace>(pid, images_, sink_);
    process.called_exit = false;
    const std::string& label = options_.label_variable;
    Emit(pid, events::Start{CommandOf(pid, label.empty() ? 200 : 4096),
                            label.empty() ? "" : EnvironmentValue(pid, label),
                            std::exchange(process.at_exec, {})});
    process.space->Rescan(pid);
  }

  // The thread's memory and locks are still in place.
  void OnExiting(Tid tid, TracedThread& thread, int status) {
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    const Registers registers = ReadRegisters(tid).value_or(Registers());
    if (thread.fork_flags) FindUnreportedChild(tid, thread);
    // A thread that is killed in a system call does not stop on the way out of it.
    if (!thread.call.result && registers.system_call == thread.call.number &&
        registers.result != -ENOSYS) {
      calls_.OnCall(tid, thread, {.result = registers.result});
    }
    // On aarch64 the kernel has forgotten the call by now, and its result looks like an argument.
    const bool writes = thread.watch() != nullptr &&
                        (thread.call.number == SYS_write || thread.call.number == SYS_writev);
    if (!thread.call.result && registers.system_call == UINT64_MAX &&
        (writes || thread.if_it_works)) {
      SpaceOf(thread).EmitUnobserved("it was killed in a call that may have changed a profile");
    }
    EndCalls(thread, signal);
    TracedProcess& process = processes_.at(thread.process);
    process.running.erase(tid);
    if (process.running.empty()) InspectFilesThatOnlyItSees(tid);
    if (process.in_exec == tid && registers.system_call == thread.call.number) {
      // It has counted nothing since the look at the exec, and may have a new memory by now.
      process.last_look_taken |= !process.counts_during_exec;
      if (process.last_look_taken) return;
    }
    if (process.space->owner() != thread.process) return OnVforkChildLeaving(tid, thread);
    NoteDoneCounting(tid, process);
    // A thread that is killed as it exits does not stop, so do not count on the last one alone.
    const bool ends_all = signal != 0 || registers.system_call == SYS_exit_group;
    if (signal != 0 ? IsCrash(signal) && tid == process.crashed
                    : ends_all && !process.called_exit) {
      process.at_end = unwinder_.StackOf(tid, *process.space);
    }
    if (process.running.empty() || (ends_all && !process.last_look_taken)) {
      process.space->SnapshotAll(tid);
      process.last_look_taken = true;
    }
  }

  static void NoteDoneCounting(Tid tid, TracedProcess& process) {
    process.running.erase(tid);
    if (!process.counts_during_exec) return;
    process.space->SnapshotAll(tid);
    process.counts_during_exec = !process.IsAlone();
  }

  static void EndCalls(TracedThread& thread, int signal) {
    for (; !thread.watches.empty(); thread.watches.pop_back()) thread.watch()->OnDeath(signal);
    thread.resetting = nullptr;
    thread.fork_flags.reset();
    thread.if_it_works.reset();
  }

  void OnVforkChildLeaving(Tid tid, const TracedThread& thread) {
    const AddressSpace& space = SpaceOf(thread);
    const auto owner = processes_.find(space.owner());
    if (owner != processes_.end() && owner->second.space.get() == &space) {
      // Otherwise the owner's last look is still to come.
      if (!IsRunning(processes_.at(thread.process).creator)) space.SnapshotAll(tid);
    } else if (!space.Audited().empty()) {
      Emit(thread.process, events::Unobserved{"it ran in the memory of a parent that had ended"});
    }
  }

  // A mount namespace ends with its last process, and holding on to it would keep its mounts busy.
  void InspectFilesThatOnlyItSees(Tid tid) {
    for (const std::string& device : std::set(files_.private_devices())) {
      const auto sees_it = [&](const auto& entry) {
        const std::set<Tid>& running = entry.second.running;
        return !running.empty() && HasMounted(*running.begin(), device);
      };
      if (HasMounted(tid, device) &&
          std::none_of(processes_.rbegin(), processes_.rend(), sees_it)) {
        files_.InspectDevice(device, tid);
      }
    }
  }

  void OnGone(Tid tid, int status) {
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    TracedThread thread = std::move(threads_.extract(tid).mapped());
    turns_.Hold(tid, {});
    EndCalls(thread, signal);
    const auto found = processes_.find(thread.process);
    if (found == processes_.end()) return;
    TracedProcess& process = found->second;
    process.running.erase(tid);
    if (tid != thread.process) return;

    if (!process.last_look_taken && process.space->owner() == tid &&
        !process.space->Audited().empty()) {
      process.space->EmitUnobserved("it was gone before its last counts could be read");
      process.space->EmitSpareLooks();
    }
    BequeathMemory(tid);
    Emit(tid,
         events::End{.status = static_cast<uint64_t>(WIFEXITED(status) ? WEXITSTATUS(status) : 0),
                     .signal = static_cast<uint64_t>(signal),
                     .parent_death = signal != 0 &&
                                     static_cast<uint64_t>(signal) == process.death_signal &&
                                     tid != root_ && !IsRunning(process.creator),
                     .exit_unseen = !process.space->SeesExit(),
                     .stack = std::move(process.at_end)});
    processes_.erase(found);
    NoteEnd(tid, status);
    for (const auto& [child, newcomer] : std::map(newcomers_)) {
      if (newcomer.parent != tid) continue;
      Adopt(child);
      Release(child);
    }
  }

  bool IsRunning(Tid tid) const {
    const auto thread = threads_.find(tid);
    return thread != threads_.end() && processes_.at(thread->second.process).running.contains(tid);
  }

  // Gives the signal to deliver.
  int OnSignal(StoppedThread& stopped, const siginfo_t& info, bool after_step) {
    const Tid tid = stopped.tid;
    const TracedThread& thread = stopped.thread;
    const int signal = info.si_signo;
    if (thread.process == root_ && info.si_code <= 0 && info.si_pid != getpid()) {
      relay_.CommandGot(info);
    }
    if (signal != SIGTRAP) return signal;
    if (after_step && info.si_code != kTraced.trap_code) return info.si_code > 0 ? 0 : signal;
    const Registers registers = ReadRegisters(tid).value_or(Registers());
    const uint64_t address = registers.instruction - kTraced.trap_advance;
    const auto breakpoint = SpaceOf(thread).BreakpointAt(address);
    if (!breakpoint) return info.si_code == kTraced.trap_code && UndoBreakpoint(tid) ? 0 : signal;
    if (info.si_code != kTraced.trap_code) {
      if (SentTrapHidesBreakpoint(registers)) ReturnToBreakpoint(tid, address);
      return signal;
    }
    const bool is_due = stopped.OnBreakpoint(*breakpoint, address, registers.first_argument);
    ConsumeTrap(tid);
    if (is_due) stopped.OnHook(*breakpoint, registers.first_argument);
    return 0;
  }

  const TraceOptions& options_;
  const EventSink& sink_;
  ProfileFiles files_;
  Unwinder unwinder_;
  TracedProcesses processes_;
  SystemCalls calls_;
  Turns turns_;
  std::map<Tid, TracedThread> threads_;
  std::map<Tid, Newcomer> newcomers_;
};

}  // namespace

Result<int> Trace(const TraceOptions& options, ImageCache& images) {
  try {
    return Tracer(options, images).Run(options.command);
  } catch (const std::system_error& error) {  // The command has not been started.
    errno = error.code().value();
    return ErrnoFinding("/proc", "read");
  }
}

}  // namespace profvet::audit
