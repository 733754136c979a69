// An order of functions in which a program touches few pages while it starts.

#ifndef PROFVET_INSTR_IO_FUNCTION_ORDER_H_
#define PROFVET_INSTR_IO_FUNCTION_ORDER_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// A profile does not have the sizes of functions, so this is assumed, as by LLVM.
inline constexpr size_t kFunctionsPerPage = 32;

// The name refs of all that the traces call, each once. The traces' weights do not count.
std::vector<uint64_t> OrderFunctions(absl::Span<const Trace> traces);

// How many pages have been touched so far, summed over each call of each trace. Calls of functions
// that `order` lacks are skipped.
uint64_t PageFaultArea(absl::Span<const uint64_t> order, absl::Span<const Trace> traces);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_FUNCTION_ORDER_H_
