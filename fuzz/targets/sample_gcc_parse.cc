// Property: any file in GCC's format gives a sample profile or a finding, and every tool agrees on
// which.

#include "fuzz/harness/target.h"
#include "fuzz/sample/any_file.h"
#include "fuzz/sample/gcc_file.h"

namespace profvet::fuzz::sample_gcc_parse {
namespace {

std::string GenerateGcc(Random& random) {
  return GenerateGccFile([&](uint64_t limit) { return random.Below(limit); });
}

// Every field is made of whole words.
std::string MutateWord(Bytes input, Random& random) {
  if (input.size() < 12) return GenerateGcc(random);
  std::string output(input);
  const size_t at = 8 + 4 * random.Below(input.size() / 4 - 2);
  Store<uint32_t>(&output[at], random.OneIn(2) ? random.Below(8) : random.Interesting());
  return output;
}

const Registration kTarget({
    .name = "sample_gcc_parse",
    .covers = "lib/sample/io/gcc_reader",
    .run = CheckAnySampleFile,
    .generate = GenerateGcc,
    .mutate = MutateWord,
    .largest_input = 2048,
    // A mutated magic number leads to the other parsers, and so to compressed sections.
    .memory_per_byte = size_t{1032} * 128,
});

}  // namespace
}  // namespace profvet::fuzz::sample_gcc_parse
