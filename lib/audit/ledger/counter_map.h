// Which function each counter of a module belongs to, as the binary itself says.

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
};

class CounterMap {
 public:
  // The caller sets `path`.
  static std::shared_ptr<CounterMap> Of(const program::Module& module);

  uint32_t counter_size() const { return (flags & format::kOneByteCounters) != 0 ? 1 : 8; }
  // The counts in the bytes of the counter section, from memory or from a file.
  Counts CountsOf(Bytes section) const;
  Counts WithoutTimestamps(Counts counts) const;

  // Null if no record claims the counter.
  const Function* FunctionAt(uint64_t index) const;
  // Whether the first counter of `function` counts its calls.
  bool CountsCalls(const Function& function) const;
  // Empty if the binary lacks it.
  instr::Name NameOf(const Function& function) const;
  std::vector<const Function*> Find(const std::vector<FunctionQuery>& queries) const;

  std::string path;
  std::string build_id;  // In hex.
  uint32_t raw_version = 0;
  uint64_t flags = 0;
  uint64_t counters = 0;
  // In order of their counters. Empty if the records were left out for correlation.
  std::vector<Function> functions;
  bool has_value_sites = false;

 private:
  std::string encoded_names_;
  mutable std::vector<Extent> unread_name_chunks_;  // The next one is last.
  mutable absl::flat_hash_map<uint64_t, instr::Name> names_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_COUNTER_MAP_H_
