/* The truth: what must be on file, given what the journal says happened. It asks only for what any
 * runtime could do, however the threads, signals and kills fell. It prints lines with tabs:
 *
 *   crash|hang  CAUSE
 *   writes      What they met with, if anything.
 *   count       FUNCTION  LEAST  MOST  LEAST-AT-VALUE-SITE  WHAT-MORE-MEANS  MOST-AT-VALUE-SITE
 *
 * A "memory" is the fork or exec step that began an address space. A vforked child uses its
 * parent's. */

#define _GNU_SOURCE
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "journal.h"

static const Step* memory_of(const Step* step) {
  do step = owner_of(step);
  while (step->action != kFork && step->action != kExec);
  return step;
}

static int starts_process(const Step* step) {
  return step == journal->steps || step->action == kFork || step->action == kVfork;
}

static const Step* process_of(const Step* step) {
  do step = owner_of(step);
  while (!starts_process(step));
  return step;
}

/* `step` if it is in `memory`, or else the fork there from which its memory was copied, or null. */
static const Step* seen_from(const Step* memory, const Step* step) {
  while (step != NULL && memory_of(step) != memory) {
    step = memory_of(step)->action == kFork ? memory_of(step) : NULL;
  }
  return step;
}

static int end_of(const Step* step) { return step->ended != 0 ? step->ended : INT_MAX; }

/* Whether all of `first`'s effects were in memory when `second` began. */
static int surely_before(const Step* first, const Step* second) {
  const Step* seen = second->began != 0 ? seen_from(memory_of(first), second) : NULL;
  return seen != NULL && end_of(first) < seen->began;
}

/* Whether any of them may have been there before `second` ended. */
static int maybe_before(const Step* first, const Step* second) {
  const Step* seen = second->began != 0 ? seen_from(memory_of(first), second) : NULL;
  return seen != NULL && first->began != 0 && first->began < end_of(seen);
}

static int overlap(const Step* one, const Step* other) {
  return one != other && one->began != 0 && other->began != 0 && one->began < end_of(other) &&
         other->began < end_of(one);
}

static int is(const Step* step, int action, const Step* count) {
  return step->action == action && step->began != 0 &&
         (action == kExit || action == kFork || step->module == count->module);
}

static int writes(const Step* step, const Step* count) {
  return is(step, kWrite, count) || is(step, kDump, count) || is(step, kClose, count) ||
         is(step, kExit, count);
}

static int is_finished(const Step* step) {
  return step->action == kExit ? process_of(step)->status == 0 : step->ended != 0;
}

/* After a dump a module writes nothing more, until it is reset or loaded anew. */
static int may_be_silenced(const Step* write, const Step* count) {
  EACH_STEP(dump) {
    int holds = dump != write && is(dump, kDump, count) && maybe_before(dump, write);
    EACH_STEP(step) {
      if (!holds || (!is(step, kReset, count) && !is(step, kOpen, count))) continue;
      holds = !surely_before(dump, step) || !surely_before(step, write);
    }
    if (holds) return 1;
  }
  return 0;
}

static int may_be_dropped(const Step* count, const Step* write) {
  EACH_STEP(step) {
    if (step == write || (!is(step, kReset, count) && !is(step, kClose, count))) continue;
    if (maybe_before(step, write) && !surely_before(step, count)) return 1;
  }
  return 0;
}

/* Whether some process that held the counts asked for a write, and lived to see it done. */
static int is_owed(const Step* count) {
  EACH_STEP(write) {
    if (!writes(write, count) || !is_finished(write) || !surely_before(count, write)) continue;
    if (is_traced() ? memory_of(write) == memory_of(count)
                    : !may_be_dropped(count, write) && !may_be_silenced(write, count)) {
      return 1;
    }
  }
  return 0;
}

/* Whether a reset came before anything could have saved the counts. A runtime may write at a fork,
 * or when its file changes. */
static int is_discarded(const Step* count) {
  EACH_STEP(reset) {
    int discards = is(reset, kReset, count) && reset->ended != 0 &&
                   memory_of(reset) == memory_of(count) && surely_before(count, reset);
    EACH_STEP(step) {
      if (!writes(step, count) && !is(step, kFork, count) && !is(step, kRename, count)) continue;
      if (maybe_before(count, step) && maybe_before(step, reset)) discards = 0;
    }
    if (discards) return 1;
  }
  return 0;
}

static int overlaps_own(const Step* count, int action) {
  EACH_STEP(step) {
    if (is(step, action, count) && memory_of(step) == memory_of(count) && overlap(step, count)) {
      return 1;
    }
  }
  return 0;
}

static int is_reset_later(const Step* count) {
  EACH_STEP(step) {
    if (!is(step, kReset, count) || memory_of(step) != memory_of(count)) continue;
    if (!surely_before(step, count)) return 1;
  }
  return 0;
}

/* XRay records nothing between two logs, nor from a handler that has interrupted the recorder or
 * the end of a thread. */
static int may_go_unrecorded(const Step* count) {
  const Step* handler = owner_of(count);
  const int returned = owner_of(handler)->returned;
  if (handler->action == kSignal && returned != 0 && returned < count->began) return 1;
  EACH_STEP(step) {
    if (handler->action != kSignal || step->action != kCount || !overlap(step, count)) continue;
    if (step->owner == handler->owner) return 1;
  }
  return overlaps_own(count, kWrite) || overlaps_own(count, kExit);
}

static int least_kept(const Step* count, int keeper) {
  int kept = 0;
  if (keeper == kFiles) kept = is_owed(count);
  if (keeper == kMappedFiles) kept = is_owed(count) || !is_reset_later(count);
  if (keeper == kAudit) kept = !overlaps_own(count, kReset);
  if (keeper == kXrayLogs) kept = is_owed(count) && !may_go_unrecorded(count);
  if (keeper == kXrayRings) kept = !may_go_unrecorded(count);
  return kept ? count->calls_done : 0;
}

