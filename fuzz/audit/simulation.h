// A simulated process tree to hold the ledger against. Each increment of a counter is a token with
// an identity, so the truth is found by counting the copies of each token on file. The ledger gets
// only the sums that a tracer would see.

#ifndef PROFVET_FUZZ_AUDIT_SIMULATION_H_
#define PROFVET_FUZZ_AUDIT_SIMULATION_H_

#include <set>
#include <string>
#include <vector>

#include "audit/ledger/event.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz {

struct SimulatedRun {
  std::vector<audit::Event> events;
  audit::Counts earned;
  audit::Counts on_file;
  audit::Counts lost;
  audit::Counts doubled;
  std::set<audit::Pid> losers;  // They earned a lost token that was in no emptied file.
  // What files held when they were emptied, and who emptied them. If such a token is written again,
  // the ledger may call it both lost and doubled.
  audit::Counts emptied;
  std::set<audit::Pid> emptiers;
};

// Half the runs have the stock runtime under the tracer, and half profvet's runtime with its log.
SimulatedRun SimulateRun(Random& random);

// Empty if the ledger's totals and findings tell the truth about the run; otherwise what is wrong.
std::string LedgerMistake(const SimulatedRun& run);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_AUDIT_SIMULATION_H_
