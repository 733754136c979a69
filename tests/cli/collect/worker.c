// An instrumented process for `profvet collect` to run: worker CALLS [HOW_TO_END]

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void __llvm_profile_reset_counters(void);

static volatile int total;
__attribute__((noinline)) void Work(void) { ++total; }
__attribute__((noinline)) void Other(void) { --total; }
static void (*volatile const kSteps[])(void) = {Work, Other};

static void AwaitEndOfInput(void) {
  while (getchar() != EOF) continue;
}

int main(int argc, char** argv) {
  const int calls = atoi(argv[1]);
  const char* end = argc > 2 ? argv[2] : "";
  for (int i = 0; i < 2 * calls; ++i) kSteps[i % 2]();
  if (strcmp(end, "vanish") == 0) _exit(0);
  if (strcmp(end, "wait") == 0) AwaitEndOfInput();
  if (strcmp(end, "daemon") == 0) {
    // In continuous mode, the child counts in the file of a parent that has gone.
    if (fork() != 0) _exit(0);
    AwaitEndOfInput();
    for (int i = 0; i < 100; ++i) Work();
    _exit(0);
  }
  if (strcmp(end, "serve") == 0) {
    // Like a server's worker, the child becomes another user, and appends to its parent's file.
    if (fork() == 0) {
      __llvm_profile_reset_counters();
      if (setgid(65534) != 0 || setuid(65534) != 0) _exit(1);
      for (int i = 0; i < 100; ++i) Work();
      return 0;
    }
    wait(NULL);
  }
  int lifeline[2];
  if (strcmp(end, "fork") == 0 && pipe(lifeline) == 0 && fork() == 0) {
    // The stock runtime interleaves two writers of one file, so wait until the parent has gone.
    char byte = 0;
    close(lifeline[1]);
    if (read(lifeline[0], &byte, 1) != 0) return 1;
    // The child goes on once its input is closed, and appends to the file named for its parent.
    __llvm_profile_reset_counters();
    AwaitEndOfInput();
    for (int i = 0; i < 100; ++i) Work();
  }
  return 0;
}
