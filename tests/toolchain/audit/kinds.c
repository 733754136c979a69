// More programs of the scenarios' kinds, in one file so that they cost one compilation. The first
// argument picks one, and each ends by returning from main unless it says otherwise.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int __llvm_profile_dump(void);
int __llvm_profile_write_file(void);
void __llvm_profile_reset_counters(void);
void __llvm_profile_set_filename(const char*);
void __llvm_profile_set_file_object(FILE*, int);

#define UNCOUNTED __attribute__((no_profile_instrument_function))
#define KIND(name) if (strcmp(argv[1], name) == 0)

static volatile int sink;
__attribute__((noinline)) void work(void) { sink = 1; }

UNCOUNTED static void run(int calls) {
  while (calls-- > 0) work();
}

UNCOUNTED static void in_threads(void* (*body)(void*), void* argument, int count) {
  pthread_t threads[8];
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, body, argument);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

UNCOUNTED static void* fork_workers(void* resets) {
  for (int i = 0; i < (resets ? 10 : 1); ++i) {
    run(1);
    const pid_t child = fork();
    if (child == 0) {
      if (resets) __llvm_profile_reset_counters();
      run(10);
      __llvm_profile_dump();
      _exit(0);
    }
    waitpid(child, NULL, 0);
  }
  return NULL;
}

UNCOUNTED static void* exec_again(void* program) {
  execl(program, program, "ten", NULL);
  return NULL;
}

UNCOUNTED static void* outlive_main(void* main_thread) {
  pthread_join(*(pthread_t*)main_thread, NULL);
  run(10);
  return NULL;
}

UNCOUNTED static void* work_forever(void* unused) {
  for (;; usleep(20)) work();
  return unused;
}

UNCOUNTED static void* use_plugin(void) {
  void* plugin = dlopen("./plugin.so", RTLD_NOW);
  void (*plugin_call)(void) = (void (*)(void))dlsym(plugin, "plugin_call");
  for (int i = 0; i < 7; ++i) plugin_call();
  return plugin;
}

static volatile sig_atomic_t trapped;
UNCOUNTED static void on_trap(int signal, siginfo_t* info, void* context) {
  trapped = signal;
#ifdef __aarch64__  // There the thread stops before the trap.
  ((ucontext_t*)context)->uc_mcontext.pc += 4;
#endif
}

UNCOUNTED static int spawn(char* program, char** environment) {
  pid_t child = 0;
  posix_spawn(&child, program, NULL, NULL, (char*[]){program, "ten", NULL}, environment);
  return waitpid(child, NULL, 0) != child;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  KIND("ten") {
    run(10);
    return 0;
  }
  run(100);
  KIND("vfork") {
    if (vfork() == 0) {
      work();
      execl(argv[0], argv[0], "ten", NULL);
      _exit(127);
    }
    wait(NULL);
  }
  KIND("spawn") return spawn(argv[0], environ);
  KIND("spawn-bare") return spawn(argv[0], (char*[]){NULL});
  KIND("failed-exec") execl("/no/such/program", "none", NULL);
  KIND("daemon") {
    if (daemon(1, 1) != 0) return 1;
    run(10);
  }
  KIND("quick-exit") quick_exit(0);
  KIND("crash") raise(SIGSEGV);
  KIND("own-trap") {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    __builtin_debugtrap();
    return trapped != SIGTRAP;
  }
  KIND("thread-forks") in_threads(fork_workers, NULL, 1);
  KIND("threads-fork-and-reset") in_threads(fork_workers, argv, 4);
  KIND("thread-execs") in_threads(exec_again, argv[0], 1);
  static pthread_t main_thread, other;
  KIND("main-thread-leaves") {
    main_thread = pthread_self();
    pthread_create(&other, NULL, outlive_main, &main_thread);
    pthread_exit(NULL);
  }
  KIND("thread-runs-on") pthread_create(&other, NULL, work_forever, NULL);
  KIND("checkpoints") {
    for (int i = 0; i < 3; ++i, run(10)) {
      __llvm_profile_dump();
      __llvm_profile_reset_counters();
    }
  }
  KIND("rotate") {
    __llvm_profile_set_filename("now.raw");
    __llvm_profile_write_file();
    __llvm_profile_reset_counters();
    run(10);
    return rename("now.raw", "earlier.raw");
  }
  KIND("write-then-die") {
    __llvm_profile_write_file();
    run(10);
    _exit(0);
  }
  KIND("own-file") __llvm_profile_set_file_object(fopen("own.profraw", "w+b"), 0);
  KIND("own-log") {
    FILE* log = fopen("not-a-profile.profraw", "a");
    return fputs("text", log) < 0 || fclose(log) != 0;
  }
  KIND("undumpable") prctl(PR_SET_DUMPABLE, 0);
  KIND("plugin") use_plugin();
  KIND("plugin-and-dump") {
    use_plugin();
    __llvm_profile_dump();
    _exit(0);
  }
  KIND("plugin-closed") dlclose(use_plugin());
  return 0;
}
