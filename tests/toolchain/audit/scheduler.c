/* Preloaded into the audit, it decides in which order the audit hears of stops, and keeps its time.
 *
 * A thread of the command gives a cue: SIGWINCH, whose value names another thread. From then on the
 * audit hears only of the first, until that stops for the ptrace event $EVENT. There the letters of
 * $STEPS take over. A capital means the other thread, which at a fork is the child.
 *
 *   r  reports the stop for $EVENT        k  kills the process
 *   p  reports the next stop or the end   s  resumes it from its next stop, unreported
 *   t  lets a second pass                 q  tells the audit to end
 *   n  leaves the audit no descriptors */

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t cued, other;
static const char* steps;
static int held_status;
static time_t now = 1000;

__attribute__((constructor)) static void start(void) { unsetenv("LD_PRELOAD"); }

int clock_gettime(clockid_t clock, struct timespec* time) {
  *time = (struct timespec){now};
  return 0;
}

static void tell_audit_to_end(void) {
  const pid_t sender = fork(); /* The audit passes over signals from itself. */
  if (sender == 0) _exit(kill(getppid(), SIGTERM));
  wait4(sender, NULL, 0, NULL);
}

pid_t waitpid(pid_t which, int* status, int flags) {
  if (steps == NULL) {
    const pid_t tid = wait4(cued != 0 ? cued : which, status, flags, NULL);
    if (tid <= 0 || !WIFSTOPPED(*status)) return tid;
    if (WSTOPSIG(*status) == SIGWINCH) {
      siginfo_t info;
      ptrace(PTRACE_GETSIGINFO, tid, NULL, &info);
      cued = tid;
      other = info.si_value.sival_int;
    }
    if (tid != cued || *status >> 16 != atoi(getenv("EVENT"))) return tid;
    unsigned long child = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &child);
    if (other == 0) other = child;
    held_status = *status;
    steps = getenv("STEPS");
  }
  while (*steps != 0) {
    const pid_t tid = isupper(*steps) ? other : cued;
    const int step = tolower(*steps++);
    if (step == 'r') return *status = held_status, cued;
    if (step == 'p') return wait4(tid, status, __WALL, NULL);
    if (step == 't') return ++now, kill(getpid(), SIGCHLD); /* No stop, and no wait for one. */
    if (step == 'k') kill(tid, SIGKILL);
    if (step == 's') ptrace(PTRACE_CONT, wait4(tid, NULL, __WALL, NULL), NULL, NULL);
    if (step == 'q') tell_audit_to_end();
    if (step == 'n') setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
  }
  return wait4(which, status, flags, NULL);
}
