/* One thread loads and unloads a library while another forks. Prints how often it was loaded. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic int stop, loads;

static void* reload(void* unused) {
  for (; !stop; loads++) {
    void* library = dlopen("./lib.so", RTLD_NOW);
    ((void (*)(void))dlsym(library, "work"))();
    dlclose(library);
  }
  return unused;
}

/* The runtime's relay is the only code that comes from no file. */
static int count_relays(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[4096];
  int relays = 0;
  while (fgets(line, sizeof line, maps)) relays += strstr(line, "r-xp") && !strpbrk(line, "/[");
  return relays;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, reload, NULL);
  for (int forks = 0; forks < 100 || loads < 100; forks++) {
    int status = 1;
    if (fork() == 0) _exit(0);
    if (wait(&status) < 0 || status != 0) return 1;
  }
  stop = 1;
  pthread_join(thread, NULL);
  printf("%d\n", loads);
  return count_relays() != 1;
}
