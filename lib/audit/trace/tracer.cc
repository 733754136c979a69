#include "audit/trace/tracer.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <set>
#include <system_error>

#include "audit/trace/address_space.h"
#include "audit/trace/call_stack.h"
#include "audit/trace/launch.h"
#include "audit/trace/processor.h"
#include "audit/trace/stop_loop.h"
#include "audit/trace/write_watch.h"

namespace profvet::audit {
namespace {

struct TracedProcess {
  std::shared_ptr<AddressSpace> space;
  std::set<Tid> running;  // The threads that have not begun to exit.
  Tid creator = 0;        // The thread whose death sends the parent-death signal.
  std::set<Tid> unmet;    // New threads whose first stop is still to come.
  uint64_t death_signal = 0;
  bool last_look_taken = false;
  bool counts_during_exec = false;  // Other threads have run since the look at an exec.
  bool has_own_filter = false;      // It can answer a call before the audit's filter stops it.
  bool called_exit = false;
  Tid crashed = 0;  // The thread that last got the signal of a crash.
  Stack at_exec, at_end;
};

// A thread that runs the first instruction of a hooked function while the breakpoint is lifted.
// The hook fires only afterwards. If a signal handler comes first, the thread returns from that to
// the breakpoint, and so the hook fires once for each call.
struct SingleStep {
  AddressSpace::Breakpoint breakpoint;
  uint64_t address = 0;
  uint64_t argument = 0;
  std::optional<uint64_t> signal_mask;  // The thread's own, if its signals are held back.
};

struct TracedThread {
  Tid process = 0;
  SystemCall call;  // The one that it is in, while its calls are followed.
  std::optional<SingleStep> step;
  bool step_was_interrupted = false;
  bool needs_breakpoints = false;
  bool may_lock_out = false;               // By the call that it is in.
  bool open_seen = false;                  // The call that it is in went to OnOpen already.
  std::shared_ptr<LoadedImage> writer;     // The module whose write function it has entered.
  std::shared_ptr<LoadedImage> resetting;  // The module whose reset it may still be in.
  bool resets_alone = false;
  int signal_in_reset = 0;  // The one that may have interrupted that.
  std::unique_ptr<WriteWatch> watch;
  std::optional<events::Payload> if_it_works;  // A truncation or rename that is under way.
};

// A new process whose first stop came before its parent's report of the fork.
struct Newcomer {
  int status;
  Tid parent;
  std::chrono::steady_clock::time_point since = std::chrono::steady_clock::now();
};

class Tracer : public StopLoop {
 public:
  Tracer(const TraceOptions& options, ImageCache& images)
      : StopLoop(images),
        options_(options),
        sink_(options.sink),
        files_(options.sink),
        expectation_{ReadProcLink(getpid(), "cwd"),
                     EnvironmentValue(getpid(), "LLVM_PROFILE_FILE")} {}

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
  }

  void EndStep(Tid tid) override {
    const auto thread = threads_.find(tid);
    if (thread == threads_.end() || !thread->second.step) return;
    const auto mask = std::exchange(thread->second.step, std::nullopt)->signal_mask;
    if (mask) SetSignalMask(tid, *mask);
  }

  void Handle(Tid tid, int status) override {
    if (!threads_.contains(tid) && !Meet(tid, status)) return;
    if (!WIFSTOPPED(status)) return OnGone(tid, status);
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_EXEC) OnExec(tid);
    TracedThread& thread = threads_.at(tid);
    if (std::exchange(thread.needs_breakpoints, false)) SpaceOf(thread).Replant(tid);
    siginfo_t info{};
    if (event == 0 && signal != (SIGTRAP | 0x80)) ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info);
    if (thread.resetting != nullptr) OnStopAfterReset(tid, thread, event, info.si_signo);
    const bool was_stepping = thread.step.has_value();
    if (was_stepping) OnStopInStep(tid, thread, info);

