// Each argument is a test that runs in a child. Tests find lines by the words in the comments.

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

__attribute__((noinline)) void Shared(void) {
  ++sink;  // everywhere
}

__attribute__((noinline)) static void Quit(void) {
  Shared();
  ++sink;  // only-quit
  ++sink;
  ++sink;
  ++sink;
  _exit(0);  // site-exit
}

__attribute__((noinline)) void Replace(void) {
  execlp("true", "true", (char*)NULL);  // site-exec
  ++sink;
}

__attribute__((noinline)) void Crash(void) {
  ++sink;
  abort();  // site-abort
}

__attribute__((noinline)) void Die(void) { raise(SIGKILL); }

void Unused(void) {
  ++sink;  // never
}

__attribute__((noinline)) void Spawn(const char* test) {
  if (fork() == 0) {  // site-fork
    if (strcmp(test, "quit") == 0) Quit();
    if (strcmp(test, "exec") == 0) Replace();
    if (strcmp(test, "crash") == 0) Crash();
    if (strcmp(test, "kill") == 0) Die();
    exit(0);
  }
  wait(NULL);
}

int main(int argc, char** argv) {
  Shared();
  if (argc > 1 && strcmp(argv[1], "now") == 0) Crash();
  for (int i = 1; i < argc; ++i) Spawn(argv[i]);
  return 0;
}
