// The player's course, and the steps that start and end threads, processes and programs.

#include "fuzz/watched/player/player.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unwind.h>

struct Stage* stage;

unsigned Below(unsigned limit) {
  stage->random = stage->random * 6364136223846793005U + 1442695040888963407U;
  return (stage->random >> 33) % limit;
}

void Note(struct Journal* journal, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  journal->size += vsnprintf(journal->text + journal->size, sizeof journal->text - journal->size,
                             format, arguments);
  va_end(arguments);
  if (journal->size >= sizeof journal->text) _exit(97);
}

// Stacks. The compiler's unwinder gives the truth.

extern const char kImageStart[] __asm__("__executable_start"), kCodeEnd[] __asm__("etext");
typedef long (*Callee)(long, ...);
long Illegal(long, ...);
__asm__(".pushsection .text; Illegal: .cfi_startproc; ud2; .cfi_endproc; .popsection");
static bool stack_ends_line;

static void AddFrame(uintptr_t address) {
  if (address < (uintptr_t)kImageStart || address >= (uintptr_t)kCodeEnd) return;
  sprintf(strchr(stage->stack, 0), " %lx:%lx", (uintptr_t)counters,
          address - (uintptr_t)kImageStart);
}

static _Unwind_Reason_Code OnFrame(struct _Unwind_Context* context, void* depth) {
  if (++*(int*)depth > 1) AddFrame(_Unwind_GetIP(context) - 1);
  return *(int*)depth < 24 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static long RecordStack(long unused, ...) {
  int depth = 0;
  _Unwind_Backtrace(OnFrame, &depth);
  if (stack_ends_line) EXPECT("%s\n", stage->stack);
  return unused;
}

// Records the stack that `callee` will have, by calling RecordStack from the same place first.
static long CallWithStack(Callee callee, const long arguments[6]) {
  const Callee callees[] = {RecordStack, callee};
  stage->stack[0] = 0;
  AddFrame((uintptr_t)callee);
  long result = 0;
  for (int i = 0; i < 2; ++i) {
    result = callees[i](arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                        arguments[5]);
  }
  return result;
}
#define CALL_KERNEL(...) CallWithStack(syscall, (long[6]){__VA_ARGS__})

// Endings. An audit that has given up does not tell how a process ended, so each notes that it has
// come as far as its last call.

static void ObserveLastCall(void) { OBSERVE("makes its last call\n"); }

static void ExpectEnd(const struct Actor* actor, int status, int signal, bool has_stack) {
  const bool owns_memory = actor->owner == getpid();
  if (owns_memory) ExpectLook(getpid(), "snapshot");
  EXPECT("%d end 0 status %d signal %d%s", getpid(), status, signal,
         signal != 0 && signal == actor->death_signal && actor->is_orphan ? " parent-death" : "");
  stack_ends_line = has_stack && owns_memory;
  if (!stack_ends_line) EXPECT("\n");
}

static void DieOfSignal(const struct Actor* actor) {
  const int mild = PICK(SIGTERM, SIGUSR1, SIGKILL);
  const int core = PICK(SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGQUIT);
  // On older kernels, a core dump ends all who share the memory.
  const int number = Below(3) == 0 || actor->owner != getpid() ? mild : core;
  signal(number, SIG_DFL);
  ExpectEnd(actor, 0, number, number == core && number != SIGQUIT);
  ObserveLastCall();
  CallWithStack(number == SIGILL ? Illegal : syscall,
                (long[6]){SYS_tgkill, getpid(), gettid(), number});
}

// The audit's sink kills it at a breakpoint, at an exec, or at the open of a profile.
static void DieDuringStop(const struct Actor* actor) {
  // Another thread's end could be reported before the end of the write.
  const enum { kAtDump, kAtExec, kAtOpen } place = Below(actor->parked == 0 ? 3 : 2);
  if (place == kAtDump) ExpectLook(actor->owner, "dump");
  if (place == kAtOpen) {
    BeginWrite(actor);
    ++counters[1];
    ExpectLook(actor->owner, "open");
    EXPECT("%d write %lx interrupted 9\n", actor->owner, (uintptr_t)counters);
  }
  ExpectEnd(actor, 0, SIGKILL, false);
  ObserveLastCall();
  stage->cue.signal = SIGKILL;
  stage->cue.tid = gettid();
  if (place == kAtDump) CallSetDumped(actor, false);
  if (place == kAtExec) syscall(SYS_execve, "", NULL, NULL);
  if (place == kAtOpen) open("/dev/null/profile", O_WRONLY | O_APPEND | O_CREAT, 0);
  stage->cue.tid = 0;
  kill(getpid(), SIGKILL);
}

// Ends the process if the audit can no longer read it.
static void ChangeCredentials(const struct Actor* actor) {
  const bool of_user = Below(2);
  const long ours = of_user ? getuid() : getgid();
  const long call = of_user ? PICK(SYS_setuid, SYS_setreuid, SYS_setresuid, SYS_setfsuid)
                            : PICK(SYS_setgid, SYS_setregid, SYS_setresgid, SYS_setfsgid);
  long ids[3];
  for (int i = 0; i < 3; ++i) ids[i] = PICK(-1, ours, ours + 1);
  Below(2) ? syscall(call, ids[0], ids[1], ids[2]) : prctl(PR_SET_DUMPABLE, Below(4) == 0);
  unsigned now[3];
  syscall(of_user ? SYS_getresuid : SYS_getresgid, &now[0], &now[1], &now[2]);
  const bool is_closed =
      prctl(PR_GET_DUMPABLE) != 1 || now[0] != ours || now[1] != ours || now[2] != ours;
  const bool locks_out = is_closed && !stage->reads_any_process;
  if (locks_out) EXPECT("%d unobserved 0\n", getpid());
  CallSetDumped(actor, !locks_out);
  if (!locks_out) return;
  ExpectLook(getpid(), "snapshot");
  EXPECT("%d end 0 status 0 signal 0 exit-unseen\n", getpid());
  ObserveLastCall();
  _exit(0);
}

static void End(struct Actor* actor) {
  const int status = PICK(0, 1, Below(256));
  const bool is_alone = actor->parked == 0 && gettid() == getpid();
  const unsigned way = Below(8);
  OBSERVE("ends in way %u\n", way);
  if (way <= 1) DieOfSignal(actor);
  if (way <= 3) DieDuringStop(actor);
  if (way == 4) {
    EXPECT("%d exit 0\n", getpid());
    ExpectEnd(actor, status, 0, false);
    exit(status);
  }
  if (way >= 6 && is_alone && actor->owner == getpid()) {
    ChangeCredentials(actor);
  }
  const bool ends_all = way != 5 || !is_alone;
  ExpectEnd(actor, status, 0, ends_all);
  ObserveLastCall();
  CALL_KERNEL(ends_all ? SYS_exit_group : SYS_exit, status);
}

// Threads. They share the first one's thread-local storage, which is safe as they take turns.

static void Play(struct Actor* actor);

static char* NewStack(void) {
  enum { kSize = 1 << 20 };
  return (char*)mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) +
         kSize;
}

