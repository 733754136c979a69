// Valid files in GCC's AutoFDO format, which no tool of ours or of LLVM's writes.

#ifndef PROFVET_FUZZ_SAMPLE_GCC_FILE_H_
#define PROFVET_FUZZ_SAMPLE_GCC_FILE_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"

namespace profvet::fuzz {

// Gives a number below its argument.
using DrawBelow = absl::FunctionRef<uint64_t(uint64_t)>;

inline constexpr Bytes kGccNames[] = {"f", "main", "_Z3bari", "g.part.0", "leaf.c"};

// The choices are few, so that functions, locations and targets repeat.
inline void AppendGccBody(DrawBelow below, int depth, ByteWriter& out) {
  const auto location = [&] {
    const uint64_t offset = below(8) == 0 ? 0xffff : below(3);
    out.U32(offset << 16 | below(2) * 0x8001);
  };
  const uint64_t lines = below(4);
  const uint64_t inlinees = depth < 3 ? below(3) : 0;
  for (const uint64_t word : {below(std::size(kGccNames)), lines, inlinees}) out.U32(word);
  for (uint64_t line = 0; line < lines; ++line) {
    location();
    const uint64_t targets = below(3);
    out.U32(targets);
    out.U64(below(4) == 0 ? 0 : below(uint64_t{1} << below(40)));
    for (uint64_t target = 0; target < targets; ++target) {
      out.U32(7);
      out.U64(below(std::size(kGccNames)));
      out.U64(below(1000));
    }
  }
  for (uint64_t inlinee = 0; inlinee < inlinees; ++inlinee) {
    location();
    AppendGccBody(below, depth + 1, out);
  }
}

inline std::string GenerateGccFile(DrawBelow below) {
  ByteWriter out;
  out.Append("adcg*704");
  for (const uint32_t word : {0U, 0xaa000000, 0U, uint32_t{std::size(kGccNames)}}) out.U32(word);
  for (const Bytes name : kGccNames) {
    out.U32(name.size() / 4 + 1);
    out.Append(name);
    out.Zeros(4 - name.size() % 4);
  }
  const uint32_t functions = 1 + below(5);
  for (const uint32_t word : {0xac000000, 0U, functions}) out.U32(word);
  for (uint32_t function = 0; function < functions; ++function) {
    out.U64(below(100));
    AppendGccBody(below, 1, out);
  }
  // An empty section of module groups.
  for (const uint32_t word : {0xae000000, 0U, 0U}) out.U32(word);
  return out.Take();
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SAMPLE_GCC_FILE_H_
