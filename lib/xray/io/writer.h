// Writes binary logs.

#ifndef PROFVET_XRAY_IO_WRITER_H_
#define PROFVET_XRAY_IO_WRITER_H_

#include "xray/io/events.h"
#include "xray/io/log.h"
#include "xray/io/text_sink.h"

namespace profvet::xray {

// A basic-mode log of the function events, which llvm-xray reads however many buffers they came
// from. Returns the number of custom and typed events, for which that format has no record.
uint64_t WriteBasicLog(const Log& log, EventOrder order, Findings& findings, TextSink& out);

// The header of what WriteGoodRecords makes of `log`. Version 1 becomes version 2, which has the
// same records without the filler.
wire::FileHeader SalvagedHeader(const Log& log);
void WriteHeader(const wire::FileHeader& header, TextSink& out);

// Each buffer up to its first damage, each thread's in time order. Returns the number of events.
uint64_t WriteGoodRecords(const Log& log, Findings& findings, TextSink& out);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_WRITER_H_
