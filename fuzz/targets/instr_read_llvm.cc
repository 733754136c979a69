// Property: libLLVM accepts every file that profvet accepts, and reads the same content, unless a
// listed erratum applies to the file.

#include "fuzz/errata/reading.h"
#include "fuzz/generate/encode.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/harness/target.h"
#include "fuzz/oracle/instr.h"
#include "instr/io/read.h"

namespace profvet::fuzz::instr_read_llvm {
namespace {

void Check(Bytes file) {
  const Result<instr::Profile> ours = instr::ReadProfile(file);
  if (!ours.ok()) return;
  const std::optional<instr::Profile> expected = ExpectedOfLlvm(file, *ours);
  if (!expected) return;
  const instr::Profile theirs = RequireOk(LlvmRead(file), "LLVM accepts what profvet accepts");
  RequireSameContent(theirs, *expected, "LLVM reads the same content");
}

std::string Generate(Random& random) {
  return GenerateSpecimen(random, GenerateDialectFor(random, kOracleRelease)).file;
}

const Registration kTarget({
    .name = "instr_read_llvm",
    .covers = "lib/instr/io/(.*reader|raw_(segment|table|values))",
    .run = Check,
    .generate = Generate,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::instr_read_llvm
