// A run that is written down together with all that the audit must find in it. Where the simulation
// mixes common steps freely and knows the totals, a script strings short episodes together and
// knows each finding in full.

#ifndef PROFVET_FUZZ_AUDIT_MODELS_SCRIPT_H_
#define PROFVET_FUZZ_AUDIT_MODELS_SCRIPT_H_

#include <map>
#include <set>

#include "audit/ledger/event.h"
#include "base/finding.h"
#include "format/raw.h"
#include "fuzz/audit/simulated_program.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz {

struct ScriptedFinding {
  Finding finding;
  bool is_late = false;  // Its process had ended before.
  // The rest is for lost or doubled counts.
  audit::Counts counts;
  bool doubled = false;
  std::string command;
  uint64_t call = 0;  // The innermost one in an instrumented function, or 0.
  std::string signal;
};

struct Script {
  bool HasMapping() const {
    return !is_gone && program.has_mapping && (program.flags & format::kIrLevel) == 0;
  }

  SimulatedProgram program;
  std::string path;
  bool is_gone = false;            // The file at the path is another build.
  std::optional<uint64_t> chosen;  // The function that --function names.
  std::vector<audit::Event> events;

  std::vector<ScriptedFinding> findings;  // In order.
  audit::Counts earned;
  bool lost_more = false;  // A file was destroyed of which only the largest count was kept.
  std::map<audit::Pid, std::string> endings;  // Of each instrumented process; empty if unseen.
  std::set<std::string> other_modules;        // They have no file, and lose nothing.
  std::map<std::string, uint64_t> collected;
};

// The caller puts the program at `path`.
Script WriteScript(Random& random, const std::string& path);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_AUDIT_MODELS_SCRIPT_H_
