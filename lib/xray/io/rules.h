// The invariants of XRay logs and ring files.

#ifndef PROFVET_XRAY_IO_RULES_H_
#define PROFVET_XRAY_IO_RULES_H_

#include "base/finding.h"

namespace profvet::xray {

inline constexpr Rule kMissingCpuRecord{
    "xray-missing-cpu-record", Severity::kError,
    "A buffer has no NewCPUId record before its first event, so its tick deltas have no base.",
    "The logger opened a buffer, after an overflow or for a custom event, without writing the CPU "
    "and TSC record.",
    "Fix or replace the logger. `profvet salvage` keeps the other buffers."};
inline constexpr Rule kRecordOrder{
    "xray-record-order", Severity::kError, "A record stands where the format does not allow it.",
    "Two threads wrote to one buffer, or the log was flushed while a buffer was being reused.",
    "`profvet salvage` keeps the records before it, and the other buffers."};
inline constexpr Rule kBadRecord{
    "xray-bad-record", Severity::kError, "A record has an unknown kind or an impossible size.",
    "The program overwrote the logger's memory, or the file was corrupted.",
    "`profvet explain --offset N` shows the place; `profvet salvage` keeps the rest."};
inline constexpr Rule kBadExtents{"xray-bad-extents", Severity::kError,
                                  "A buffer's stated size does not match its records.",
                                  "The logger miscounted, or bytes were removed from the file.",
                                  "`profvet salvage` keeps the whole records."};
inline constexpr Rule kStrayBytes{
    "xray-stray-bytes", Severity::kError, "Bytes belong to no buffer. Zeros draw only a warning.",
    "The start of a buffer was overwritten, or the file was padded or appended to.",
    "`profvet salvage` writes the log without them."};
inline constexpr Rule kBadTime{
    "xray-bad-time", Severity::kWarning,
    "A thread's time runs backwards, or a clock field is impossible.",
    "The CPUs' counters are not in step, the wall clock was set back, or a buffer is there twice.",
    "Distrust durations that span this place."};
inline constexpr Rule kEmptyLog{
    "xray-empty-log", Severity::kWarning, "The log is well formed, but has no events.",
    "The code was never patched, the functions that ran are below -fxray-instruction-threshold, or "
    "every call was shorter than func_duration_threshold_us.",
    "Compile with -fxray-instruction-threshold=1, set patch_premain=true or call __xray_patch, and "
    "try func_duration_threshold_us=0."};
inline constexpr Rule kDroppedEvents{
    "xray-dropped-events", Severity::kWarning,
    "The logger counted events that it could not record.",
    "There were more threads than buffers, a signal handler interrupted the logger, or an event "
    "was larger than a buffer.",
    "The logger's message on stderr says which. Raise buffer_max or buffer_size."};
inline constexpr Rule kUnflushedRing{
    "xray-unflushed-ring", Severity::kNote, "The file is the logger's ring, not a flushed log.",
    "The program crashed, was killed, ended without a flush, or is still running.",
    "`profvet salvage -o LOG FILE` makes a log that any XRay tool reads."};
inline constexpr Rule kUnmatchedCalls{
    "xray-unmatched-calls", Severity::kNote, "Some calls have only their entry or exit in the log.",
    "The ring wrapped, or the calls were under way when recording began or ended.",
    "Raise buffer_max to keep more history."};
inline constexpr Rule kUnknownFunction{
    "xray-unknown-function", Severity::kWarning,
    "The log has a function id that the program's instrumentation map lacks.",
    "The log is from another build, or the function is in an instrumented shared object.",
    "Give the very binary that wrote the log: ids change with every link."};

inline constexpr const Rule* kXrayRules[] = {
    &kMissingCpuRecord, &kRecordOrder,    &kBadRecord,       &kBadExtents,
    &kStrayBytes,       &kBadTime,        &kEmptyLog,        &kDroppedEvents,
    &kUnflushedRing,    &kUnmatchedCalls, &kUnknownFunction,
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_RULES_H_
