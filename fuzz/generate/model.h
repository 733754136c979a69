// Seeded instrumentation profiles, before they are encoded.

#ifndef PROFVET_FUZZ_GENERATE_MODEL_H_
#define PROFVET_FUZZ_GENERATE_MODEL_H_

#include <bit>
#include <string>

#include "fuzz/harness/random.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

// The platforms whose runtimes and linkers arrange a raw profile differently. AIX, wasm and the
// other 32-bit and big-endian targets differ from kElf only in pointer size and byte order.
enum class Producer {
  kElf,
  kUnpadded,  // LLVM 13 does not pad a binary ID, and 14 to 16 do not pad one-byte counters.
  kWindows,   // Sections start after a one-byte marker, and distances are cut to 32 bits.
  kPaged,     // Continuous mode on Darwin gives each section pages of its own.
};

// One way to store a profile.
struct Dialect {
  instr::Encoding encoding = instr::Encoding::kRaw;
  uint32_t version = 10;
  uint32_t pointer_size = 8;
  std::endian order = std::endian::little;
  Producer producer = Producer::kElf;
};

// Any version that profvet reads.
Dialect GenerateDialect(Random& random, instr::Encoding encoding);
Dialect GenerateDialect(Random& random);
// Only those that an LLVM release reads.
Dialect GenerateDialectFor(Random& random, uint32_t llvm);

// A profile that the dialect holds without loss. Names and hashes come from a small stock, so
// separate profiles often share functions, and now and then disagree about their shape.
instr::Profile GenerateProfile(Random& random, const Dialect& dialect);

// Another run of the same program: new counts, bits, values and traces.
void Rerun(instr::Profile& profile, Random& random, const Dialect& dialect);

// Another build: one function's hash or name changes, or a counter moves to its neighbour. The
// sizes of the file's sections mostly stay the same.
void Rebuild(instr::Profile& profile, Random& random);

// Every part of the content, as lines, in canonical order.
std::string Dump(instr::Profile profile);

void RequireSameContent(const instr::Profile& ours, const instr::Profile& expected,
                        absl::string_view property);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_GENERATE_MODEL_H_
