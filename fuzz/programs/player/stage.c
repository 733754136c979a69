/* The stage: reads program.txt into the journal, starts the player, waits for every process that
 * descends from it, and prints the truth. It works in the current folder.
 *
 *   stage HOME SECONDS     HOME holds the player. After SECONDS, what still runs has hung. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "journal.h"

struct Journal* journal;
static int wants_namespaces;
static volatile sig_atomic_t is_late;

static int find_word(const char* word, const char* const* words, int count) {
  for (int i = 0; i < count; ++i) {
    if (word != NULL && strcmp(word, words[i]) == 0) return i;
  }
  fprintf(stderr, "program.txt: unknown word: %s\n", word != NULL ? word : "");
  _exit(kBrokenStatus);
}

static const char kBlanks[] = " \t\r\n";

static void read_fields(Step* step) {
  static const char* const kKeys[] = {"module", "function",    "calls", "delay",
                                      "signal", "small_stack", "name"};
  int* const numbers[] = {&step->module, &step->function, &step->calls,
                          &step->delay,  &step->signal,   &step->small_stack};
  for (char* key; (key = strtok(NULL, kBlanks)) != NULL;) {
    char* value = strchrnul(key, '=');
    if (*value != '\0') *value++ = '\0';
    const int field = find_word(key, kKeys, 7);
    if (field < 6) *numbers[field] = atoi(value);
    if (field == 6) snprintf(step->name, sizeof step->name, "%s", value);
  }
  errno = ERANGE;
  need((unsigned)step->module < kModules && (unsigned)step->function < kFunctions, "program.txt");
}

static Step* add_step(int action, int owner) {
  errno = E2BIG;
  need(journal->size < kMostSteps, "program.txt");
  Step* step = &journal->steps[journal->size++];
  *step = (Step){.action = action, .owner = owner};
  return step;
}

/* A step is in the body of the nearest one above it that is indented less. */
static void read_program(void) {
  static const char* const kKeeperNames[kKeepers] = {"files", "mapped-files", "audit", "xray-logs",
                                                     "xray-rings"};
  FILE* file = fopen("program.txt", "r");
  need(file != NULL, "program.txt");
  int indents[kMostSteps] = {-1};
  add_step(kExec, 0);
  for (char line[512]; fgets(line, sizeof line, file) != NULL;) {
    const char* word = strtok(line, kBlanks);
    if (word == NULL || *word == '#') continue;
    if (strcmp(word, "set") == 0) {
      const char* setting = strtok(NULL, "\r\n");
      if (setting != NULL) putenv(strdup(setting));
    } else if (strcmp(word, "keeper") == 0) {
      journal->keeper = find_word(strtok(NULL, kBlanks), kKeeperNames, kKeepers);
    } else if (strcmp(word, "namespaces") == 0) {
      wants_namespaces = 1;
    } else {
      int owner = journal->size - 1;
      while (indents[owner] >= word - line) owner = journal->steps[owner].owner;
      read_fields(add_step(find_word(word, kActionNames, kActions), owner));
      indents[journal->size - 1] = (int)(word - line);
    }
  }
  fclose(file);
  EACH_STEP(step) {
    if (step->action == kFork || step->action == kExec) add_step(kExit, step - journal->steps);
  }
}

static void write_setting(const char* path, const char* text) {
  const int fd = open(path, O_WRONLY);
  need(write(fd, text, strlen(text)) > 0, path);
  close(fd);
}

static void map_id(const char* path, unsigned outside) {
  char line[32];
  snprintf(line, sizeof line, "0 %u 1", outside);
  write_setting(path, line);
}

static void bind_folder(const char* from, const char* to) {
  need(mkdir(to, 0700) == 0 && mount(from, to, NULL, MS_BIND, NULL) == 0, to);
}

/* Returns as the first process of a PID namespace. There the player and its profiles have paths
 * that lead nowhere outside, and the player's outside path leads nowhere. */
static void enter_namespaces(void) {
  const unsigned user = geteuid(), group = getegid();
  need(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID) == 0, "unshare");
  write_setting("/proc/self/setgroups", "deny");
  map_id("/proc/self/uid_map", user);
  map_id("/proc/self/gid_map", group);
  need(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "mount");
  bind_folder(".", "inside");
  need(chdir("inside") == 0, "chdir");
  bind_folder(journal->home, "home");
  need(mount("none", journal->home, "tmpfs", 0, NULL) == 0, "mount");
  strcpy(journal->home, "./home");
  const pid_t first = fork();
  if (first == 0) return;
  int status = 0;
  need(first > 0 && waitpid(first, &status, 0) == first, "fork");
  _exit(status == 0 ? 0 : kBrokenStatus);
}

/* Whoever started the fuzzer may have blocked or ignored signals that the player relies on. */
static void restore_signals(void) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  signal(SIGTERM, SIG_DFL);
  signal(SIGCHLD, SIG_DFL);
}

static void note_lateness(int signal) { is_late = signal; }

/* No other process reaps these, so their IDs cannot have passed to strangers. */
static void end_hung_processes(void) {
  EACH_STEP(step) {
    if (step->pid <= 0 || step->was_reaped) continue;
    step->has_hung = 1;
    kill(step->pid, SIGKILL);
  }
}

static void reap_all(void) {
  int status = 0;
  for (pid_t pid; (pid = wait(&status)) > 0 || errno == EINTR;) {
    EACH_STEP(step) {
      if (step->pid != pid || step->was_reaped) continue;
      step->was_reaped = 1;
      step->status = status;
    }
    if (is_late) end_hung_processes();
  }
}

int main(int argc, char** argv) {
  const int fd = open("journal", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  need(argc == 3 && ftruncate(fd, sizeof *journal) == 0, "journal");
  journal = mmap(NULL, sizeof *journal, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  need(journal != MAP_FAILED, "journal");
  snprintf(journal->home, sizeof journal->home, "%s", argv[1]);
  unsetenv("__LLVM_PROFILE_RT_INIT_ONCE");
  unsetenv("PROFVET_LOG");
  read_program();
  restore_signals();
  if (wants_namespaces) enter_namespaces();
  need(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "prctl");

  char player[sizeof journal->home + 32];
  snprintf(player, sizeof player, "%s/player", journal->home);
  journal->steps[0].began = ++journal->clock;
  const pid_t first = vfork();
  if (first == 0) {
    execl(player, player, "0", (char*)NULL);
    need(0, player);
  }
  need(first > 0, "vfork");
  journal->steps[0].pid = first;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = note_lateness}, NULL);
  const struct itimerval deadline = {.it_value = {atoi(argv[2]), 0}, .it_interval = {1, 0}};
  setitimer(ITIMER_REAL, &deadline, NULL);
  reap_all();
  signal(SIGALRM, SIG_IGN);
  print_truth();
  return 0;
}
