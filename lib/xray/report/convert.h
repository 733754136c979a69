// A log in the text formats that other tools read.

#ifndef PROFVET_XRAY_REPORT_CONVERT_H_
#define PROFVET_XRAY_REPORT_CONVERT_H_

#include "xray/io/events.h"
#include "xray/io/function_names.h"
#include "xray/io/text_sink.h"

namespace profvet::xray {

// Chrome's trace event JSON, for Perfetto. Begins and ends always balance. Times count from the
// earliest event, since a double cannot hold the nanoseconds of an absolute one.
void WriteChromeTrace(const Log& log, FunctionNames& names, Findings& findings, TextSink& out);

// The schema of `llvm-xray convert -f yaml`.
void WriteYaml(const Log& log, EventOrder order, FunctionNames& names, Findings& findings,
               TextSink& out);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_REPORT_CONVERT_H_