void StartThread(int (*body)(void*), void* argument, volatile int* alive) {
  const int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_FILES | CLONE_CHILD_CLEARTID;
  *alive = 1;
  clone(body, NewStack(), flags | PICK(0, 0, CLONE_UNTRACED), argument, NULL, NULL, alive);
}

void Join(volatile int* alive) {
  while (*alive != 0) syscall(SYS_futex, alive, FUTEX_WAIT, 1, NULL);
}

struct Baton {
  struct Actor* actor;
  uint64_t mask;
  volatile int is_held, is_awaited;
};

static int TakeBaton(void* argument) {
  struct Baton* baton = argument;
  baton->is_awaited = true;
  Join(&baton->is_held);
  ChangeMask(SIG_SETMASK, baton->mask);
  Play(baton->actor);
  return 0;
}

// A new thread goes on. This one waits for it, or ends.
static void PassToThread(struct Actor* actor) {
  if (actor->owner != getpid()) return;
  const bool ends = Below(4) == 0 && actor->parked == 0 && gettid() == getpid();
  const struct Actor before = *actor;
  struct Baton baton = {actor, ChangeMask(SIG_SETMASK, ~(uint64_t)0), 1};
  volatile int alive;
  actor->parked += !ends;
  actor->is_joined = !ends;
  StartThread(TakeBaton, &baton, &alive);
  AWAIT(!ends || baton.is_awaited);
  if (ends) syscall(SYS_set_tid_address, &baton.is_held), syscall(SYS_exit, 0);
  baton.is_held = 0;
  syscall(SYS_futex, &baton.is_held, FUTEX_WAKE, 1);
  Join(&alive);
  ChangeMask(SIG_SETMASK, baton.mask);
  actor->parked = before.parked;
  actor->is_joined = before.is_joined;
}

