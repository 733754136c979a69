// The steps in which the player gets signals.

#include <fcntl.h>
#include <time.h>
#include <ucontext.h>

#include "fuzz/watched/player/player.h"

volatile int handled[NSIG];

static void Handle(int signal, siginfo_t* info, void* context) {
  (void)info;
  ++handled[signal];
  if (signal != SIGTRAP && IsInsideReset(((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP])) {
    EXPECT("signal %d to wait for the end of the reset\n", signal);
  }
}

uint64_t ChangeMask(int how, uint64_t signals) {
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  return before;
}

void HandleSignals(void) {
  const struct sigaction action = {.sa_sigaction = Handle, .sa_flags = SA_SIGINFO | SA_RESTART};
  for (int number = 1; number <= SIGSYS; ++number) {
    const bool is_fault = number == SIGILL || number == SIGBUS || number == SIGSEGV;
    if (number <= SIGTERM && !is_fault) {
      sigaction(number, &action, NULL);
    } else {
      signal(number, SIG_DFL);
    }
  }
  sigaction(SIGCONT, &action, NULL);
  ChangeMask(SIG_SETMASK, (uint64_t)Below(1 << 16) << 40);
}

void RaiseOwnSignal(struct Actor* actor) {
  (void)actor;
  const int signal = PICK(0, 0, SIGTRAP, SIGABRT, SIGUSR1);
  if (signal == 0) {
    __asm__ volatile("int3");
  } else {
    tgkill(getpid(), gettid(), signal);
  }
  OBSERVE("handled %d %d\n", handled[SIGTRAP], handled[SIGABRT]);
}

void StopAndContinue(struct Actor* actor) {
  if (!actor->may_stop || actor->parked != 0 || gettid() != getpid()) return;
  stage->handshake = 0;
  kill(getpid(), PICK(SIGSTOP, SIGTSTP));
  OBSERVE("stopped by %d\n", stage->handshake);
}

static void Ask(int signal, bool to_watcher) {
  const struct Request request = {signal, to_watcher};
  if (write(kRequestDescriptor, &request, sizeof request) < 0) _exit(98);
}

static void AskAndAwait(int signal, bool to_watcher, int answer) {
  const int before = handled[answer];
  Ask(signal, to_watcher);
  AWAIT(handled[answer] > before);
}

// Like one from the terminal, this signal has no process for its sender.
static void SendFromKernel(int signal) {
  int ends[2];
  if (pipe(ends) != 0) _exit(98);
  fcntl(ends[0], F_SETOWN, stage->watcher_pid);
  fcntl(ends[0], F_SETSIG, signal);
  fcntl(ends[0], F_SETFL, O_ASYNC);
  if (write(ends[1], "", 1) < 0) _exit(98);
  close(ends[0]);
  close(ends[1]);
}

static double Seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void SignalTheWatcher(struct Actor* actor) {
  if (getpid() != stage->command_pid || gettid() != getpid()) return;
  const enum { kOutsider, kWholeGroup, kCommand, kKernel, kJobControl } sender = Below(5);
  const int signal = PICK(SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM);
  const int stop = PICK(SIGTSTP, SIGTTIN, SIGTTOU);
  stage->watcher_was_signalled = true;
  if (stage->watcher == kUnwatched) return;
  if (sender == kJobControl) {
    if (stage->watcher == kAudit && actor->parked == 0) AskAndAwait(stop, true, SIGCONT);
    return;
  }
  const double start = Seconds();
  if (sender == kWholeGroup) AskAndAwait(signal, false, signal);
  const int before = handled[signal];
  if (sender == kCommand) kill(stage->watcher_pid, signal);
  if (sender == kKernel) SendFromKernel(signal);
  if (sender == kOutsider || sender == kWholeGroup) Ask(signal, true);
  // The watcher takes signals in the order of their numbers, so this one comes last.
  AskAndAwait(SIGTERM, true, SIGTERM);
  const bool is_audit = stage->watcher == kAudit;
  // The audit knows the second copy of a signal only within a second of the first.
  if (is_audit && sender == kWholeGroup && Seconds() - start >= 1) return;
  const int due = is_audit ? sender == kOutsider : sender <= kWholeGroup && signal != SIGPIPE;
  if (handled[signal] - before != due) {
    OBSERVE("signal %d of sender %d was passed on %d times\n", signal, sender,
            handled[signal] - before);
  }
}

// For a daemon that has outlived the command. Does not return if the audit is told to end.
void Linger(void) {
  const int signal = PICK(SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1);
  if (stage->watcher != kAudit) return;
  EXPECT("waiting for %d\n", getpid());
  while (!stage->audit_is_waiting) usleep(10000);
  const bool ends = signal != SIGUSR1 && (stage->inherited.ignored >> (signal - 1) & 1) == 0;
  if (ends) ExpectLook(getpid(), "snapshot");
  Ask(signal, true);
  AWAIT(stage->outsider_has_sent);
  ends ? pause() : usleep(300000);
}
