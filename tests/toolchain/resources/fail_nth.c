// Preloaded into profvet, this makes the Nth call of one kind fail as it would in a shortage.
// FAIL_NTH_PLAN names a file that holds a `struct Plan`, in which the calls are also counted.

#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plan.h"

static struct Plan* plan;

#define NEXT(name)               \
  static __typeof__(name)* next; \
  if (next == NULL) next = (__typeof__(name)*)dlsym(RTLD_NEXT, #name)

__attribute__((constructor)) static void ReadPlan(void) {
  const int fd = open(getenv("FAIL_NTH_PLAN"), O_RDWR);
  struct Plan* mapped = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) abort();
  close(fd);
  unsetenv("LD_PRELOAD");  // The command that profvet runs is left alone.
  plan = mapped;
}

static int Fails(enum Resource resource, int error) {
  if (plan == NULL || plan->resource != resource) return 0;
  const long call = __atomic_add_fetch(&plan->calls, 1, __ATOMIC_RELAXED);
  if (call < plan->first_to_fail || (call > plan->first_to_fail && !plan->for_good)) return 0;
  __atomic_add_fetch(&plan->failures, 1, __ATOMIC_RELAXED);
  errno = error;
  return 1;
}

#define WRAP(type, name, parameters, arguments, resource, error, failure) \
  type name parameters {                                                  \
    NEXT(name);                                                           \
    return Fails(resource, error) ? failure : next arguments;             \
  }

WRAP(void*, malloc, (size_t size), (size), kMemory, ENOMEM, NULL)
WRAP(void*, calloc, (size_t count, size_t size), (count, size), kMemory, ENOMEM, NULL)
WRAP(void*, realloc, (void* old, size_t size), (old, size), kMemory, ENOMEM, NULL)
WRAP(void*, aligned_alloc, (size_t unit, size_t size), (unit, size), kMemory, ENOMEM, NULL)

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t* options, void* (*body)(void*), void* argument),
     (thread, options, body, argument), kThreads, EAGAIN, EAGAIN)
WRAP(pid_t, fork, (void), (), kThreads, EAGAIN, -1)

WRAP(DIR*, opendir, (const char* path), (path), kDescriptors, EMFILE, NULL)
WRAP(FILE*, fopen, (const char* path, const char* mode), (path, mode), kDescriptors, EMFILE, NULL)
WRAP(FILE*, tmpfile, (void), (), kDescriptors, EMFILE, NULL)
WRAP(int, mkstemp, (char* pattern), (pattern), kDescriptors, EMFILE, -1)
WRAP(int, mkostemp, (char* pattern, int flags), (pattern, flags), kDescriptors, EMFILE, -1)
WRAP(int, pipe2, (int ends[2], int flags), (ends, flags), kDescriptors, EMFILE, -1)
WRAP(int, dup, (int fd), (fd), kDescriptors, EMFILE, -1)
WRAP(int, memfd_create, (const char* name, unsigned flags), (name, flags), kDescriptors, EMFILE, -1)

// Reads the argument after `last`, which is harmless if the caller gave none.
#define OPTIONAL_ARGUMENT(last)             \
  va_list rest;                             \
  va_start(rest, last);                     \
  const long optional = va_arg(rest, long); \
  va_end(rest)

int openat(int folder, const char* path, int flags, ...) {
  NEXT(openat);
  OPTIONAL_ARGUMENT(flags);
  return Fails(kDescriptors, EMFILE) ? -1 : next(folder, path, flags, optional);
}

int open(const char* path, int flags, ...) {
  OPTIONAL_ARGUMENT(flags);
  return openat(AT_FDCWD, path, flags, optional);
}

int fcntl(int fd, int command, ...) {
  NEXT(fcntl);
  OPTIONAL_ARGUMENT(command);
  const int duplicates = command == F_DUPFD || command == F_DUPFD_CLOEXEC;
  return duplicates && Fails(kDescriptors, EMFILE) ? -1 : next(fd, command, optional);
}
