/* What the tests' small programs start with. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <profvet/runtime.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

void work(void) {}
void lib_work(void);

void run(int n) {
  while (n-- > 0) work();
}

#define CHECK(condition)                             \
  do {                                               \
    if (!(condition)) {                              \
      fprintf(stderr, "not true: %s\n", #condition); \
      _exit(99);                                     \
    }                                                \
  } while (0)
