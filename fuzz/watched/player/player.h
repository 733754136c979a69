// A program that takes random steps, one thread at a time. It notes what it observes, and which
// events an audit owes it. Its choices must not depend on who watches it.

#ifndef PROFVET_FUZZ_WATCHED_PLAYER_PLAYER_H_
#define PROFVET_FUZZ_WATCHED_PLAYER_PLAYER_H_

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz/watched/stage.h"

extern struct Stage* stage;

unsigned Below(unsigned limit);
#define PICK(...) ((long[]){__VA_ARGS__}[Below(sizeof((long[]){__VA_ARGS__}) / sizeof(long))])

void Note(struct Journal* journal, const char* format, ...) __attribute__((format(printf, 2, 3)));
#define OBSERVE(...) Note(&stage->observed, __VA_ARGS__)
#define EXPECT(...) Note(&stage->expected, __VA_ARGS__)

// The limit only keeps a player from living on after a failed run.
#define AWAIT(condition)                     \
  for (int naps = 0; !(condition); ++naps) { \
    if (naps == 1000000) _exit(99);          \
    usleep(20);                              \
  }

// From player.c. `*alive` becomes 0 when the thread has ended.
void StartThread(int (*body)(void*), void* argument, volatile int* alive);
void Join(volatile int* alive);

// From calls.c.
enum { kCounters = 4 };
extern uint64_t counters[kCounters];
void ExpectLook(int pid, const char* kind);
bool IsInsideReset(uintptr_t instruction);
void CallSetDumped(const struct Actor* actor, bool is_seen);
void BeginWrite(const struct Actor* actor);
void CallRuntime(struct Actor* actor);
void CallFromThreads(struct Actor* actor);

// From signals.c.
extern volatile int handled[NSIG];
void HandleSignals(void);
uint64_t ChangeMask(int how, uint64_t signals);
void RaiseOwnSignal(struct Actor* actor);
void StopAndContinue(struct Actor* actor);
void SignalTheWatcher(struct Actor* actor);
void Linger(void);

#endif  // PROFVET_FUZZ_WATCHED_PLAYER_PLAYER_H_
