#include "fuzz/oracle/llvm_errors.h"

namespace profvet::fuzz {

Status FromLlvm(llvm::Error error) {
  static constexpr Rule kRefusedByLlvm{"refused-by-llvm", Severity::kError};
  if (!error) return {};
  return Finding(kRefusedByLlvm, llvm::toString(std::move(error)));
}

}  // namespace profvet::fuzz
