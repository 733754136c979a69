// Property: any raw binary or extbinary file gives a sample profile or a finding, and every tool
// agrees on which.

#include "fuzz/harness/target.h"
#include "fuzz/sample/any_file.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/io/reader.h"

namespace profvet::fuzz::sample_binary_parse {
namespace {

std::string GenerateBinary(Random& random) {
  SampleShape shape = AnySampleShape(random);
  shape.most_records = 3;
  sample::Profile profile = GenerateSampleProfile(random, shape);
  if (random.OneIn(3)) profile.symbol_list = {"listed", "symbols"};
  sample::WriteOptions options = GenerateWriteOptions(random, profile.traits);
  if (options.encoding == sample::Encoding::kText) options.encoding = sample::Encoding::kExtBinary;
  return MustWriteSamples(profile, options);
}

// Changes a field that the parser itself has found.
std::string MutateField(Bytes input, Random& random) {
  std::vector<Extent> fields;
  const auto note = [&](const MapEntry& entry) {
    if (entry.depth > 0) fields.push_back(entry.extent);
  };
  const bool parsed = sample::Parse(input, {.on_entry = note}).ok();
  if (fields.empty()) return GenerateBinary(random);
  // Where parsing stopped is the most promising place.
  const Extent field = parsed || random.OneIn(2) ? random.Pick(fields) : fields.back();
  std::string output(input);
  if (random.OneIn(4)) {
    ByteWriter number;
    number.Uleb(random.Interesting());
    return output.replace(field.offset, field.size, number.Take());
  }
  char& byte = output[field.offset + (random.OneIn(3) ? random.Below(field.size) : 0)];
  byte = random.OneIn(2) ? byte ^ (1 << random.Below(7)) : random.Below(8);
  return output;
}

const Registration kTarget({
    .name = "sample_binary_parse",
    .covers = "lib/sample/.*/(binary_reader|field_cursor|reader|byte_map|check|show)",
    .run = CheckAnySampleFile,
    .generate = GenerateBinary,
    .mutate = MutateField,
    .dictionary = {"\x82\xe4\xd0\xb1", "adcg*704", "[a:1 @ b]"},
    .largest_input = 2048,
    // A compressed byte can stand for 1032, and each of those for an entry of the name table.
    .memory_per_byte = size_t{1032} * 128,
});

}  // namespace
}  // namespace profvet::fuzz::sample_binary_parse
