/* The player: does what the journal in its working folder says. It is not instrumented itself.
 *
 *   player STEP     Plays the body of that step, which is an exec.
 *
 * It keeps to what libc allows, so that a crash or a hang is the profile runtime's doing. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "journal.h"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif
#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

#define SET(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define GET(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)

#define EACH_IN_BODY(step, body) EACH_STEP(step) if (step > (body) && owner_of(step) == (body))

/* Harmless if it is still pending at an exec. */
enum { kInterruption = SIGURG };
/* What a small signal stack has besides the kernel's frame. */
enum { kHandlerRoom = 6 << 10 };

extern const struct Subject subject;

struct Journal* journal;
static char player_path[PATH_MAX + 32];
static pthread_t threads[kMostSteps];
/* `users` is 0 while a module is closed, and otherwise one more than the steps that are in it. */
static struct {
  const struct Subject* subject;
  void* handle;
  int users;
} modules[kModules] = {{&subject, NULL, 1}};
/* libc does not survive a fork, an exec or an exit in the middle of one of those, of dlopen or of
 * dlclose. So they take turns. */
static pthread_mutex_t libc_turn = PTHREAD_MUTEX_INITIALIZER;
static __thread Step* armed_handler;
static __thread int in_handler;

static void play(Step* body);

static int tick(void) { return __atomic_add_fetch(&journal->clock, 1, __ATOMIC_SEQ_CST); }
static void begin(Step* step) { SET(step->began, tick()); }
static void end(Step* step) { SET(step->ended, tick()); }

/* A handler cannot wait, since its own thread may have the turn. */
static int take_turn(void) {
  return (in_handler ? pthread_mutex_trylock : pthread_mutex_lock)(&libc_turn) == 0;
}
static void end_turn(void) { pthread_mutex_unlock(&libc_turn); }

static void note_start(Step* step) {
  SET(step->pid, getpid());
  SET(step->started, tick());
}

static int change_users(int module, int from, int to) {
  return __atomic_compare_exchange_n(&modules[module].users, &from, to, 0, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST);
}

static int enter_module(int module) {
  for (int users; (users = GET(modules[module].users)) != 0;) {
    if (change_users(module, users, users + 1)) return 1;
  }
  return 0;
}

static void call_module(Step* step) {
  if (!enter_module(step->module)) return;
  const struct Subject* module = modules[step->module].subject;
  /* XRay's calls refuse to overlap one another, and are not meant to overlap a fork. */
  const int alone = is_traced() && step->action == kWrite;
  if (!alone || take_turn()) {
    begin(step);
    if (step->action == kWrite) module->write();
    if (step->action == kDump) module->dump();
    if (step->action == kReset) module->reset();
    if (step->action == kRename) module->rename(step->name);
    for (int call = 1; step->action == kCount && call <= step->calls; ++call) {
      SET(step->calls_begun, call);
      module->work[step->function]();
      SET(step->calls_done, call);
    }
    end(step);
    if (alone) end_turn();
  }
  __atomic_sub_fetch(&modules[step->module].users, 1, __ATOMIC_SEQ_CST);
}

static void* open_module(int module, int flags) {
  static char path[PATH_MAX + 32];
  snprintf(path, sizeof path, "%s/library%d.so", journal->home, module);
  return modules[module].handle = dlopen(path, RTLD_NOW | flags);
}

static void open_library(Step* step) {
  if (GET(modules[step->module].users) != 0) return;
  begin(step);
  void* handle = open_module(step->module, 0);
  if (handle == NULL) fprintf(stderr, "%s\n", dlerror());
  need(handle != NULL, "dlopen");
  modules[step->module].subject = dlsym(handle, "subject");
  end(step);
  SET(modules[step->module].users, 1);
}

static void close_library(Step* step) {
  if (step->module == 0 || !change_users(step->module, 1, 0)) return;
  begin(step);
  dlclose(modules[step->module].handle);
  if (open_module(step->module, RTLD_NOLOAD) == NULL) return end(step);
  /* musl never unloads a library, and a runtime may pin its own. Then nothing has happened. */
  SET(step->began, 0);
  SET(modules[step->module].users, 1);
}

static void fork_child(Step* step) {
  begin(step);
  const pid_t child = fork();
  need(child >= 0, "fork");
  if (child == 0) {
    pthread_mutex_init(&libc_turn, NULL);
    note_start(step);
    play(step);
  }
  SET(step->pid, child);
  end(step);
}

static void exec_player(Step* step) {
  char index[16];
  snprintf(index, sizeof index, "%d", (int)(step - journal->steps));
  begin(step);
  execl(player_path, player_path, index, (char*)NULL);
  need(0, player_path);
}

