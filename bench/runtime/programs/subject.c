/* 8,192 functions, of which every fourth runs. One in eight has an indirect call. */

#include <profvet/runtime.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;
static void leaf(void) { sink = 0; }
static void (*volatile indirect)(void) = leaf;

#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define X16(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define X64(X, n) X16(X, n##0) X16(X, n##1) X16(X, n##2) X16(X, n##3)
#define X256(X, n) X64(X, n##0) X64(X, n##1) X64(X, n##2) X64(X, n##3)
#define X1024(X) X256(X, 0) X256(X, 1) X256(X, 2) X256(X, 3)

#define FUNCTION(name, extra)     \
  void name(int n) {              \
    for (int i = 0; i < n; i++) { \
      if (i & 1) sink = 1;        \
      if (sink) extra;            \
    }                             \
  }
// clang-format off
#define FAMILY(n) \
  FUNCTION(a##n, indirect()) FUNCTION(b##n, sink++) FUNCTION(c##n, sink++) FUNCTION(d##n, sink++) \
  FUNCTION(e##n, sink++) FUNCTION(f##n, sink++) FUNCTION(g##n, sink++) FUNCTION(h##n, sink++)
// clang-format on
#define CALL(n) a##n(2), e##n(2);

X1024(FAMILY)

void run(void) { X1024(CALL) }

int write_file(void) { return __llvm_profile_write_file(); }
void reset(void) { __llvm_profile_reset_counters(); }
void name_file(const char* pattern) { __llvm_profile_set_filename(pattern); }
uint64_t buffer_size(void) { return __llvm_profile_get_size_for_buffer(); }
int write_buffer(char* buffer) { return __llvm_profile_write_buffer(buffer); }

/* Not instrumented itself, so that it counts only when asked to. */
static int counts_late;
__attribute__((destructor, no_profile_instrument_function)) static void finish(void) {
  if (counts_late) a00000(2);
}

static void* idle(void* forever) {
  if (forever) pause();
  return NULL;
}

/* With "late", a destructor counts. With "thread", there has been a second thread, and with
 * "running" there still is. With a number, the program forks that often instead of writing. */
int main(int argc, char** argv) {
  run();
  counts_late = argc > 1 && argv[1][0] == 'l';
  pthread_t thread;
  if (argc > 1 && argv[1][0] == 't' && pthread_create(&thread, NULL, idle, NULL) == 0) {
    pthread_join(thread, NULL);
  }
  if (argc > 1 && argv[1][0] == 'r') pthread_create(&thread, NULL, idle, argv);
  const int forks = argc > 1 ? atoi(argv[1]) : 0;
  for (int i = 0; i < forks; i++) {
    if (fork() == 0) _exit(0);
    wait(NULL);
  }
  if (forks > 0) _exit(0);
  return 0;
}
