/* A profile of many pages, whose value data changes size with SEED.
 *
 *   writer SEED                  counts once, and writes at exit
 *   writer SEED ROUNDS [MICROS]  counts and writes in each round, and prints "w" after each write.
 *                                Is killed MICROS after the last write begins. */

#include <profvet/runtime.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define TARGETS(X) SIXTEEN(X, 1) SIXTEEN(X, 2) SIXTEEN(X, 3) SIXTEEN(X, 4)
#define CALLERS(X) SIXTEEN(X, 1) SIXTEEN(X, 2)

#define DEFINE_TARGET(n) \
  static void target##n(void) {}
#define LIST_TARGET(n) target##n,
TARGETS(DEFINE_TARGET)
static void (*const targets[])(void) = {TARGETS(LIST_TARGET)};

#define DEFINE_CALLER(n) \
  static void caller##n(void (*f)(void)) { f(), f(), f(), f(), f(), f(), f(), f(); }
#define CALL(n) caller##n(targets[(seed + i) % 64]);
CALLERS(DEFINE_CALLER)

void work(int seed) {
  for (int i = 0; i < 16; i++) {
    CALLERS(CALL)
  }
}

/* Shows a tracer where the dynamic loader's system calls end. */
static void mark(void) { sched_yield(); }
__attribute__((used, section(".preinit_array"))) static void (*mark_early)(void) = mark;

static void kill_after(long micros) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec when = {.it_value = {micros / 1000000, micros % 1000000 * 1000}};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &when, 0)) _exit(2);
}

int main(int argc, char** argv) {
  const int seed = atoi(argv[1]);
  if (argc == 2) {
    work(seed);
    return 0;
  }
  for (int left = atoi(argv[2]); left > 0; left--) {
    work(seed + left);
    if (left == 1 && argc > 3) kill_after(atol(argv[3]));
    if (__llvm_profile_write_file() != 0 || write(1, "w", 1) != 1) _exit(1);
  }
  _exit(0);
}
