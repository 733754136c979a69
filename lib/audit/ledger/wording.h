// Phrases that findings and reports share.

#ifndef PROFVET_AUDIT_LEDGER_WORDING_H_
#define PROFVET_AUDIT_LEDGER_WORDING_H_

#include <string>
#include <vector>

#include "audit/ledger/counter_map.h"
#include "audit/ledger/counts.h"

namespace profvet::audit {

std::string SignalName(uint64_t number);  // "SIGTERM"
std::string ErrorName(uint64_t number);   // "File too large"
std::string BaseName(const std::string& path);

// Demangled, and shortened if it is long.
std::string ShortName(absl::string_view function);

// "counter 2 of work", or "counter 17" if `counter_map` is null.
std::string CounterName(const CounterMap* counter_map, uint64_t index);

// Whether `counts` show that a function was entered, rather than just a branch taken in one that
// was already running. True if there is no telling.
bool IncludesCall(const CounterMap* counter_map, const Counts& counts);

// Whether `counts` are no more than one pass through part of main.
bool IsOnePassOfMain(const CounterMap* counter_map, const Counts& counts);

struct CountsPhrase {
  std::string text;      // "10 calls of work (and counts in 2 other functions)"
  std::string function;  // The one that `text` names, as the profile spells it.
};

// Speaks of the most called function, or of one in `preferred` if that has counts.
CountsPhrase PhraseCounts(const CounterMap* counter_map, const Counts& counts,
                          const std::vector<const Function*>& preferred);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_WORDING_H_
