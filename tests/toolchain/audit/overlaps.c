/* Counts and calls of the runtime that fall into the middle of something else. Link it with --wrap
 * for fwrite and __llvm_profile_begin_counters, which a write and a reset call. */

#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int __llvm_profile_write_file(void);
void __llvm_profile_reset_counters(void);

static const char* mode;
static int interrupts;

static int is(const char* name) { return strcmp(mode, name) == 0; }
void work(void) {}

static void handler(int signal) {
  work();
  if (is("write-in-write") || is("write-in-reset")) __llvm_profile_write_file();
  if (is("reset-in-write")) __llvm_profile_reset_counters();
  if (is("fork-in-write") && fork() == 0) exit(0);
  if (is("quit-in-write")) _exit(0);
}

/* These have no counters, which would change in the middle of every write. */
#define UNCOUNTED __attribute__((no_profile_instrument_function))

static pid_t probed_process;
static int probe;
static volatile sig_atomic_t probe_arrived, probe_waited;

UNCOUNTED static void note_probe(int signal) { probe_arrived = 1; }

UNCOUNTED static void interrupt_once(void) {
  if (interrupts-- <= 0) return;
  if (probe == 0) return (void)raise(SIGUSR1);
  syscall(SYS_tgkill, probed_process, probed_process, probe);
  probe_waited = !probe_arrived;
}

/* Sends each signal inside a rewrite of the pool file. Prints those that arrive at once, and a
 * question mark for one that never does. */
UNCOUNTED static void probe_each_signal(void) {
  probed_process = getpid();
  __llvm_profile_write_file();
  for (probe = 1; probe <= SIGRTMIN; ++probe) {
    const struct sigaction action = {.sa_handler = note_probe, .sa_flags = SA_NODEFER};
    if (sigaction(probe, &action, NULL) != 0) continue;
    __llvm_profile_reset_counters();
    probe_arrived = 0;
    interrupts = 1;
    __llvm_profile_write_file();
    if (!probe_waited) dprintf(1, "%d ", probe);
    if (!probe_arrived) dprintf(1, "? ");
  }
  _exit(0);
}

size_t __real_fwrite(const void* data, size_t size, size_t count, FILE* file);
UNCOUNTED size_t __wrap_fwrite(const void* data, size_t size, size_t count, FILE* file) {
  interrupt_once();
  return __real_fwrite(data, size, count, file);
}

char* __real___llvm_profile_begin_counters(void);
UNCOUNTED char* __wrap___llvm_profile_begin_counters(void) {
  if (interrupts > 0 && strcmp(mode, "write-in-reset") == 0) interrupt_once();
  return __real___llvm_profile_begin_counters();
}

static void* count_for_ever(void* calls) {
  for (;;) {
    work();
    __atomic_add_fetch((long*)calls, 1, __ATOMIC_SEQ_CST);
  }
}

static sem_t may_reset, has_reset;

UNCOUNTED static void* reset_on_request(void* unused) {
  for (;; sem_post(&has_reset)) {
    sem_wait(&may_reset);
    __llvm_profile_reset_counters();
    __llvm_profile_reset_counters();
  }
}

UNCOUNTED static void fork_beside_resets(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, reset_on_request, NULL);
  for (int round = 0; round < 300; ++round) {
    work();
    sem_post(&may_reset);
    if (fork() == 0) _exit(0);
    sem_wait(&has_reset);
    wait(NULL);
  }
  _exit(0);
}

static volatile int ticks;
UNCOUNTED static void tick(int signal) {
  if (ticks == 300) return;
  work();
  ++ticks;
}

/* Each write adds the pool file to memory. */
UNCOUNTED static void count_in_merges_and_resets(void) {
  signal(SIGALRM, tick);
  for (int seen = -1; ticks < 300;) {
    if (seen != ticks) ualarm(1 + (seen = ticks) * 7 % 400, 0);
    __llvm_profile_write_file();
    __llvm_profile_reset_counters();
  }
  _exit(0);
}

/* The children's children pass to this process, which waits for them. */
UNCOUNTED static void kill_children_as_they_fork(void) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  alarm(120);
  for (int round = 1; round <= 60; ++round) {
    if (fork() != 0) continue;
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 3000 * round}}, NULL);
    if (vfork() == 0) _exit(0);
    for (;;) pause();
  }
  while (wait(NULL) > 0) {
  }
  puts("reaped all");
}

/* Each child leaves by the call that ends one thread, at which the audit's filter stops. */
UNCOUNTED static void clone_untraced(void) {
  struct clone_args arguments = {.flags = CLONE_UNTRACED, .exit_signal = SIGCHLD};
  for (int round = 0; round < 2; ++round) {
    const long child = round == 0 ? syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0)
                                  : syscall(SYS_clone3, &arguments, sizeof arguments);
    if (child == 0) {
      syscall(SYS_exit, 0);
      _exit(1);
    }
    int status = 0; /* Some containers forbid clone3. */
    if (child > 0) waitpid(child, &status, 0);
    printf("%d", status);
  }
  exit(0);
}

/* These are the calls with which a merge starts. */
UNCOUNTED static void map_own_file(void) {
  const int fd = open("own", O_RDWR | O_CREAT, 0600);
  ftruncate(fd, 4096);
  fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
  signal(SIGVTALRM, tick);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
  const int before = ticks;
  for (long spins = 0; ticks == before && spins < 2000000000; ++spins) {
  }
  _exit(ticks == before);
}

static void* sleep_for_ever(void* unused) {
  for (;;) pause();
}

UNCOUNTED static void reset_beside_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, sleep_for_ever, NULL);
  __llvm_profile_reset_counters();
  __llvm_profile_write_file();
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  printf("blocked %d\n", sigismember(&blocked, SIGTERM));
  exit(0);
}

int main(int argc, char** argv) {
  mode = argv[1];
  if (is("exec-beside-thread")) {
    const int fd = open("calls", O_RDWR | O_CREAT | O_TRUNC, 0600);
    ftruncate(fd, sizeof(long));
    volatile long* calls = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, count_for_ever, (void*)calls);
    while (*calls == 0) usleep(100);
    execlp("true", "true", (char*)NULL);
  }
  if (is("each-signal")) probe_each_signal();
  if (is("untraced")) clone_untraced();
  if (is("map-own-file")) map_own_file();
  if (is("reset-beside-thread")) reset_beside_thread();
  if (is("killed-in-fork")) kill_children_as_they_fork();
  if (is("fork-beside-reset")) fork_beside_resets();
  if (is("count-in-merge")) count_in_merges_and_resets();
  const pid_t parent = getpid();
  if (is("orphaned-vfork") && vfork() == 0) {
    kill(parent, SIGKILL);
    while (getppid() == parent) usleep(100);
    work();
    _exit(0);
  }
  signal(SIGUSR1, handler);
  work();
  if (is("signal-itself")) raise(SIGUSR2);
  __llvm_profile_write_file();
  interrupts = 1;
  if (is("fork-in-write")) __llvm_profile_write_file();
  if (is("write-in-reset")) __llvm_profile_reset_counters();
  return 0;
}
