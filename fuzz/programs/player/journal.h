/* The journal: one file that tells the player what to do, and in which it notes what it did. Every
 * process of a run maps it, so the notes survive any kill.
 *
 * Each step runs at most once. Times are ticks of one shared clock, and 0 means "never". */

#ifndef PROFVET_FUZZ_PROGRAMS_PLAYER_JOURNAL_H_
#define PROFVET_FUZZ_PROGRAMS_PLAYER_JOURNAL_H_

#include <stdio.h>
#include <unistd.h>

enum {
  kModules = 3,    /* The executable, and two libraries. */
  kFunctions = 16, /* In each module. No two steps call the same one. */
  kMostSteps = 200,
  kQuitStatus = 7,    /* Tells _exit from an exit that ran to its end. */
  kBrokenStatus = 97, /* The stage or the player itself could not go on. */
};

enum Action {
  kCount, /* Calls `function` of `module`, `calls` times. */
  kWrite, /* These four call the runtime of `module`. */
  kDump,
  kReset,
  kRename,
  kOpen, /* dlopen and dlclose of `module`. */
  kClose,
  kFork, /* These five have a body. A process calls exit at the end of its body. */
  kVfork,
  kExec,
  kThread,
  kSignal, /* The body is a handler, which interrupts this thread after `delay` microseconds. */
  kWait,   /* For the children and threads that earlier steps of this body started. */
  kPause,  /* For `delay` microseconds. */
  kKill,   /* This process gets `signal` after `delay` microseconds. */
  kQuit,   /* _exit */
  kExit,
  kActions,
};

static const char* const kActionNames[kActions] = {
    "count", "write",  "dump",   "reset", "rename", "open", "close", "fork", "vfork",
    "exec",  "thread", "signal", "wait",  "pause",  "kill", "quit",  "exit"};

typedef struct {
  /* What to do. */
  int action, module, function, calls, delay, signal, small_stack;
  int owner; /* The index of the step in whose body it is. */
  char name[64];

  /* What happened. A step that could not run, such as a call into a closed library, never began. */
  int began, ended;
  int calls_begun, calls_done;
  /* Of the process or thread in which the body runs. */
  int started, returned, was_awaited;
  int pid, was_reaped, has_hung, status;
} Step;

/* What holds the counts after the run, and therefore which of them must be there. */
enum Keeper { kFiles, kMappedFiles, kAudit, kXrayLogs, kXrayRings, kKeepers };

struct Journal {
  int clock, size, keeper;
  char home[4096];        /* The folder of the player and its libraries. */
  Step steps[kMostSteps]; /* The first is the exec of the first process. */
};

/* What each instrumented module gives the player. */
struct Subject {
  void (*work[kFunctions])(void);
  int (*write)(void);
  int (*dump)(void);
  void (*reset)(void);
  void (*rename)(const char*);
};

extern struct Journal* journal;

#define EACH_STEP(step) \
  for (Step* step = journal->steps; step < journal->steps + journal->size; ++step)

static inline Step* owner_of(const Step* step) { return &journal->steps[step->owner]; }
static inline int is_traced(void) { return journal->keeper >= kXrayLogs; }

static inline void need(int condition, const char* what) {
  if (condition) return;
  perror(what);
  _exit(kBrokenStatus);
}

/* In truth.c. */
void print_truth(void);

#endif /* PROFVET_FUZZ_PROGRAMS_PLAYER_JOURNAL_H_ */
