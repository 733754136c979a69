// Property: any bytes, read as an indexed profile, give a profile or a finding.

#include "fuzz/generate/inputs.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "instr/io/indexed_reader.h"

namespace profvet::fuzz::instr_indexed_parse {
namespace {

const Registration kTarget({
    .name = "instr_indexed_parse",
    .covers = "lib/instr/io/indexed_reader",
    .run = [](Bytes file) { RequireSoundOutcome(file, instr::ReadIndexed(file)); },
    .generate = GenerateIndexedFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::instr_indexed_parse
