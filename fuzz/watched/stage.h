// The memory that all processes of one run share: the player's, the *watcher* that runs it, and the
// *outsider* that started the watcher. Both C and C++ include this.

#ifndef PROFVET_FUZZ_WATCHED_STAGE_H_
#define PROFVET_FUZZ_WATCHED_STAGE_H_

#include <stdbool.h>
#include <stdint.h>

// The descriptors that the player inherits.
enum { kStageDescriptor = 60, kRequestDescriptor, kPlayerDescriptor, kLifelineDescriptor };

// The numbers on either side of those by which the audit knows the stops of its own filter.
enum { kBelowAuditStops = 0x9e4f, kAboveAuditStops = 0x9e5c };

enum Watcher { kUnwatched, kAudit, kCollect };

// A signal for the outsider to send. It continues a watcher that this stops.
struct Request {
  int signal;
  bool to_watcher;  // Otherwise to the command.
};

// What the command finds when it starts. Bit N - 1 of a set stands for signal N.
struct Inherited {
  uint64_t blocked, ignored;
  uint64_t closed;  // Bit N stands for standard descriptor N.
  uint64_t most_descriptors;
  bool no_new_privileges;
  char leak_options[64];
};

// What a process knows of itself.
struct Actor {
  int level;   // How many processes wait for it to end.
  int owner;   // The process whose memory it runs in.
  int parked;  // Its other threads.
  int death_signal;
  bool is_joined;  // Another thread goes on when this one returns.
  bool may_stop;   // Its parent would continue it.
  bool is_orphan;
  bool has_filter;
};

struct Journal {
  unsigned size;
  char text[1 << 17];
};

struct Stage {
  // The setting.
  uint64_t random;
  int steps_left;
  enum Watcher watcher;
  int watcher_pid;
  bool is_labelled, reads_any_process;
  bool lingers;  // The command only leaves a daemon, which stays until the audit is waiting.

  // What the audit's sink is to do at the next event of a module, while thread `tid` is stopped.
  volatile struct {
    int tid, signal;
    uint64_t address, value;
  } cue;

  volatile bool audit_is_waiting, outsider_has_sent;

  // The player's own.
  int command_pid;
  bool watcher_was_signalled;
  volatile int handshake;
  struct Actor before_exec;
  char stack[1024];

  // The results.
  struct Inherited inherited;
  struct Journal observed;  // It must not depend on the watcher.
  struct Journal expected;  // The events that an audit must give.
};

#endif  // PROFVET_FUZZ_WATCHED_STAGE_H_
