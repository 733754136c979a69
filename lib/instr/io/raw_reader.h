// Decoding raw profiles into the model.

#ifndef PROFVET_INSTR_IO_RAW_READER_H_
#define PROFVET_INSTR_IO_RAW_READER_H_

#include <utility>
#include <vector>

#include "instr/io/profile.h"
#include "instr/io/raw_table.h"
#include "instr/io/raw_values.h"

namespace profvet::instr {

// All profiles in the file, as one. Only the first header's flags count, as in LLVM.
Result<Profile> ReadRaw(Bytes file);

// The pieces, for tools that take a file apart. The file must hold the sections that they read.

// The counts in `stored`, which is a run of the segment's counters.
std::vector<uint64_t> DecodeCounters(const RawSegment& segment, Bytes stored);

// The function's place in the order of first calls; 0 if it was not called or nothing was timed.
uint64_t TimestampOf(const RawSegment& segment, const RawFunction& function);

// One function's record, with the right number of value sites, all empty.
Record DecodeRecord(const RawSegment& segment, const RawFunction& function);

// Appends one segment's records, binary IDs and vtable names.
void AppendSegment(const RawSegment& segment, const RawTable& table, const RawValues& values,
                   Profile& profile);

// Pairs of a timestamp and a name ref. All segments of a file share one trace.
using FirstCalls = std::vector<std::pair<uint64_t, uint64_t>>;
void CollectFirstCalls(const RawSegment& segment, const RawTable& table, FirstCalls& calls);
// Adds the trace, unless nothing was called or the profile is not temporal.
void AppendTrace(FirstCalls calls, Profile& profile);

// A profile with the segment's flags and origin, and nothing else.
Profile EmptyProfileLike(const RawSegment& segment);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RAW_READER_H_
