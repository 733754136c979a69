#include "audit/trace/hooks.h"

#include "audit/trace/processor.h"

namespace profvet::audit {

bool StoppedThread::OnBreakpoint(const AddressSpace::Breakpoint& breakpoint, uint64_t address,
                                 uint64_t argument) {
  const Hook& hook = *breakpoint.hook;
  // These are needed only once, which saves the stop to plant them again.
  if (hook.IsTemporary() ||
      (hook.kind == Hook::Kind::kExit && process.space->owner() == thread.process)) {
    OnHook(breakpoint, argument);
  } else if (!process.IsAlone() && address % 8 == 0 &&
             EmulateInstruction(tid, address, hook.code)) {
    // While a breakpoint is lifted, another thread can pass it unseen.
    return true;
  } else {
    if (hook.kind == Hook::Kind::kReset && !process.IsAlone()) process.space->SnapshotAll(tid);
    thread.step = {breakpoint, address, argument};
  }
  Lift(tid, address, hook);
  ReturnToBreakpoint(tid, address);
  return false;
}

void StoppedThread::OnStopInStep(const siginfo_t& info) {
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
  thread.step_was_interrupted |= !has_run;
  process.space->Rearm(tid, step.address);
  if (has_run) OnHook(step.breakpoint, step.argument);
}

void StoppedThread::OnHook(const AddressSpace::Breakpoint& breakpoint, uint64_t argument) {
  AddressSpace& space = *process.space;
  LoadedImage& module = *breakpoint.module;
  const Hook::Kind kind = breakpoint.hook->kind;
  if (kind == Hook::Kind::kLoader) return space.OnLoaderChange(tid, module);
  if (kind == Hook::Kind::kExit) {
    process.called_exit = true;
    if (!space.inherited_write().empty()) {
      space.EmitUnobserved("it was forked in the middle of a write, part of which exit may repeat");
    }
    return sink({events::Exit(), static_cast<Pid>(thread.process)});
  }
  if (kind == Hook::Kind::kClose && thread.watch() != nullptr) return thread.watch()->OnClosing();
  if (!module.IsAudited()) return;
  if ((kind == Hook::Kind::kWrite || kind == Hook::Kind::kDump) && module.mapping == nullptr) {
    // A dump has named its writer already. Any other module may never have opened its file.
    if (thread.writer != breakpoint.module) thread.writer = nullptr;
    if (!module.dumped) thread.writer = breakpoint.module;
  }
  if (kind == Hook::Kind::kReset) {
    thread.resetting = breakpoint.module;
    if (!space.BeginReset(tid, module) && !process.IsAlone()) {
      space.EmitUnobserved(module, "the end of its reset cannot be seen");
    }
  } else if (kind == Hook::Kind::kResetDone && thread.resetting == breakpoint.module) {
    thread.resetting = nullptr;
    module.change.reset();
    module.unearned.clear();
  }
  space.OnRuntimeCall(tid, module, kind, argument);
}

}  // namespace profvet::audit
