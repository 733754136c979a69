/* Programs that give scheduler.c its cue. Each calls `work` 10 times, and in most a child or a
 * thread then calls it 5 times. */

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNCOUNTED __attribute__((no_profile_instrument_function))
#define KIND(name) if (strcmp(argv[1], name) == 0)

void work(void) {}

UNCOUNTED static void run(int calls) {
  while (calls-- > 0) work();
}

UNCOUNTED static void cue(pid_t other) { sigqueue(getpid(), SIGWINCH, (union sigval){other}); }

static int ready[2];
static volatile int done;

UNCOUNTED static void* count_and_idle(void* keeps_stopping) {
  sigset_t only_cue;
  sigemptyset(&only_cue);
  sigaddset(&only_cue, SIGWINCH);
  pthread_sigmask(SIG_BLOCK, &only_cue, NULL);
  run(5);
  write(ready[1], &(pid_t){syscall(SYS_gettid)}, sizeof(pid_t));
  while (!done) keeps_stopping ? raise(SIGURG) : pause();
  return NULL;
}

UNCOUNTED static pid_t await_idler(void) {
  pid_t tid = 0;
  read(ready[0], &tid, sizeof tid);
  return tid;
}

UNCOUNTED int main(int argc, char** argv) {
  pthread_t thread;
  pipe(ready);
  run(10);
  KIND("fork-under-reaper") {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fork() != 0) {
      while (wait(NULL) > 0) continue;
      _exit(0);
    }
    argv[1] = "fork";
  }
  KIND("fork") {
    if (vfork() == 0) _exit(0); /* An elder child, which stays a zombie. */
    cue(0);
    if (fork() != 0) return 0;
    run(5);
  }
  KIND("fork-beside-thread") {
    pthread_create(&thread, NULL, count_and_idle, &thread);
    cue(await_idler());
    if (fork() == 0) _exit(0);
    done = 1;
    pthread_join(thread, NULL);
  }
  KIND("exec") {
    cue(0);
    execv(argv[2], argv + 2);
  }
  KIND("exec-beside-thread") {
    pthread_create(&thread, NULL, count_and_idle, NULL);
    cue(await_idler());
    execv(argv[2], argv + 2);
  }
  KIND("vfork") {
    if (vfork() == 0) {
      cue(getppid());
      run(5);
      execv(argv[2], argv + 2);
      _exit(0);
    }
  }
  KIND("daemon") {
    if (fork() == 0) count_and_idle(NULL);
    cue(await_idler());
  }
  puts("done");
  return 0;
}