static int writes_in_reach(const Step* count, int forked) {
  int found = 0;
  EACH_STEP(step) {
    found += writes(step, count) && maybe_before(count, step) &&
             (memory_of(step) != memory_of(count)) == forked;
  }
  return found;
}

/* The exec from which the step's memory descends by forks. */
static const Step* family_of(const Step* step) {
  do step = memory_of(step);
  while (step->action == kFork);
  return step;
}

/* A step that never ended is over once its process has been waited for. */
static int may_outlast(const Step* step, const Step* other) {
  const int awaited = process_of(step)->was_awaited;
  return (step->ended == 0 && awaited != 0 ? awaited : end_of(step)) > other->began;
}

/* A fork writes too, if the process has inherited one name and chosen another. */
static int may_store(const Step* step, const Step* count) {
  EACH_STEP(rename) {
    if (!is(step, kFork, count) || !is(rename, kRename, count)) continue;
    if (memory_of(step)->action == kFork && maybe_before(rename, step)) return 1;
  }
  return writes(step, count);
}

/* Whether the process of an unfinished write had the counts, its own or those that any relative has
 * handed on, while another relative was left to write them. */
static int may_be_repeated(const Step* count, const Step* write) {
  int had_counts = maybe_before(count, write), has_heir = 0;
  EACH_STEP(step) {
    if (step == journal->steps || family_of(step) != family_of(write)) continue;
    const int hands_on = is(step, kFork, count) || (writes(step, count) && !is_finished(step));
    had_counts |= hands_on && maybe_before(count, step) && may_outlast(write, step);
    has_heir |=
        memory_of(step) != memory_of(write) && may_store(step, count) && may_outlast(step, write);
  }
  return had_counts && has_heir;
}

/* A process that dies in a write cannot tell whoever stands in for it, a relative or a ring file,
 * how far it got. So each such write may leave one more copy. */
static int most_kept(const Step* count, int keeper) {
  if (journal->keeper == kFiles && is_discarded(count)) return 0;
  int copies = 1;
  EACH_STEP(step) {
    if (!may_store(step, count) || is_finished(step)) continue;
    if (keeper == kXrayRings) copies += maybe_before(count, step);
    if (keeper == kFiles) copies += may_be_repeated(count, step);
  }
  return copies * count->calls_begun;
}

static const char* meaning_of_more(const Step* count) {
  if (journal->keeper == kFiles && is_discarded(count)) return "counts survive a reset";
  if (writes_in_reach(count, 1) > 0) return "counts from before a fork are kept more than once";
  if (writes_in_reach(count, 0) > 1) return "a second write repeats counts";
  return "there are more counts than calls";
}

static const char* fate_of_writes(void) {
  const char* fate = "";
  EACH_STEP(step) {
    if (!writes(step, step)) continue;
    if (!is_finished(step)) return "a process ends in the middle of a write";
    EACH_STEP(other) {
      if (!writes(other, other) || !overlap(step, other)) continue;
      if (memory_of(step) == memory_of(other)) fate = "two writes of one process overlap";
      if (*fate == '\0') fate = "several processes write";
    }
  }
  return fate;
}

static int was_killed_on_purpose(const Step* process) {
  EACH_STEP(step) {
    if (step->action != kKill || step->began == 0 || process_of(step) != process) continue;
    if (step->signal == WTERMSIG(process->status)) return 1;
  }
  return 0;
}

/* Returns whether there was one. */
static int print_fault(const Step* process) {
  const Step* last = process;
  int called_exit = 0;
  EACH_STEP(step) {
    if (step->began == 0 || process_of(step) != process) continue;
    called_exit |= step->action == kExit;
    if (step->ended == 0 && step->began > last->began) last = step;
  }
  const int status = process->status;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kBrokenStatus) exit(kBrokenStatus);
  if (WIFEXITED(status)) {
    if (WEXITSTATUS(status) == kQuitStatus || (status == 0 && called_exit)) return 0;
    printf("crash\texit status %d", WEXITSTATUS(status));
  } else if (process->has_hung && WTERMSIG(status) == SIGKILL) {
    if (last == process && process->started != 0) return 0; /* It may wait for another. */
    printf("hang\tno progress");
  } else {
    if (was_killed_on_purpose(process)) return 0;
    printf("crash\t%s", strsignal(WTERMSIG(status)));
  }
  printf(" in %s%s%s\n", kActionNames[last->action],
         owner_of(last)->action == kSignal ? ", in a signal handler" : "",
         owner_of(last)->small_stack ? ", on a small stack" : "");
  return 1;
}

void print_truth(void) {
  int faults = 0, hangs = 0;
  EACH_STEP(step) {
    if (starts_process(step) && step->was_reaped) faults += print_fault(step);
    hangs += step->has_hung;
  }
  if (hangs > 0 && faults == 0) printf("hang\tno progress between two steps\n");
  printf("writes\t%s\n", fate_of_writes());
  EACH_STEP(step) {
    if (step->action != kCount) continue;
    /* Value sites are never mapped, and the audit leaves them empty. */
    printf("count\twork_%d_%d\t%d\t%d\t%d\t%s\t%d\n", step->module, step->function,
           least_kept(step, journal->keeper), most_kept(step, journal->keeper),
           journal->keeper == kAudit ? 0 : least_kept(step, kFiles), meaning_of_more(step),
           most_kept(step, journal->keeper == kMappedFiles ? kFiles : journal->keeper));
  }
}
