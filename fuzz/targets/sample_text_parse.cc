// Property: any text gives a sample profile or a finding, and every tool agrees on which.

#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/any_file.h"
#include "fuzz/sample/generator.h"

namespace profvet::fuzz::sample_text_parse {
namespace {

std::string GenerateText(Random& random) {
  SampleShape shape = AnySampleShape(random);
  shape.most_records = 3;
  return ScrambledText(GenerateSampleProfile(random, shape), random);
}

const Registration kTarget({
    .name = "sample_text_parse",
    .covers = "lib/sample/.*/(text_reader|text_writer)",
    .run = CheckAnySampleFile,
    .generate = GenerateText,
    .mutate = MutateLines,
    .dictionary = {" @ ", "]:1:0\n", "\n 1: ", "vtables ", "\n !CFGChecksum: 1",
                   "\n !Attributes: 2", "\n !Flat", "0x", "18446744073709551615", "65536", ":-1",
                   "\t", ".__uniq."},
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::sample_text_parse
