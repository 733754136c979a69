// The counter map of a module, also if it was built for correlation.

#ifndef PROFVET_AUDIT_TRACE_CORRELATED_MAP_H_
#define PROFVET_AUDIT_TRACE_CORRELATED_MAP_H_

#include <memory>

#include "audit/ledger/counter_map.h"

namespace profvet::audit {

// Records that no process loads are taken from `file` now, since it may be rebuilt or deleted
// before the run ends. If they are gone or make no sense, the map has no functions. Fails only in a
// shortage.
Result<std::shared_ptr<CounterMap>> CounterMapOf(const program::ObjectFile& file,
                                                 program::Module module);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_CORRELATED_MAP_H_
