// Files that profvet accepts and LLVM 22 refuses or reads differently. Each has a row in
// docs/errata.md, and an example in tests/toolchain/errata on which the two are checked to differ.

#ifndef PROFVET_FUZZ_ERRATA_READING_H_
#define PROFVET_FUZZ_ERRATA_READING_H_

#include <optional>

#include "absl/types/span.h"
#include "base/bytes.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

struct ReadingErratum {
  absl::string_view name;
  instr::Encoding encoding;
  // `ours` is what profvet read from `file`.
  bool (*applies)(Bytes file, const instr::Profile& ours);
  // Turns `ours` into what LLVM reads. Null if LLVM refuses the file, or has no defined answer.
  void (*predict)(Bytes file, instr::Profile& ours) = nullptr;
};

absl::Span<const ReadingErratum> ReadingErrata();

// What LLVM must read from the file. Nothing if an erratum without a prediction applies.
std::optional<instr::Profile> ExpectedOfLlvm(Bytes file, instr::Profile ours);

// In text, LLVM gives a record without a bitmap that of the record before it.
bool BitmapCanLeak(const instr::Profile& ours);

// Whether the file is valid, and fit for comparing merges: no reading erratum applies to it, it
// has no reserved hash, and it is not text in which a bitmap can leak to the next record.
bool LlvmMergesAsRead(Bytes file);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ERRATA_READING_H_
