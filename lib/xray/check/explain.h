// A log record by record, for `explain` and `xray dump`.

#ifndef PROFVET_XRAY_CHECK_EXPLAIN_H_
#define PROFVET_XRAY_CHECK_EXPLAIN_H_

#include "base/diagnosis.h"
#include "xray/io/function_names.h"
#include "xray/io/log.h"

namespace profvet::xray {

struct MapOptions {
  // 0: the header and the buffers; 1: also their leading fields; 2: every record.
  int depth = 2;
  const FunctionQuery* function = nullptr;  // If set, only the records of this function.
};

// Also finds all that Verify finds.
void MapLog(const Log& log, const MapOptions& options, FunctionNames& names, MapSink sink,
            Findings& findings);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_CHECK_EXPLAIN_H_
