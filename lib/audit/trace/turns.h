// Keeps apart the few operations whose overlap would leave the counts in doubt.
//
// The runtime has no lock. A look or a fork in the middle of a reset or a merge cannot tell old
// counts from new ones, and nobody knows what a merge adds if its file is being rewritten. So a
// thread in such an operation has a *turn* on the memory or the file, and other threads that stop
// for the same are left stopped until it is over. No thread is ever interrupted for this, since
// that would make some system calls fail.

#ifndef PROFVET_AUDIT_TRACE_TURNS_H_
#define PROFVET_AUDIT_TRACE_TURNS_H_

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/trace/address_space.h"

namespace profvet::audit {

struct Claim {
  const AddressSpace* memory = nullptr;
  std::string file;
};

class Turns {
 public:
  struct Waiter {
    Tid tid;
    int status;  // From waitpid.
    Claim claim;
  };

  // Takes the place of the thread's earlier claim. An empty one ends its turn.
  void Hold(Tid tid, Claim claim);
  bool any_held() const { return !held_.empty(); }

  // True if another thread has a turn on part of the claim. Then the waiter is kept.
  bool Keeps(Waiter waiter);
  // Forgets the stop at which the thread waits, if there is one.
  void Dismiss(Tid tid);
  // The longest waiter that may go on.
  const Waiter* Next() const;
  const std::vector<Waiter>& waiters() const { return waiters_; }

  // Ends the turns that have kept others waiting for seconds, and gives their threads. One may be
  // stopped by job control, or need something of a waiter.
  std::vector<Tid> EndOverdue();

 private:
  struct Turn {
    Claim claim;
    std::chrono::steady_clock::time_point since;
  };

  std::optional<Tid> Blocker(const Waiter& waiter) const;

  std::map<Tid, Turn> held_;
  std::vector<Waiter> waiters_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_TURNS_H_
