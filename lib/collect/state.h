// The file that says which of a run's files count. Replacing it is the one step that commits.

#ifndef PROFVET_COLLECT_STATE_H_
#define PROFVET_COLLECT_STATE_H_

#include <set>
#include <string>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet::collect {

struct State {
  std::set<std::string> parts;  // Their sum is the sum of every intact file so far.
  std::set<std::string> spent;  // Counted in the parts, and perhaps not deleted yet.
  uint64_t next_number = 1;     // Above that of every name in the two sets.
  uint64_t files = 0;           // How many intact files the parts stand for.
  double counts = 0;            // In those files.
  double largest = 0;           // The most counts in one of them.
  bool finished = false;        // The output is written; all that is left is to tidy up.

  bool operator==(const State&) const = default;
};

std::string EncodeState(const State& state);
Result<State> DecodeState(Bytes file);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_STATE_H_
