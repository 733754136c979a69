// Which function each counter of a module belongs to, as its file says.

#ifndef PROFVET_AUDIT_LEDGER_COUNTER_MAP_H_
#define PROFVET_AUDIT_LEDGER_COUNTER_MAP_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "audit/ledger/counts.h"
#include "base/diagnosis.h"
#include "instr/io/profile.h"
#include "instr/io/raw_segment.h"
#include "program/module.h"

namespace profvet::audit {

struct Function {
  uint64_t name_ref = 0;
  uint64_t hash = 0;
  uint64_t first = 0;  // The index of its first counter, past any timestamp.
  uint64_t counters = 0;
  uint64_t bitmap_offset = 0;
  uint64_t bitmap_bytes = 0;
  instr::SiteCounts sites{};

  bool operator==(const Function&) const = default;
};

class CounterMap : public program::Module {
 public:
  // `correlated` are the records of a module that has none of its own.
  explicit CounterMap(program::Module module,
                      const std::vector<program::FunctionRecord>& correlated = {});

  uint32_t counter_size() const { return format::CounterSize(flags()); }
  uint64_t num_counters() const { return counters.size / counter_size(); }
  // The counts in the bytes of the counter section, from memory or from a file.
  Counts CountsOf(Bytes section) const;
  Counts WithoutTimestamps(Counts counts) const;

  // Null if no record claims the counter.
  const Function* FunctionAt(uint64_t index) const;
  // Whether the first counter of `function` counts its calls.
  bool CountsCalls(const Function& function) const;
  // Empty if the module lacks it.
  instr::Name NameOf(const Function& function) const;
  std::vector<const Function*> Find(const std::vector<FunctionQuery>& queries) const;

  // In order of their counters. Empty if the records are gone.
  std::vector<Function> functions;
  bool has_value_sites = false;

 private:
  mutable std::vector<Extent> unread_name_chunks_;  // The next one is last.
  mutable absl::flat_hash_map<uint64_t, instr::Name> names_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_COUNTER_MAP_H_
