// A stand-in for the profile runtime, and the steps that call it. Its functions start with each
// instruction that the audit does for a thread, and with some that it does not. Then they record
// the registers.

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <ucontext.h>

#include "fuzz/watched/player/player.h"

uint64_t counters[kCounters] __attribute__((section("__llvm_prf_cnts")));
const uint64_t kRawVersion __asm__("__llvm_profile_raw_version") = 10;

struct {
  uint64_t flags, argument, pushed;
} probe;
uint64_t compared;

__asm__(
    ".pushsection .text\n"
    ".macro function name\n"
    "  .globl \\name; .type \\name, @function; \\name:\n"
    ".endm\n"
    ".macro record pushes=0\n"
    "  pushfq; popq probe(%rip); mov %rdi, probe+8(%rip)\n"
    "  .if \\pushes; popq probe+16(%rip); .endif\n"
    ".endm\n"
    ".p2align 4; function __llvm_profile_write_file; push %rbp; record 1; ret\n"
    ".p2align 4; function __llvm_profile_dump; push %rbx; record 1; ret\n"
    ".p2align 4; function __llvm_profile_set_dumped; mov $0x87654321, %edi; record; ret\n"
    ".p2align 4; function __llvm_profile_set_filename; endbr64; record; ret\n"
    ".p2align 4; function __llvm_profile_write_buffer; cmpq $1, compared(%rip); record; ret\n"
    ".p2align 4; function __llvm_profile_reset_counters; cmpq $0, compared(%rip); record\n"
    "  jmp ClearCounters\n"
    // Two functions share a word, which starts with an instruction that belongs to neither.
    ".p2align 4; push %rbx; function lprofSetProfileDumped; ret; nop\n"
    "function __llvm_profile_set_file_object; push %rbp; record 1; ret\n"
    "function Detour; ud2\n"
    "function CallWithRegisters\n"
    "  push %rbx; push %rbp; push %rax\n"
    "  mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rbx; lea 1(%rdx), %rbp\n"
    "  and $0x8d5, %edx; push %rdx; popfq\n"
    "  call *%rax\n"
    "  pop %rax; pop %rbp; pop %rbx; ret\n"
    ".popsection\n");

void WriteFile(void) __asm__("__llvm_profile_write_file");
void Dump(void) __asm__("__llvm_profile_dump");
void SetDumped(void) __asm__("__llvm_profile_set_dumped");
void SetName(void) __asm__("__llvm_profile_set_filename");
void WriteBuffer(void) __asm__("__llvm_profile_write_buffer");
void Reset(void) __asm__("__llvm_profile_reset_counters");
void EndReset(void) __asm__("lprofSetProfileDumped");
void SetFileObject(void) __asm__("__llvm_profile_set_file_object");
void Detour(void);
// The flags and the registers that a function may push come from `bits`.
void CallWithRegisters(void (*function)(void), const char* argument, uint64_t bits);

enum { kCallers = 2, kCallsEach = 3 };
static bool is_dumped;
static volatile bool reset_lets_callers_go, callers_may_go;
static _Atomic int callers_ready;

void ClearCounters(void) {
  for (int i = 0; i < kCounters; ++i) counters[i] = 0;
  if (reset_lets_callers_go) {
    // The callers must not be looked at until the reset is over. A system call would end its turn.
    callers_may_go = true;
    for (volatile int spins = 0; spins < 200000; ++spins) continue;
    counters[0] = 1;
  } else if (Below(4) == 0) {
    OBSERVE("mask in a reset %lx\n", ChangeMask(SIG_BLOCK, 0));
  }
  EndReset();
}

bool IsInsideReset(uintptr_t instruction) {
  return instruction > (uintptr_t)Reset && instruction < (uintptr_t)EndReset;
}

void ExpectLook(int pid, const char* kind) {
  EXPECT("%d %s %lx", pid, kind, (uintptr_t)counters);
  for (int i = 0; i < kCounters; ++i) {
    if (counters[i] != 0) EXPECT(" %d=%lu", i, counters[i]);
  }
  EXPECT("\n");
}

void CallSetDumped(const struct Actor* actor, bool is_seen) {
  if (is_seen) ExpectLook(actor->owner, "dump");
  is_dumped = true;
  SetDumped();
}

void BeginWrite(const struct Actor* actor) {
  ExpectLook(actor->owner, "reset");
  Reset();
  is_dumped = false;
  WriteFile();
}

// Only an open that may create a file, after a call that would write one, is the runtime's.
static void FailToOpen(const struct Actor* actor, bool is_due) {
  const char* const path = "/dev/null/profile";
  const int flags = O_WRONLY | O_APPEND;
  const int other_flags = flags | PICK(0, O_CREAT | O_EXCL);
  const bool is_old_call = Below(2);
  for (int is_real = actor->has_filter; is_real <= 1; ++is_real) {
    const int used = is_real ? flags | O_CREAT : other_flags;
    ++counters[0];
    is_old_call ? syscall(SYS_open, path, used, 0) : syscall(SYS_openat, AT_FDCWD, path, used, 0);
    OBSERVE("open: %d\n", errno);
  }
  if (!is_due) return;
  ExpectLook(actor->owner, "open");
  EXPECT("%d write %lx open-failed 0\n", actor->owner, (uintptr_t)counters);
}

