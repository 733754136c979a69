// Is killed at a chosen point while the stock runtime appends its profile to p.profraw. Link it
// with --wrap=fwrite,--wrap=fclose.
//
//   appends N       after N calls of fwrite, or after the last if there are fewer
//   appends rival   after its last write, while a child has appended only a part of its profile

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t __real_fwrite(const void* data, size_t size, size_t count, FILE* file);
int __real_fclose(FILE* file);

static enum { kStarting, kAlone, kVictim, kRival } role = kStarting;
static long calls_left;
static pid_t victim;
static int victim_has_written[2], victim_is_dead[2];

void work(void) {}

static void Await(int pipe) {
  char byte;
  if (read(pipe, &byte, 1) != 0) abort();
}

size_t __wrap_fwrite(const void* data, size_t size, size_t count, FILE* file) {
  if (role == kAlone && calls_left-- == 0) raise(SIGKILL);
  const size_t written = __real_fwrite(data, size, count, file);
  fflush(file);
  if (role == kRival && victim != 0) {
    kill(victim, SIGKILL);
    victim = 0;
    Await(victim_is_dead[0]);
  }
  return written;
}

int __wrap_fclose(FILE* file) {
  if (role == kAlone) raise(SIGKILL);
  if (role == kVictim) {
    close(victim_has_written[1]);
    pause();
  }
  return __real_fclose(file);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  role = kAlone;
  if (strcmp(argv[1], "rival") == 0) {
    if (pipe(victim_has_written) != 0 || pipe(victim_is_dead) != 0) abort();
    victim = getpid();
    role = fork() == 0 ? kRival : kVictim;
  }
  if (role == kRival) {
    close(victim_has_written[1]);
    close(victim_is_dead[1]);
    Await(victim_has_written[0]);
  }
  calls_left = strtol(argv[1], NULL, 10);
  work();
  return 0;
}