// Processes.

static void SetDeathSignal(struct Actor* actor, int signal) {
  actor->death_signal = signal;
  EXPECT("%d death-signal 0 %d\n", getpid(), signal);
  prctl(PR_SET_PDEATHSIG, signal);
}

struct Birth {
  struct Actor parent;
  int parent_pid;
  long flags;
  bool outlives_parent;
};

static void OutliveParent(struct Actor* actor, const struct Birth* birth) {
  const bool dies_with_it = Below(3) == 0 && !stage->lingers;
  if (dies_with_it) ChangeMask(SIG_BLOCK, 1 << (SIGHUP - 1)), SetDeathSignal(actor, SIGHUP);
  // The audit learns at the next stop that an exec has failed, and has left it the memory.
  if (actor->owner != getpid() && Below(2)) {
    syscall(SYS_execve, "", NULL, NULL);
    kill(getpid(), SIGUSR1);
  }
  stage->handshake = getpid();
  AWAIT(kill(birth->parent_pid, 0) != 0);
  kill(getpid(), SIGUSR1);  // An audit delivers this only once it has dealt with that end.
  actor->owner = getpid();
  actor->is_orphan = true;
  actor->level = birth->parent.level;
  actor->may_stop = birth->parent.may_stop;
  if (stage->lingers) {
    Linger();
    ExpectEnd(actor, 0, 0, true);
    CALL_KERNEL(SYS_exit_group, 0);
  }
  if (!dies_with_it) return;
  signal(SIGHUP, SIG_DFL);
  ExpectEnd(actor, 0, SIGHUP, false);
  ObserveLastCall();
  ChangeMask(SIG_SETMASK, 0);
}

static int BeBorn(void* argument) {
  const struct Birth* birth = argument;
  const bool shares_memory = birth->flags & CLONE_VM;
  struct Actor actor = {.level = birth->parent.level + 1,
                        .owner = shares_memory ? birth->parent.owner : getpid(),
                        .may_stop = !(birth->flags & CLONE_VFORK),
                        .has_filter = birth->parent.has_filter};
  EXPECT("%d fork 0 %d%s\n", getpid(), birth->parent_pid, shares_memory ? "" : stage->stack);
  if (!shares_memory) ExpectLook(getpid(), "inherit");
  if (birth->outlives_parent) OutliveParent(&actor, birth);
  Play(&actor);
  return 0;
}

// Gives a negative number if the kernel refuses.
static long StartProcess(struct Birth* birth) {
  const long flags = birth->flags;
  const long exit_signal = PICK(SIGCHLD, SIGCHLD, 0);
  const bool is_old_call = Below(2);
  long child;
  if (is_old_call && flags == (CLONE_VM | CLONE_VFORK)) {
    child = vfork();  // NOLINT(bugprone-unsafe-functions): the audit must follow it.
  } else if (flags & CLONE_VM) {
    child = clone(BeBorn, NewStack(), flags | exit_signal, birth);
  } else if (is_old_call) {
    child = CALL_KERNEL(flags == 0 ? SYS_fork : SYS_clone, flags | exit_signal);
  } else {
    uint64_t arguments[8] = {flags, 0, 0, 0, exit_signal};
    child = CALL_KERNEL(SYS_clone3, (long)arguments, sizeof arguments);
  }
  return child == 0 ? BeBorn(birth) : child;
}

