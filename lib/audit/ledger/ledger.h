// The ledger: a pure function from events to findings.
//
// Its invariant is that every count earned anywhere in the process tree reaches a file exactly
// once. Totals cannot show that, since a loss and a doubling may cancel, so counts keep their
// identity. What a process earns between two looks at its memory is a *batch*. A fork makes the
// child a second holder of the parent's batches. A batch is doubled if it is written while it is
// already on file, and lost if its last holder drops it before it is on file.
//
//   parent   earns A   fork           earns C   writes A C    <- A is doubled
//   child              holds A   earns B   writes A B
//
// A batch that nobody holds is forgotten, so memory follows the live processes only.
//
// ledger.cc follows the processes. It passes what concerns their memory to HeldCounts, files to
// FileBooks, and totals to a ModuleBook for each module.

#ifndef PROFVET_AUDIT_LEDGER_LEDGER_H_
#define PROFVET_AUDIT_LEDGER_LEDGER_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/ledger/counter_map.h"
#include "audit/ledger/event.h"
#include "base/finding.h"

namespace profvet::audit {

// One module over all processes.
struct ModuleTotals {
  std::string path;
  std::string build_id;
  uint64_t flags = 0;
  std::shared_ptr<const CounterMap> counter_map;  // Null if the file is gone.
  Counts earned;
  Counts bitmap;
  Counts lost;
  Counts doubled;
  bool lost_more = false;  // Than `lost` says, since only the largest counts of old files are kept.

  bool IsCoverageOnly() const { return (flags & format::kOneByteCounters) != 0; }
};

// A frame of a stack, with its module resolved. That lives as long as the module's totals.
struct Call {
  const CounterMap* module = nullptr;
  uint64_t address = 0;

  auto operator<=>(const Call&) const = default;
};

// A process between two execs. Where it has no command or label, it has its nearest ancestor's.
struct Actor {
  std::string command;
  std::string label;
  std::vector<Call> forked_at;
};

// Counts, and who earned them.
struct Earnings {
  Counts counts;
  Pid earner = 0;
  bool with_others = false;
  bool from_start = false;  // They begin with the module's first instruction.
  bool abridged = false;    // Only the largest are kept.
  std::shared_ptr<const Actor> actor;
};

// What stands behind a finding about lost or doubled counts.
struct Charge {
  const ModuleTotals& module;
  const Counts& counts;
  bool doubled = false;
  std::string command;      // Of the process that lost or doubled them.
  std::vector<Call> calls;  // That led to the _exit, exec, crash or fork.
  uint64_t signal = 0;
};

// A write, dump or reset; if functions are selected, also an `inherit` or `end`. The numbers are
// sums over all counters.
struct Step {
  EventKind kind = EventKind::kWrite;
  std::string file;
  WriteOutcome outcome = WriteOutcome::kWritten;
  bool mapped = false;
  uint64_t memory = 0;
  std::optional<uint64_t> before;
  std::optional<uint64_t> after;
  std::vector<events::Counter> counters;  // Of the selected functions.
};

// One module in one process.
struct ModuleAccount {
  std::string path;
  uint64_t inherited = 0;
  uint64_t earned = 0;
  std::vector<Step> steps;
  uint64_t steps_left_out = 0;
};

inline constexpr size_t kMostStepsKept = 1000;

struct ProcessAccount {
  uint64_t sequence = 0;  // The order in which processes began.
  Pid pid = 0;
  Pid parent = 0;
  Pid instrumented_ancestor = 0;
  std::string command;            // The last one. Empty for a fork that ran none.
  std::string inherited_command;  // That of its nearest ancestor that ran one.
  uint64_t death_signal = 0;
  std::string ending;  // "exit 0", "_exit 0", "SIGKILL"; empty if it was not seen.
  std::vector<ModuleAccount> modules;
};

struct LedgerOptions {
  // The counter map of the module that a `load` or `inherit` names, or null.
  std::function<std::shared_ptr<const CounterMap>(const events::Load&)> find_counter_map;
  std::function<void(Finding)> report;
  std::function<void(ProcessAccount)> process_ended;
  // Steps list the counters of these functions, and a finding speaks of them if it can.
  std::vector<FunctionQuery> functions;
  EventSink counter_listed;
  // If it is set, it gets the findings about lost or doubled counts in place of `report`.
  std::function<void(Finding, const Charge&)> charge;
  std::function<void(const ModuleTotals&, const Earnings&)> earned;  // Optional.
  // Optional. The file gained that many counts; at most that many, if the write left it damaged.
  std::function<void(const std::string& path, uint64_t counts)> file_gained;
};

class Ledger {
 public:
  explicit Ledger(LedgerOptions options);
  ~Ledger();

  // Takes any events in any order; those that make no sense are ignored.
  void Add(const Event& event);
  // Closes what is still open, and gives the totals.
  std::vector<ModuleTotals> Finish();

  // How many processes, batches and files are being followed.
  size_t Footprint() const;

 private:
  class Processes;

  std::unique_ptr<Processes> processes_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_LEDGER_H_