static void (*detour_target)(void);

// Leaves the thread as a SIGTRAP does that is sent just as it meets a breakpoint. The kernel then
// drops the breakpoint's own signal.
static void EndDetour(int number, siginfo_t* info, void* context) {
  (void)number, (void)info;
  const unsigned char* code = (const unsigned char*)detour_target;
  ((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)(code + (*code == 0xcc));
  ChangeMask(SIG_BLOCK, 1 << (SIGTRAP - 1));
  tgkill(getpid(), gettid(), SIGTRAP);
}

// A signal may come as the audit reports the call, or at any moment near it.
static void CallAmidSignal(void (*function)(void), const char* argument) {
  const int signal = PICK(SIGUSR1, SIGUSR1, SIGTRAP);
  const int handled_before = handled[signal];
  const enum { kNone, kCued, kTimed, kAtBreakpoint } disturbance = Below(signal == SIGTRAP ? 4 : 3);
  const uint64_t bits = (uint64_t)Below(1U << 31) << 20 | Below(1 << 12);
  int timer = 0;
  if (disturbance == kCued) {
    stage->cue.signal = signal;
    stage->cue.tid = gettid();
  } else if (disturbance == kTimed) {
    struct sigevent event = {.sigev_signo = signal, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = gettid();
    syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);
    const struct itimerspec soon = {.it_value.tv_nsec = 1000 + Below(1U << PICK(13, 15, 17))};
    syscall(SYS_timer_settime, timer, 0, &soon, NULL);
  } else if (disturbance == kAtBreakpoint) {
    const struct sigaction action = {.sa_sigaction = EndDetour, .sa_flags = SA_SIGINFO};
    sigaction(SIGILL, &action, NULL);
    detour_target = function;
    function = Detour;
  }
  CallWithRegisters(function, argument, bits);
  if (stage->cue.tid != 0) tgkill(getpid(), gettid(), signal);
  stage->cue.tid = 0;
  AWAIT(disturbance == kNone || handled[signal] > handled_before);
  if (disturbance == kTimed) syscall(SYS_timer_delete, timer);
  OBSERVE("signal %d came %d times\n", signal, handled[signal] - handled_before);
}

void CallRuntime(struct Actor* actor) {
  void (*const functions[])(void) = {WriteFile, Dump,  SetDumped,   SetName,      Reset,
                                     Reset,     Reset, WriteBuffer, SetFileObject};
  const unsigned which = Below(sizeof functions / sizeof *functions);
  void (*const function)(void) = functions[which];
  const bool writes = (function == WriteFile || function == Dump) && !is_dumped;
  if (function == Dump || function == SetDumped) {
    ExpectLook(actor->owner, "dump");
    is_dumped = true;
  } else if (function == Reset) {
    ExpectLook(actor->owner, "reset");
    is_dumped = false;
  } else if (function == SetName) {
    EXPECT("%d set-name %lx name\n", actor->owner, (uintptr_t)counters);
  } else if (function != WriteFile) {
    EXPECT("%d unobserved %lx\n", actor->owner, (uintptr_t)counters);
  }
  compared = PICK(0, 0, 1, -1, Below(1024), (long)Below(4) << 62);
  probe.pushed = 0;
  const char* const name = "name";
  CallAmidSignal(function, name);
  OBSERVE("function %u: flags %lx, argument %lx, pushed %lx\n", which, probe.flags,
          probe.argument == (uintptr_t)name ? 0 : probe.argument, probe.pushed);
  if (function == WriteFile || function == Dump) FailToOpen(actor, writes);
}

static int RunCaller(void* unused) {
  (void)unused;
  ++callers_ready;
  AWAIT(callers_may_go);
  for (int i = 0; i < kCallsEach; ++i) SetDumped();
  return 0;
}

// Threads call one function at the same time, perhaps while this one resets the counters.
void CallFromThreads(struct Actor* actor) {
  if (actor->owner != getpid()) return;
  volatile int alive[kCallers];
  callers_ready = 0;
  callers_may_go = false;
  for (int i = 0; i < kCallers; ++i) StartThread(RunCaller, NULL, &alive[i]);
  AWAIT(callers_ready == kCallers);
  reset_lets_callers_go = Below(2);
  if (reset_lets_callers_go) ExpectLook(actor->owner, "reset"), Reset();
  reset_lets_callers_go = false;
  callers_may_go = is_dumped = true;
  for (int i = 0; i < kCallers; ++i) Join(&alive[i]);
  for (int i = 0; i < kCallers * kCallsEach; ++i) ExpectLook(actor->owner, "dump");
}