static void RunChild(struct Actor* actor) {
  struct Birth birth = {*actor, getpid(), PICK(0, 0, 0, CLONE_FS, CLONE_UNTRACED, CLONE_SIGHAND)};
  birth.flags |= PICK(0, 0, 0, CLONE_VFORK, CLONE_VM, CLONE_VM | CLONE_VFORK);
  if (birth.flags & CLONE_VM) birth.flags &= ~CLONE_SIGHAND;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const long child = StartProcess(&birth);
  int status = 0, sum = 0;
  for (int pid; (pid = waitpid(-1, &status, __WALL | WUNTRACED)) > 0;) {
    sum += status & ~WCOREFLAG;
    if (!WIFSTOPPED(status)) continue;
    usleep(100);  // A child that has not really stopped can now get ahead.
    stage->handshake = WSTOPSIG(status);
    kill(pid, SIGCONT);
  }
  OBSERVE("child %s, statuses %x\n", child < 0 ? "refused" : "started", sum);
}

// A child goes on, and this process ends.
static void BecomeDaemon(struct Actor* actor) {
  // A watcher that has been told to end does not wait for daemons.
  if (actor->owner != getpid() || (actor->level == 0 && stage->watcher_was_signalled)) return;
  struct Birth birth = {*actor, getpid(), PICK(0, CLONE_VM), true};
  stage->handshake = 0;
  if (StartProcess(&birth) < 0) return;
  AWAIT(stage->handshake != 0);
  ++counters[0];
  ExpectLook(getpid(), "snapshot");
  if (birth.flags & CLONE_VM) ExpectLook(stage->handshake, "inherit");
  EXPECT("%d end 0 status 7 signal 0", getpid());
  stack_ends_line = true;
  ObserveLastCall();
  CALL_KERNEL(SYS_exit_group, 7);
}

static void Exec(struct Actor* actor) {
  char word[4200] = "";
  const int longest = stage->is_labelled ? 4096 : 200;
  memset(word, 'x', PICK(1, 1, 1, longest - 8, longest - 7, longest - 6));
  char* const words[] = {"player", word, Below(2) ? "y" : NULL, NULL};
  char* const environment[] = {"LABELS=a", "ALABEL=b", Below(3) ? "LABEL=c=d" : "A=", "B=", NULL};
  const bool fails = Below(4) == 0 && actor->parked == 0;
  const bool owns_memory = actor->owner == getpid();
  if (owns_memory) ExpectLook(getpid(), "snapshot");
  if (actor->parked != 0) {
    // The sink counts in the place of a thread that runs on until the exec ends it.
    stage->cue.signal = 0;
    stage->cue.address = (uintptr_t)counters;
    stage->cue.value = ++counters[0];
    stage->cue.tid = gettid();
    ExpectLook(getpid(), "snapshot");
    --counters[0];
  }
  stage->before_exec = *actor;
  if (Below(2)) {
    CALL_KERNEL(SYS_execveat, kPlayerDescriptor, (long)"", (long)words, (long)environment,
                fails ? 0 : AT_EMPTY_PATH);
  } else {
    char path[32];
    sprintf(path, "/proc/thread-self/fd/%d", fails ? -1 : kPlayerDescriptor);
    CALL_KERNEL(SYS_execve, (long)path, (long)words, (long)environment);
  }
  OBSERVE("exec: %d\n", errno);
}

// Other steps.

static void ChooseDeathSignal(struct Actor* actor) {
  SetDeathSignal(actor, PICK(0, SIGTERM, SIGUSR1, SIGKILL));
}

