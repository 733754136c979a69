// Shared by the oracles. Include it only from this folder's .cc files: their headers keep LLVM's
// types out of sight of the targets.

#ifndef PROFVET_FUZZ_ORACLE_LLVM_ERRORS_H_
#define PROFVET_FUZZ_ORACLE_LLVM_ERRORS_H_

#include "base/status.h"
#include "llvm/Support/Error.h"

namespace profvet::fuzz {

// Consumes the error, and keeps its text as the message.
Status FromLlvm(llvm::Error error);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ORACLE_LLVM_ERRORS_H_
