#include "audit/trace/launch.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "audit/trace/processor.h"
#include "base/rules.h"

namespace profvet::audit {
namespace {

std::vector<sock_filter> StopFilter() {
  std::vector<sock_filter> code;
  const auto load = [&](uint32_t offset) {
    code.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, offset});
  };
  const auto skip_unless = [&](uint32_t value, uint8_t count) {
    code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, count, value});
  };
  const auto give = [&](uint32_t action) { code.push_back({BPF_RET | BPF_K, 0, 0, action}); };
  const auto stop = [&](Stop why) { give(SECCOMP_RET_TRACE | static_cast<uint16_t>(why)); };
  const auto stop_at = [&](std::initializer_list<uint32_t> numbers, Stop why) {
    for (const uint32_t number : numbers) {
      skip_unless(number, 1);
      stop(why);
    }
  };
  const auto stop_if = [&](uint32_t number, int argument, uint32_t mask, uint32_t value, Stop why) {
    skip_unless(number, 5);
    load(offsetof(seccomp_data, args) + 8 * argument);
    code.push_back({BPF_ALU | BPF_AND | BPF_K, 0, 0, mask});
    skip_unless(value, 1);
    stop(why);
    load(offsetof(seccomp_data, nr));
  };

  load(offsetof(seccomp_data, arch));
  code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 1, 0, kTraced.seccomp_name});
  give(SECCOMP_RET_ALLOW);
  load(offsetof(seccomp_data, nr));
  for (const uint32_t flag : {O_CREAT, O_TRUNC}) {
    stop_if(SYS_openat, 2, flag | O_EXCL, flag, Stop::kOpen);
    if (kTraced.open_call) stop_if(*kTraced.open_call, 1, flag | O_EXCL, flag, Stop::kOpen);
  }
  for (const uint32_t number : {SYS_truncate, SYS_ftruncate}) {
    stop_if(number, 1, UINT32_MAX, 0, Stop::kEmptying);
  }
  stop_at({SYS_openat2}, Stop::kEmptying);  // A filter cannot read its flags.
#ifdef SYS_creat
  stop_at({SYS_creat}, Stop::kEmptying);
#endif
  stop_if(SYS_prctl, 0, UINT32_MAX, PR_SET_PDEATHSIG, Stop::kDeathSignal);
  stop_if(SYS_prctl, 0, UINT32_MAX, PR_SET_DUMPABLE, Stop::kDumpable);
  stop_if(SYS_prctl, 0, UINT32_MAX, PR_SET_SECCOMP, Stop::kAddFilter);
  stop_at({SYS_seccomp}, Stop::kAddFilter);
  stop_at({SYS_execve, SYS_execveat}, Stop::kExec);
  stop_if(SYS_clone, 0, CLONE_THREAD, 0, Stop::kFork);
  stop_if(SYS_clone, 0, CLONE_UNTRACED, CLONE_UNTRACED, Stop::kFork);
  stop_at({SYS_exit}, Stop::kThreadExit);
  stop_at({SYS_clone3}, Stop::kFork);
  if (kTraced.vfork_call) stop_at({*kTraced.fork_call, *kTraced.vfork_call}, Stop::kFork);
  if (kTraced.rename_call) stop_at({*kTraced.rename_call}, Stop::kRename);
#ifdef SYS_renameat  // This file must also compile where nothing can be traced.
  stop_at({SYS_renameat, SYS_renameat2}, Stop::kRenameAt);
#endif
  stop_at({SYS_setuid, SYS_setreuid, SYS_setresuid, SYS_setfsuid}, Stop::kChangeUser);
  stop_at({SYS_setgid, SYS_setregid, SYS_setresgid, SYS_setfsgid}, Stop::kChangeGroup);
  give(SECCOMP_RET_ALLOW);
  return code;
}

Status InstallFilter(std::vector<sock_filter>& filter) {
  // Without SPEC_ALLOW, older kernels slow down all speculation in a filtered process.
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  const auto install = [&] {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &program) == 0;
  };
  // With CAP_SYS_ADMIN the first attempt works, and set-user-ID programs keep their privileges.
  if (install() || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && install())) return {};
  return Finding(kCannotTrace, "seccomp failed: " + ErrorName(errno));
}

Status Seize(Tid pid) {
  // A filtered call fails once the tracer is gone, so the processes must not outlive it.
  constexpr long kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                            PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, pid, nullptr, kOptions) == 0) return {};
  return Finding(kCannotTrace, "ptrace failed: " + ErrorName(errno));
}

bool MayReadAnyProcess() {
  const uint64_t capabilities = ReadProcNumber(getpid(), "status", "CapEff", 16).value_or(0);
  return (capabilities & (uint64_t{1} << CAP_SYS_PTRACE)) != 0;
}

size_t IdsSetBy(const SystemCall& call) {
  if (call.number == SYS_setresuid || call.number == SYS_setresgid) return 3;
  return call.number == SYS_setreuid || call.number == SYS_setregid ? 2 : 1;
}

}  // namespace

bool MayLockOutTracer(Stop why, const SystemCall& call) {
  if (why == Stop::kDumpable) return call.arguments[1] == 0 && !MayReadAnyProcess();
  const uint32_t ours = why == Stop::kChangeUser ? geteuid() : getegid();
  // An ID of -1 leaves that one as it is.
  const auto is_foreign = [&](uint32_t id) { return id != UINT32_MAX && id != ours; };
  return std::any_of(call.arguments.begin(), call.arguments.begin() + IdsSetBy(call), is_foreign) &&
         !MayReadAnyProcess();
}

void KeepChildTraced(Tid tid, const SystemCall& call) {
  constexpr uint64_t kUntraced = CLONE_UNTRACED;
  const uint64_t first = call.arguments[0];
  if (call.number == SYS_clone && (first & kUntraced) != 0) {
    SetFirstArgument(tid, first & ~kUntraced);
  } else if (call.number == SYS_clone3) {
    errno = 0;
    const uint64_t flags = ptrace(PTRACE_PEEKDATA, tid, first, nullptr);
    if (errno != 0 || (flags & kUntraced) == 0) return;
    ptrace(PTRACE_POKEDATA, tid, first, flags & ~kUntraced);
  }
}

Result<Child> Launch(const std::vector<std::string>& command, const sigset_t& signal_mask) {
  if (kTraced.kind == program::Processor::kOther) {
    Finding finding(kUnsupported, "audit traces programs on x86-64 and aarch64 only");
    finding.remedy = "Link profvet's runtime, set PROFVET_LOG and use --from-log.";
    return finding;
  }
  if (!ProcIsOurs()) {
    Finding finding(kCannotTrace, "/proc is missing, or belongs to another PID namespace");
    finding.cause = "The audit finds a process's modules and files there.";
    finding.remedy = "Mount it, as `unshare --mount-proc` does. The command itself needs none.";
    return finding;
  }
  // LeakSanitizer stops threads with ptrace, and aborts the program if another tracer has them.
  const absl::string_view leaks = absl::NullSafeStringView(getenv("LSAN_OPTIONS"));
  const std::string no_leaks = absl::StrCat(leaks, leaks.empty() ? "" : ":", "detect_leaks=0");
  std::vector<sock_filter> filter = StopFilter();
  return Child::Start(command, {.environment = {{"LSAN_OPTIONS", no_leaks}},
                                .signal_mask = signal_mask,
                                .after_fork = Seize,
                                .before_exec = [&] { return InstallFilter(filter); }});
}

}  // namespace profvet::audit