/* The child counts in its parent's memory, as it does on its way to any exec. */
static void vfork_child(Step* step) {
  begin(step);
  const pid_t child = vfork();
  if (child == 0) {
    note_start(step);
    EACH_IN_BODY(next, step) {
      if (next->action == kCount) call_module(next);
      if (next->action == kExec) exec_player(next);
    }
    _exit(kQuitStatus);
  }
  need(child > 0, "vfork");
  SET(step->pid, child);
  end(step);
}

static void* play_thread(void* step) {
  play(step);
  SET(((Step*)step)->returned, tick());
  return NULL;
}

static void start_thread(Step* step) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, step->small_stack ? (size_t)PTHREAD_STACK_MIN : 1 << 20);
  begin(step);
  errno = pthread_create(&threads[step - journal->steps], &attributes, play_thread, step);
  need(errno == 0, "pthread_create");
  end(step);
}

static void play_handler(int signal) {
  (void)signal;
  const int saved_errno = errno;
  Step* step = __atomic_exchange_n(&armed_handler, NULL, __ATOMIC_SEQ_CST);
  in_handler = 1;
  if (step != NULL) play(step);
  in_handler = 0;
  errno = saved_errno;
}

static void send_to_this_thread(int signal, int microseconds) {
  if (microseconds == 0) {
    raise(signal);
    return;
  }
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
  event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
  const struct itimerspec delay = {.it_value = {0, 1000L * microseconds}};
  timer_t timer;
  need(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "timer_create");
  timer_settime(timer, 0, &delay, NULL);
}

/* An overflow meets the page below, which cannot be touched. */
static void arm_handler(Step* step) {
  const size_t page = getauxval(AT_PAGESZ), frame = getauxval(AT_MINSIGSTKSZ);
  const size_t size = step->small_stack ? (frame != 0 ? frame : 5 << 10) + kHandlerRoom : 1 << 18;
  char* pages = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  need(pages != MAP_FAILED && mprotect(pages, page, PROT_NONE) == 0, "mmap");
  const stack_t stack = {.ss_sp = pages + page, .ss_size = size};
  need(sigaltstack(&stack, NULL) == 0, "sigaltstack");
  SET(armed_handler, step);
  send_to_this_thread(kInterruption, step->delay);
}

/* Children stay zombies until the stage reaps them, and notes how they ended. */
static void await_started(const Step* wait) {
  EACH_IN_BODY(step, owner_of(wait)) {
    if (step->ended == 0 || step->was_awaited) continue;
    siginfo_t info;
    if (step->action == kThread) pthread_join(threads[step - journal->steps], NULL);
    while ((step->action == kFork || step->action == kVfork) &&
           waitid(P_PID, step->pid, &info, WEXITED | WNOWAIT) != 0) {
      need(errno == EINTR, "waitid");
    }
    step->was_awaited = tick();
  }
}

static void play_in_turn(Step* step) {
  if (!take_turn()) return;
  if (step->action == kOpen) open_library(step);
  if (step->action == kClose) close_library(step);
  if (step->action == kFork) fork_child(step);
  if (step->action == kVfork) vfork_child(step);
  if (step->action == kExec) exec_player(step);
  if (step->action == kThread) start_thread(step);
  if (step->action == kExit) {
    begin(step);
    exit(0);
  }
  end_turn();
}

static void play(Step* body) {
  EACH_IN_BODY(step, body) {
    switch (step->action) {
      case kCount:
      case kWrite:
      case kDump:
      case kReset:
      case kRename:
        call_module(step);
        break;
      case kSignal:
        arm_handler(step);
        break;
      case kWait:
        await_started(step);
        break;
      case kPause:
        usleep(step->delay);
        break;
      case kKill:
        begin(step);
        end(step);
        send_to_this_thread(step->signal, step->delay);
        break;
      case kQuit:
        _exit(kQuitStatus);
      default:
        play_in_turn(step);
    }
  }
}

int main(int argc, char** argv) {
  const int fd = open("journal", O_RDWR);
  journal = mmap(NULL, sizeof *journal, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  need(argc == 2 && journal != MAP_FAILED, "journal");
  close(fd);
  Step* step = &journal->steps[atoi(argv[1])];
  note_start(step);
  end(step);
  snprintf(player_path, sizeof player_path, "%s/player", journal->home);
  const struct sigaction action = {.sa_handler = play_handler, .sa_flags = SA_ONSTACK};
  sigaction(kInterruption, &action, NULL);
  play(step);
  return kBrokenStatus;
}
