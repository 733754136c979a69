// Putting records and names back into raw profiles that hold only counters.

#ifndef PROFVET_INSTR_CORRELATE_RESTORE_H_
#define PROFVET_INSTR_CORRELATE_RESTORE_H_

#include "absl/types/span.h"
#include "instr/correlate/program.h"

namespace profvet::correlate {

// The file that the programs would have written without -profile-correlate. Anything else, and any
// profile in the file that has its records, comes back as it is. Safe to call from any thread.
Result<std::string> Restore(Bytes file, absl::Span<const Program> programs);

}  // namespace profvet::correlate

#endif  // PROFVET_INSTR_CORRELATE_RESTORE_H_
