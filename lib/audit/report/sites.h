// Sites: the places in the source at which counts were lost or doubled.

#ifndef PROFVET_AUDIT_REPORT_SITES_H_
#define PROFVET_AUDIT_REPORT_SITES_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "audit/ledger/ledger.h"
#include "coverage/covered_lines.h"
#include "program/source_line.h"

namespace profvet::audit {

// A call in an instrumented function.
struct Place {
  std::string function;       // Demangled.
  std::string function_file;  // Where it is defined. Empty if that is not known.
  Call call;
  program::SourceLine source;  // Of the call. Set by GroupByLine.
};

// All that one rule has to say of one place.
struct Site {
  // "lost-to-exit at a.c:12 in spawn"
  std::string Describe() const;
  void Absorb(Site other);

  // The worst finding, and of those the one with the most counts.
  Finding example;
  uint64_t example_counts = 0;
  std::string command;  // That of its process.

  std::string key;  // What a baseline calls it. It has no line number, so it outlasts most edits.
  std::optional<Place> place;
  std::string module;  // The name of a module's file, which stands in for a missing place.
  uint64_t signal = 0;
  bool accepted = false;
  absl::flat_hash_set<int64_t> processes;
  uint64_t total = 0;
  std::map<const CounterMap*, Counts> lost;
  coverage::LineSet lines;  // The lost lines that its counts alone would bring back.
};

class PlaceFinder {
 public:
  // The innermost call that an instrumented function made. Fails only for a shortage.
  Result<std::optional<Place>> Find(const std::vector<Call>& calls);

 private:
  struct Code {
    uint64_t address = 0;
    uint64_t size = 0;
    std::string symbol;
    std::string file;
  };

  static Result<std::vector<Code>> InstrumentedCode(const CounterMap& module);

  std::map<const CounterMap*, std::vector<Code>> code_;  // By address.
};

// Finds the line of each site's call, and joins the sites that share one. Call it once the command
// has ended: reading DWARF would hold that up, and libdw can crash when memory is short.
Status GroupByLine(std::vector<Site>& sites);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_SITES_H_