    int deliver = 0;
    if (event == PTRACE_EVENT_STOP) {
      if (StaysStopped(tid, signal)) return;
    } else if (event == PTRACE_EVENT_SECCOMP) {
      OnFilter(tid, thread, static_cast<Stop>(EventMessage(tid)));
    } else if (event == PTRACE_EVENT_EXIT) {
      OnExiting(tid, thread, static_cast<int>(EventMessage(tid)));
    } else if (event != 0 && event != PTRACE_EVENT_EXEC) {
      OnClone(tid, thread, static_cast<Tid>(EventMessage(tid)));
    } else if (signal == (SIGTRAP | 0x80)) {
      OnSystemCall(tid, thread);
    } else if (event == 0) {
      deliver = OnSignal(tid, thread, info, was_stepping);
      if (deliver != 0 && thread.watch != nullptr) thread.watch->OnSignal(deliver);
      if (IsCrash(deliver)) processes_.at(thread.process).crashed = tid;
    }
    const bool follows_calls =
        (thread.watch != nullptr ? !thread.watch->skipping() : AwaitsHiddenOpen(thread)) ||
        thread.if_it_works || thread.may_lock_out;
    ptrace(thread.step     ? PTRACE_SINGLESTEP
           : follows_calls ? PTRACE_SYSCALL
                           : PTRACE_CONT,
           tid, nullptr, static_cast<long>(deliver));
  }

  bool AwaitsHiddenOpen(const TracedThread& thread) const {
    return thread.writer != nullptr && processes_.at(thread.process).has_own_filter;
  }

  void Emit(Tid pid, events::Payload payload) const {
    sink_({std::move(payload), static_cast<Pid>(pid)});
  }

  AddressSpace& SpaceOf(const TracedThread& thread) { return *processes_.at(thread.process).space; }

  bool IsAlone(const TracedThread& thread) const {
    const TracedProcess& process = processes_.at(thread.process);
    return process.running.size() <= 1 && process.unmet.empty();
  }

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
      module->merging = true;  // What it has in memory is not its own.
    }
  }

  void Release(Tid newcomer) {
    const auto entry = newcomers_.find(newcomer);
    if (entry == newcomers_.end()) return;
    Handle(newcomer, entry->second.status);
    newcomers_.erase(newcomer);  // Only now, so that it is let through if the audit gives up.
  }

  void OnClone(Tid tid, const TracedThread& thread, Tid child) {
    const std::shared_ptr<AddressSpace> space = processes_.at(thread.process).space;
    const std::optional<Registers> registers = ReadRegisters(tid);
    if (!registers || child == 0 || threads_.contains(child)) return;
    uint64_t flags = registers->system_call == SYS_clone ? registers->first_argument : 0;
    if (registers->system_call == SYS_clone3) {
      space->Read(tid, registers->first_argument, reinterpret_cast<char*>(&flags), sizeof flags);
    }
    if (registers->system_call == kTraced.vfork_call) flags = CLONE_VM;
    if ((flags & CLONE_THREAD) != 0) {
      processes_.at(thread.process).unmet.insert(child);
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

  void OnExec(Tid pid) {
    // Any thread can exec. The others are gone, and it has taken over the leader's id.
    threads_.erase(static_cast<Tid>(EventMessage(pid)));
    threads_[pid] = {.process = pid};
    TracedProcess& process = processes_.at(pid);
    if (std::exchange(process.counts_during_exec, false) && !process.space->Audited().empty()) {
      process.space->EmitUnobserved("an exec ended its threads before their counts could be read");
    }
    process.running = {pid};
    process.unmet.clear();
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
    if (thread.watch != nullptr) std::exchange(thread.watch, nullptr)->OnDeath(signal);
    TracedProcess& process = processes_.at(thread.process);
    process.running.erase(tid);
    if (process.running.empty()) InspectFilesThatOnlyItSees(tid);
    if (process.space->owner() != thread.process) return OnVforkChildLeaving(tid, thread);
    if (process.counts_during_exec) {
      process.space->SnapshotAll(tid);
      process.counts_during_exec = !IsAlone(thread);
    }
    // A thread that is killed as it exits does not stop, so do not count on the last one alone.
    const bool ends_all =
        signal != 0 || ReadRegisters(tid).value_or(Registers()).system_call == SYS_exit_group;
    if (signal != 0 ? IsCrash(signal) && tid == process.crashed
                    : ends_all && !process.called_exit) {
      process.at_end = unwinder_.StackOf(tid, *process.space);
    }
    if (process.running.empty() || (ends_all && !process.last_look_taken)) {
      process.space->SnapshotAll(tid);
      process.last_look_taken = true;
    }
  }

  // It counts in its parent's memory, and goes on if another thread ends the parent.
  void OnVforkChildLeaving(Tid tid, const TracedThread& thread) {
    const AddressSpace& space = SpaceOf(thread);
    const auto owner = processes_.find(space.owner());
    if (owner != processes_.end() && owner->second.space.get() == &space) {
      if (owner->second.last_look_taken) space.SnapshotAll(tid);
    } else if (space.HasChangedSinceSnapshot(tid)) {
      Emit(thread.process,
           events::Unobserved{"it counted in the memory of a parent that had ended"});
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
    if (thread.watch != nullptr) thread.watch->OnDeath(signal);
    const auto found = processes_.find(thread.process);
    if (found == processes_.end()) return;
    TracedProcess& process = found->second;
    process.running.erase(tid);
    if (tid != thread.process) return;

    if (!process.last_look_taken && process.space->owner() == tid &&
        !process.space->Audited().empty()) {
      process.space->EmitUnobserved("it was gone before its last counts could be read");
    }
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

  // `info` is empty unless the thread stopped for a signal.
  void OnStopInStep(Tid tid, TracedThread& thread, const siginfo_t& info) {
    const bool trapped = info.si_signo == SIGTRAP;
    // A thread that was ahead of this one can have planted the breakpoint again.
    const bool met_breakpoint = trapped && info.si_code == kTraced.trap_code;
    const bool has_run = (trapped && info.si_code == TRAP_TRACE) ||
                         (!met_breakpoint && ReadRegisters(tid).value_or(Registers()).instruction !=
                                                 thread.step->address);
    // The step's own trap is still to come. On aarch64 another signal can overtake it, and then
    // ending the step cancels it.
    if (has_run && info.si_signo == 0) return;
    const SingleStep step = *std::exchange(thread.step, std::nullopt);
    if (step.signal_mask) SetSignalMask(tid, *step.signal_mask);
    thread.step_was_interrupted |= !has_run;
    SpaceOf(thread).Rearm(tid, step.address);
    if (has_run) OnHook(tid, thread, step.breakpoint, step.argument);
  }

  // A reset makes no system call, so it is over by the thread's next stop, unless a signal came
  // first. Then it may last until the handler returns, which unblocks the signal.
  void OnStopAfterReset(Tid tid, TracedThread& thread, int event, int signal) {
    uint64_t blocked = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked);
    if (thread.signal_in_reset != 0 && (blocked >> (thread.signal_in_reset - 1) & 1) != 0) return;
    thread.signal_in_reset = signal != SIGTRAP ? signal : 0;
    const bool was_killed =
        event == PTRACE_EVENT_EXIT && (WIFSIGNALED(EventMessage(tid)) || !thread.resets_alone);
    const bool interrupted =
        thread.signal_in_reset != 0 || was_killed || event == PTRACE_EVENT_STOP;
    if (interrupted &&
        (!thread.resets_alone || SpaceOf(thread).IsAsBeforeReset(tid, *thread.resetting))) {
      return;
    }
    thread.signal_in_reset = 0;
    const std::shared_ptr<LoadedImage> module = std::exchange(thread.resetting, nullptr);
    if (module->resetter == tid) module->before_reset.clear();
  }

  // Gives the signal to deliver.
  int OnSignal(Tid tid, TracedThread& thread, const siginfo_t& info, bool after_step) {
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
    // These two are needed only once, which saves the stop to plant them again.
    const Hook::Kind kind = breakpoint->hook->kind;
    if (kind == Hook::Kind::kClose ||
        (kind == Hook::Kind::kExit && SpaceOf(thread).owner() == thread.process)) {
      OnHook(tid, thread, *breakpoint, registers.first_argument);
    } else {
      // Another thread's reset goes unseen while the breakpoint is lifted.
      if (kind == Hook::Kind::kReset && !IsAlone(thread)) SpaceOf(thread).SnapshotAll(tid);
      thread.step = {*breakpoint, address, registers.first_argument};
      if (thread.step_was_interrupted) thread.step->signal_mask = HoldSignals(tid);
    }
    Lift(tid, address, *breakpoint->hook);
    ReturnToBreakpoint(tid, address);
    return 0;
  }

  void OnHook(Tid tid, TracedThread& thread, const AddressSpace::Breakpoint& breakpoint,
              uint64_t argument) {
    AddressSpace& space = SpaceOf(thread);
    LoadedImage& module = *breakpoint.module;
    const Hook::Kind kind = breakpoint.hook->kind;
    if (kind == Hook::Kind::kLoader) return space.OnLoaderChange(tid, module);
    if (kind == Hook::Kind::kExit) {
      processes_.at(thread.process).called_exit = true;
      return Emit(thread.process, events::Exit());
    }
    if (kind == Hook::Kind::kClose && thread.watch != nullptr) return thread.watch->OnClosing();
    if (!module.IsAudited()) return;
    if ((kind == Hook::Kind::kWrite || kind == Hook::Kind::kDump) && module.mapping == nullptr) {
      // The calls of a signal handler's write are not followed.
      if (thread.watch != nullptr && thread.watch->opened()) space.EmitOverlap(module);
      if (!module.dumped) thread.writer = breakpoint.module;
    }
    if (kind == Hook::Kind::kReset) {
      thread.resetting = breakpoint.module;
      thread.resets_alone = IsAlone(thread);
      module.resetter = tid;
    }
    space.OnRuntimeCall(tid, module, kind, argument);
  }

  void OnFilter(Tid tid, TracedThread& thread, Stop why) {
    if (!IsOurs(why)) return RefuseSystemCall(tid);  // As it would with no tracer.
    const std::optional<SystemCall> call = CurrentSystemCall(tid);
    if (!call || thread.open_seen) return;
    thread.call = *call;
    const auto& arguments = call->arguments;
    const auto descriptor = [&](int i) { return static_cast<int>(arguments[i]); };
    TracedProcess& process = processes_.at(thread.process);
    AddressSpace& space = *process.space;
    switch (why) {
      case Stop::kExec:
        if (space.owner() != thread.process) return OnVforkChildLeaving(tid, thread);
        space.SnapshotAll(tid);
        process.counts_during_exec = !IsAlone(thread);
        process.at_exec = unwinder_.StackOf(tid, space);
        break;
      case Stop::kOpen:
        return OnOpen(tid, thread, AT_FDCWD, arguments[0], descriptor(1));
      case Stop::kOpenAt:
        return OnOpen(tid, thread, descriptor(0), arguments[1], descriptor(2));
      case Stop::kRename:
        return OnRename(tid, thread, {AT_FDCWD, arguments[0]}, {AT_FDCWD, arguments[1]});
      case Stop::kRenameAt:
        return OnRename(tid, thread, {descriptor(0), arguments[1]}, {descriptor(2), arguments[3]});
      case Stop::kDeathSignal:
        process.death_signal = arguments[1];
        return Emit(thread.process, events::DeathSignal{arguments[1]});
      case Stop::kDumpable:
      case Stop::kChangeUser:
      case Stop::kChangeGroup:
        thread.may_lock_out = MayLockOutTracer(why, *call);
        if (thread.may_lock_out) space.BeforePossibleLockOut(tid);
        break;
      case Stop::kAddFilter:
        process.has_own_filter = true;
        break;
    }
  }

  void OnOpen(Tid tid, TracedThread& thread, int directory, uint64_t name_address, int flags) {
    const std::shared_ptr<AddressSpace> space = processes_.at(thread.process).space;
    std::string name = space->ReadString(tid, name_address);
    // `collect` must tell the empty file of an audited process from that of an outsider.
    if (IsCollected(name) && !space->Audited().empty()) {
      std::string path = ResolvePath(tid, directory, name);
      if (!files_.Has(path)) Emit(0, events::HandOver{std::move(path)});
    }
    if ((flags & O_TRUNC) != 0 && !files_.empty()) {
      std::string path = ResolvePath(tid, directory, name);
      if (files_.Has(path) && !FileId::At(path)) files_.HandOver(path);
      if (files_.Has(path)) {
        EndMappingsOf(path);
        thread.if_it_works = events::Truncate{std::move(path)};
      }
    }
    // A signal handler may open a file in the middle of a write.
    if (directory != AT_FDCWD || (thread.watch != nullptr && thread.watch->opened())) return;
    thread.watch = WriteWatch::Begin({tid, std::move(name), flags, thread.writer, IsAlone(thread)},
                                     space, files_, expectation_);
  }

  void EndMappingsOf(const std::string& path) {
    for (const auto& [pid, process] : processes_) {
      for (const auto& module : process.space->Audited()) {
        if (module->mapping == nullptr || module->mapping->path != path) continue;
        process.space->ReadMappedCounts(*module);
        process.space->EmitUnobserved(*module, "its mapped file was emptied while in use");
        module->mapping = nullptr;
        module->merging = true;  // Its own counters have been idle since it mapped the file.
      }
    }
  }

  void OnRename(Tid tid, TracedThread& thread, std::pair<int, uint64_t> from,
                std::pair<int, uint64_t> to) {
    if (files_.empty()) return;
    const auto resolve = [&](std::pair<int, uint64_t> name) {
      return ResolvePath(tid, name.first, SpaceOf(thread).ReadString(tid, name.second),
                         LastLink::kKeep);
    };
    thread.if_it_works = events::Rename{resolve(from), resolve(to)};
  }

  void OnSystemCall(Tid tid, TracedThread& thread) {
    const std::optional<SystemCall> call = CurrentSystemCall(tid);
    if (!call) return;
    if (!call->result) thread.call = *call;
    if (std::exchange(thread.may_lock_out, false)) SpaceOf(thread).AfterPossibleLockOut(tid);
    thread.open_seen = false;
    if (!call->result && thread.watch == nullptr && AwaitsHiddenOpen(thread)) {
      const bool has_folder = call->number == SYS_openat;
      if (!has_folder && call->number != kTraced.open_call) return;
      const uint64_t* arguments = &call->arguments[has_folder ? 1 : 0];
      OnOpen(tid, thread, has_folder ? static_cast<int>(call->arguments[0]) : AT_FDCWD,
             arguments[0], static_cast<int>(arguments[1]));
      thread.open_seen = true;
      return;
    }
    if (const auto event = std::exchange(thread.if_it_works, std::nullopt);
        event && call->result.value_or(-1) >= 0) {
      const auto* rename = std::get_if<events::Rename>(&*event);
      if (rename != nullptr) files_.Rename(thread.process, rename->path, rename->to);
      if (rename == nullptr) Emit(thread.process, *event);
    }
    if (thread.watch == nullptr) return;
    if (call->result ? thread.watch->OnExit(thread.call, *call->result)
                     : thread.watch->OnEntry(thread.call)) {
      return;
    }
    thread.watch = nullptr;
    thread.writer = nullptr;
  }

  const TraceOptions& options_;
  const EventSink& sink_;
  ProfileFiles files_;
  Unwinder unwinder_;
  const Expectation expectation_;
  std::map<Tid, TracedProcess> processes_;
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
