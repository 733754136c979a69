// A simulated process tree to hold the audit against. Each increment of a counter is a token with
// an identity, so the truth is found by counting the copies of each token on file. The audit gets
// only the sums that a tracer would see.

#ifndef PROFVET_FUZZ_AUDIT_SIMULATION_H_
#define PROFVET_FUZZ_AUDIT_SIMULATION_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "audit/ledger/event.h"
#include "base/json.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz {

struct SimulatedRun {
  bool one_byte_counters = false;
  std::vector<audit::Event> events;
  audit::Counts earned;
  audit::Counts on_file;
  audit::Counts lost;
  audit::Counts doubled;
  // What files held when they were emptied or removed, and who emptied them. If such a token
  // is written again, the ledger may call it both lost and doubled.
  audit::Counts destroyed;
  std::set<audit::Pid> emptiers;
  // The other lost tokens by site, and who earned them. A site's key has "?" for the module's name.
  std::map<std::string, audit::Counts> sites;
  std::set<audit::Pid> losers;
  std::set<std::pair<std::string, audit::Pid>> other_faults;  // By rule.
  std::map<audit::Pid, Json> accounts;  // Part of what the JSON report has for each process.
  std::vector<audit::Event> log;        // The events, with the chosen counters after each write.
  std::map<std::string, std::set<uint32_t>> lines_of_tests;
};

// Half the runs have the stock runtime under the tracer, and half profvet's runtime with its log.
// `program` is the path that they give the file of simulated_program.h.
// The steps of the accounts list the counters of the `chosen` function.
SimulatedRun SimulateRun(Random& random, const std::string& program = "/program",
                         std::optional<uint64_t> chosen = std::nullopt);

// Empty if the ledger's totals and findings tell the truth about the run; otherwise what is wrong.
std::string LedgerMistake(const SimulatedRun& run);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_AUDIT_SIMULATION_H_
