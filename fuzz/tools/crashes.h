// Telling crashes apart by what LLVM's signal handler and the sanitizers print.

#ifndef PROFVET_FUZZ_TOOLS_CRASHES_H_
#define PROFVET_FUZZ_TOOLS_CRASHES_H_

#include <optional>
#include <string>

#include "os/child.h"

namespace profvet::fuzz {

// Whether the program used up its time, or the size that its output may have.
bool HasHung(const Ending& ending);

// "SIGSEGV in llvm::IndexedInstrProfReader::readHeader", or nothing if the program did not crash.
// The function is the innermost with a name, apart from those that any crash may pass through.
// If there is none, `otherwise` stands for it.
std::optional<std::string> CrashCause(const Ending& ending, absl::string_view otherwise);

inline constexpr char kOutOfMemoryCause[] = "out of memory";

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_TOOLS_CRASHES_H_
