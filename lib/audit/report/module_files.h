// What the report needs of a module beyond its counter map, and its counts as profile records.

#ifndef PROFVET_AUDIT_REPORT_MODULE_FILES_H_
#define PROFVET_AUDIT_REPORT_MODULE_FILES_H_

#include <memory>

#include "audit/ledger/counter_map.h"
#include "coverage/mapping.h"

namespace profvet::audit {

// Both fail only for a shortage. The first gives null, and the second no functions, if the file is
// gone, rebuilt or unreadable.
Result<std::unique_ptr<program::ObjectFile>> ReopenModule(const CounterMap& map);
Result<coverage::CoverageMap> MappingOf(const CounterMap& map);

// Has neither a bitmap nor value sites.
instr::Record RecordOf(const CounterMap& map, const Function& function, const Counts& counts);
// The records of the functions in which `within` has a count.
instr::Profile ProfileOf(const CounterMap& map, const Counts& counts, const Counts& within);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_MODULE_FILES_H_
