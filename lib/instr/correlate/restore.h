// Putting records and names back into raw profiles that hold only counters.

#ifndef PROFVET_INSTR_CORRELATE_RESTORE_H_
#define PROFVET_INSTR_CORRELATE_RESTORE_H_

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "instr/correlate/program.h"
#include "instr/io/raw_segment.h"

namespace profvet::correlate {

// The one that wrote a correlated profile: by the size of its counters, and by build ID if both
// have one.
Result<const Program*> WriterAmong(absl::Span<const Program> programs,
                                   const instr::RawSegment& segment);

// The file that the programs would have written without -profile-correlate. Anything else, and any
// profile in the file that has its records, comes back as it is. Safe to call from any thread.
Result<std::string> Restore(Bytes file, absl::Span<const Program> programs);
// The same, with any way to find the programs.
Result<std::string> RestoreFile(
    Bytes file, absl::FunctionRef<Result<const Program*>(const instr::RawSegment&)> writer_of);

// One correlated profile with its records and names. If it is cut, zeros stand for what is missing,
// and the caller must not take them for counts.
Result<std::string> RestoreSegment(const instr::RawSegment& segment, const Program& program);

}  // namespace profvet::correlate

#endif  // PROFVET_INSTR_CORRELATE_RESTORE_H_
