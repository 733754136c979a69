// Programs that make life hard for a tracer. The first argument picks one. Each calls `work` 100
// times, unless it says otherwise.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int __llvm_profile_dump(void);
int __llvm_profile_write_file(void);
void __llvm_profile_reset_counters(void);
const char* __llvm_profile_get_filename(void);

#define UNCOUNTED __attribute__((no_profile_instrument_function))
#define KIND(name) if (strcmp(argv[1], name) == 0)

// In microseconds. An emulator needs longer to handle one signal before the next comes.
#ifndef SIGNAL_PERIOD
#define SIGNAL_PERIOD 500
#endif

#ifdef OTHER_BUILD
int moves_everything[4096] = {1};
void other_work(void) { puts("another build"); }
#endif

static volatile int sink;
__attribute__((noinline)) void work(void) { sink = 1; }

UNCOUNTED static void run(int calls) {
  while (calls-- > 0) work();
}

UNCOUNTED static void ignore(int signal) { (void)signal; }

UNCOUNTED static void open_profile(int signal) {
  open(getenv("LLVM_PROFILE_FILE"), O_RDONLY | O_NONBLOCK);
}

static int signal_to_send = SIGUSR1;
UNCOUNTED static void* send_signals(void* target) {
  for (;; usleep(SIGNAL_PERIOD)) pthread_kill(*(pthread_t*)target, signal_to_send);
}

UNCOUNTED static void* reset_often(void* unused) {
  for (int i = 0; i < 500; ++i) __llvm_profile_reset_counters();
  return unused;
}

// Gives 0 if the signal mask is as it was.
UNCOUNTED static int checkpoints(void) {
  for (int i = 0; i < 100; ++i) {
    work();
    __llvm_profile_dump();
    __llvm_profile_reset_counters();
  }
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  return sigismember(&mask, SIGTERM);
}

UNCOUNTED static void filter(unsigned call, unsigned action) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) != 0) abort();
}

UNCOUNTED static int copy_to_memory(const char* path) {
  const int memory = memfd_create("copy", 0);
  sendfile(memory, open(path, O_RDONLY), NULL, 1 << 30);
  return memory;
}

enum { kTrappers = 32 };
static pid_t trappers[kTrappers];
static pthread_barrier_t barrier;

UNCOUNTED static void await_state(pid_t tid, char state) {
  char path[64], now = 0;
  sprintf(path, "/proc/%d/stat", tid);
  for (; now != state; usleep(100)) {
    FILE* file = fopen(path, "r");
    fscanf(file, "%*d %*s %c", &now);
    fclose(file);
  }
}

UNCOUNTED static void* trap_on_cue(void* tid) {
  *(pid_t*)tid = syscall(SYS_gettid);
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  __llvm_profile_reset_counters();
  return NULL;
}

// Holds the audit until every other thread waits for it. It then hears of the main thread first.
UNCOUNTED static void* hold_audit(void* unused) {
  pthread_barrier_wait(&barrier);
  kill(getppid(), SIGSTOP);
  await_state(getppid(), 'T');
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < kTrappers; ++i) await_state(trappers[i], 't');
  await_state(getpid(), 't');
  kill(getppid(), SIGCONT);
  return unused;
}

// The parent must be the audit, which gives up when it has no descriptor to look at a new thread.
UNCOUNTED static void lock_out_behind_traps(void) {
  struct rlimit usual;
  prlimit(getppid(), RLIMIT_NOFILE, NULL, &usual);
  prlimit(getppid(), RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL);
  pthread_barrier_init(&barrier, NULL, kTrappers + 2);
  pthread_t threads[kTrappers + 1];
  for (int i = 0; i < kTrappers; ++i) pthread_create(&threads[i], NULL, trap_on_cue, &trappers[i]);
  pthread_create(&threads[kTrappers], NULL, hold_audit, NULL);
  pthread_barrier_wait(&barrier);
  prlimit(getppid(), RLIMIT_NOFILE, &usual, NULL);
  pthread_barrier_wait(&barrier);
  prctl(PR_SET_DUMPABLE, 0);
  for (int i = 0; i <= kTrappers; ++i) pthread_join(threads[i], NULL);
  puts("unharmed");
}

UNCOUNTED int main(int argc, char** argv) {
  if (argc < 2) return 2;
  KIND("timer") {
    signal(SIGALRM, ignore);
    ualarm(SIGNAL_PERIOD, SIGNAL_PERIOD);
    return checkpoints();
  }
  KIND("signals-from-thread") {
    static pthread_t self, sender;
    self = pthread_self();
    signal(SIGUSR1, ignore);
    pthread_create(&sender, NULL, send_signals, &self);
    return checkpoints();
  }
  KIND("traps-from-thread") {
    static pthread_t self, sender;
    self = pthread_self();
    // A breakpoint that is met while SIGTRAP is blocked would remove the handler.
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_NODEFER | SA_RESTART}, NULL);
    signal_to_send = SIGTRAP;
    pthread_create(&sender, NULL, send_signals, &self);
    return checkpoints();
  }
  KIND("threads-at-one-breakpoint") {
    pthread_t threads[4];
    for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, reset_often, NULL);
    for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  }
  KIND("queue") {  // 100 workers wait for one pool file.
    int gate[2];
    pipe(gate);
    __llvm_profile_write_file();
    const int pool = open(__llvm_profile_get_filename(), O_RDWR);
    lockf(pool, F_LOCK, 0);
    for (int i = 0; i < 100; ++i) {
      if (fork() != 0) continue;
      work();
      write(gate[1], "", 1);
      exit(0);
    }
    for (char i = 0, byte; i < 100; ++i) read(gate[0], &byte, 1);
    close(pool);
    while (wait(NULL) > 0) continue;
    return 0;
  }
  KIND("memfd-exec") fexecve(copy_to_memory(argv[0]), (char*[]){"copy", "plain", NULL}, environ);
  KIND("launch-without") {  // The number of a system call, and a command.
    filter(atoi(argv[2]), SECCOMP_RET_ERRNO | EPERM);
    execvp(argv[3], argv + 3);
  }
  run(100);
  KIND("restart-open") {  // The open at exit waits for a reader, which a signal handler provides.
    unlink(__llvm_profile_get_filename());
    mkfifo(__llvm_profile_get_filename(), 0600);
    signal(SIGALRM, open_profile);
    ualarm(50000, 0);
  }
  KIND("fork-and-reset") {
    if (fork() == 0) __llvm_profile_reset_counters();
    int status = 0;
    wait(&status);
    puts(status == 0 ? "unharmed" : "harmed");
  }
  KIND("lock-out-behind-traps") lock_out_behind_traps();
  KIND("linger") usleep(500000);
  KIND("memfd-plugin") {
    char path[64];
    sprintf(path, "/proc/self/fd/%d", copy_to_memory("plugin.so"));
    ((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "plugin_call"))();
  }
  KIND("same-user") return setresuid(getuid(), getuid(), getuid());
  KIND("forbid-open") filter(SYS_openat, SECCOMP_RET_ERRNO | EACCES);
  KIND("ask-for-tracer") {
    filter(SYS_getppid, SECCOMP_RET_TRACE | 1);
    return syscall(SYS_getppid) != -1 || errno != ENOSYS;
  }
  return 0;
}
