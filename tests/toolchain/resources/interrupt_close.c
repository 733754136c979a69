// Preloaded, this makes each close report EINTR after it has done its work, as on a network file
// system. With DISK_IS_FULL in the environment, fdatasync fails too.

#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int close(int fd) {
  if (syscall(SYS_close, fd) == 0) errno = EINTR;
  return -1;
}

int fdatasync(int fd) {
  if (getenv("DISK_IS_FULL") == NULL) return (int)syscall(SYS_fdatasync, fd);
  errno = ENOSPC;
  return -1;
}