// A filter that asks for a tracer makes the call fail, since the audit is none of the program's.
static void AddFilter(struct Actor* actor) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | PICK(0, 1, kBelowAuditStops, kAboveAuditStops)),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof code / sizeof *code, code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  Below(2) ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
           : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
  actor->has_filter = true;
  const int error = syscall(SYS_getpgid, 0) < 0 ? errno : 0;
  OBSERVE("filtered call: %d\n", error);
}

typedef void (*Step)(struct Actor*);

static void TakeAtDepth(Step step, struct Actor* actor, int depth) {
  depth == 0 ? step(actor) : TakeAtDepth(step, actor, depth - 1);
}

// Returns only to a thread that is joined.
static void Play(struct Actor* actor) {
  static const Step kSteps[] = {CallRuntime,
                                CallRuntime,
                                CallRuntime,
                                CallRuntime,
                                CallRuntime,
                                CallRuntime,
                                RunChild,
                                RunChild,
                                RunChild,
                                PassToThread,
                                PassToThread,
                                CallFromThreads,
                                Exec,
                                BecomeDaemon,
                                RaiseOwnSignal,
                                SignalTheWatcher,
                                SignalTheWatcher,
                                StopAndContinue,
                                ChooseDeathSignal,
                                AddFilter};
  for (;;) {
    stack_ends_line = false;
    ++counters[Below(kCounters)];
    if (actor->is_joined && Below(6) == 0) return;
    const unsigned which = Below(sizeof kSteps / sizeof *kSteps);
    const bool is_over = --stage->steps_left < 0 || (actor->level > 0 && Below(3) == 0);
    OBSERVE("step %u at level %d, mask %lx\n", which, actor->level, ChangeMask(SIG_BLOCK, 0));
    TakeAtDepth(is_over ? End : kSteps[which], actor, PICK(0, 0, Below(24)));
  }
}

static void NoteInherited(struct Inherited* inherited) {
  inherited->blocked = ChangeMask(SIG_BLOCK, 0);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    inherited->ignored |= (uint64_t)(action.sa_handler == SIG_IGN) << (number - 1);
  }
  for (int fd = 0; fd < kStageDescriptor; ++fd) {
    const bool is_open = fcntl(fd, F_GETFD) >= 0;
    if (fd <= STDERR_FILENO) inherited->closed |= !is_open << fd;
    if (fd > STDERR_FILENO && is_open) OBSERVE("descriptor %d\n", fd);
  }
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  inherited->most_descriptors = limit.rlim_cur;
  inherited->no_new_privileges = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0);
  const char* const options = getenv("LSAN_OPTIONS");
  snprintf(inherited->leak_options, sizeof inherited->leak_options, "%s", options ? options : "");
}

static void ExpectStart(char** words, bool has_stack) {
  char command[4400] = "";
  for (; *words != NULL; ++words) sprintf(strchr(command, 0), " %s", *words);
  const int longest = stage->is_labelled ? 4096 : 200;
  const char* const label = stage->is_labelled ? getenv("LABEL") : NULL;
  EXPECT("%d start 0 %.*s%s [%s]%s\n", getpid(), longest, command + 1,
         (int)strlen(command + 1) > longest ? "..." : "", label ? label : "",
         has_stack ? stage->stack : "");
  EXPECT("%d load %lx\n", getpid(), (uintptr_t)counters);
}

int main(int count, char** words) {
  (void)count;
  stage = mmap(NULL, sizeof *stage, PROT_READ | PROT_WRITE, MAP_SHARED, kStageDescriptor, 0);
  stage->cue.tid = 0;
  if (stage->command_pid == 0) {
    stage->command_pid = getpid();
    NoteInherited(&stage->inherited);
  }
  struct Actor actor = stage->before_exec;
  ExpectStart(words, actor.owner == getpid());
  actor.owner = getpid();
  actor.parked = 0;
  actor.is_joined = false;
  HandleSignals();
  atexit(ObserveLastCall);
  if (stage->lingers) BecomeDaemon(&actor);
  Play(&actor);
}
