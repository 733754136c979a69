// Property: a valid file of any version and layout, made by the independent encoders, is accepted
// and decodes to the profile that it was made from.

#include "fuzz/generate/encode.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"

namespace profvet::fuzz::instr_generated {
namespace {

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const Dialect dialect = GenerateDialect(random);
  const Specimen specimen = GenerateSpecimen(random, dialect);
  const instr::Profile read =
      RequireOk(instr::ReadProfile(specimen.file), "a generated file is accepted");
  RequireSameContent(read, specimen.profile, "a generated file decodes to its model");
  Require(read.origin.encoding == dialect.encoding && read.origin.version == dialect.version,
          "the reader reports the encoding and version");
}

const Registration kTarget({
    .name = "instr_generated",
    .covers = "lib/instr/io/(.*reader|raw_(segment|table|values))",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::instr_generated
