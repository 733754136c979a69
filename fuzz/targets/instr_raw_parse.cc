// Property: any bytes, read as a raw profile, give a profile or a finding. In a profile, every
// record has all the data that it claims, from inside the file.

#include "fuzz/generate/inputs.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "instr/io/raw_reader.h"

namespace profvet::fuzz::instr_raw_parse {
namespace {

void RequireInside(Extent section, uint64_t offset, __uint128_t size) {
  Require(offset + size <= section.size, "a record's data lies inside its section");
}

void Check(Bytes file) {
  const Result<instr::Profile> profile = instr::ReadRaw(file);
  RequireSoundOutcome(file, profile);
  if (!profile.ok()) return;
  const auto segment = RequireOk(instr::RawSegment::Open(file), "an accepted file has a header");
  const auto table = RequireOk(instr::ResolveRawTable(segment), "an accepted file has a table");
  const instr::RawSections& sections = segment.sections();
  Require(sections.values_offset <= file.size(), "an accepted file holds all its sections");
  for (const instr::RawFunction& function : table.functions) {
    RequireInside(sections.counters, function.counters_offset,
                  uint64_t{function.num_counters} * segment.counter_size());
    RequireInside(sections.bitmaps, function.bitmap_offset, function.num_bitmap_bytes);
    RequireInside(sections.uniform_counters, function.uniform_offset,
                  function.has_uniform_counters ? uint64_t{function.num_counters} * 8 : 0);
  }
}

const Registration kTarget({
    .name = "instr_raw_parse",
    .covers = "lib/instr/io/raw_(reader|segment|table|values)",
    .run = Check,
    .generate = GenerateRawFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::instr_raw_parse
