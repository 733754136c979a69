// A log in the text formats that other tools read.

#ifndef PROFVET_XRAY_CONVERT_H_
#define PROFVET_XRAY_CONVERT_H_

#include "xray/events.h"
#include "xray/function_names.h"
#include "xray/text_sink.h"

namespace profvet::xray {

// Chrome's trace event JSON, for Perfetto. Begins and ends always balance. Times count from the
// earliest event, since a double cannot hold the nanoseconds of an absolute one.
void WriteChromeTrace(const Log& log, FunctionNames& names, Findings& findings, TextSink& out);

// The schema of `llvm-xray convert -f yaml`.
void WriteYaml(const Log& log, EventOrder order, FunctionNames& names, Findings& findings,
               TextSink& out);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_CONVERT_H_
