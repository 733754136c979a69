// Property: a valid file of any version and layout, made by the independent encoders, is accepted
// and decodes to the profile that it was made from. A known damage is refused by its rule, at its
// place.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "fuzz/generate/encode.h"
#include "fuzz/harness/target.h"
#include "instr/io/raw_segment.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"

namespace profvet::fuzz::instr_generated {
namespace {

Finding Refusal(Bytes file, const Rule& rule, uint64_t offset) {
  const Result<instr::Profile> read = instr::ReadProfile(file);
  RequireSame(
      read.ok() ? "" : absl::StrCat(read.finding().rule->name, read.finding().offset.value_or(-1)),
      absl::StrCat(rule.name, offset), "damage is refused by its rule, at its place");
  return read.finding();
}

void DamageRaw(Random& random, const std::string& file, const instr::Profile& profile) {
  const instr::RawSegment raw = *instr::RawSegment::Open(file);
  const auto with = [&](uint64_t at, auto value) {
    std::string changed = file;
    Store(&changed[at], value, raw.order());
    return changed;
  };
  const uint64_t values = raw.sections().values_offset;
  const uint64_t cut = random.Between(1, values - 1);
  Refusal(file.substr(0, cut), kTruncated, cut);
  Refusal(with(8, random.Pick<uint64_t>({0, 3, 6, 12})), instr::kUnknownVersion, 8);
  Refusal(with(raw.version() < 7 ? 16 : 24, uint64_t{1} << 43), kMalformed, 0);
  Refusal(file + random.Pick({"x", "junk of some length"}), instr::kTrailingData, file.size());
  if (raw.header().num_records == 0) return;
  Refusal(with(raw.version() < 7 ? 16 : 24, uint64_t{0}), instr::kNeedsCorrelation, 0);
  const uint64_t index = random.Below(raw.header().num_records);
  const uint64_t size = raw.RecordOffset(index) + raw.record_fields().num_counters;
  Refusal(with(size, raw.timestamp_counters()), kMalformed, size);
  const uint64_t room = raw.sections().counters.end() - raw.CountersOf(raw.RecordAt(index))->offset;
  const Finding outside = Refusal(with(size, uint32_t(room / raw.counter_size() + 1)),
                                  instr::kPointerOutOfRange, raw.RecordOffset(index));
  Require(outside.function == profile.records[index].name.text(), "the damaged function is named");
  if (!raw.RecordAt(0).HasValueBlock()) return;
  Require(Refusal(with(values, random.Pick({0U, 12U})), kMalformed, values).function ==
              profile.records[0].name.text(),
          "the damaged function is named");
}

// The last line of each ending is wrong, or is not followed by what it announces.
void DamageText(Random& random, std::string file) {
  file += "f\n1\n";
  file +=
      random.Pick({"0", "x", "2\n5", "1\n-1", "1\n5\n$1\n256", "1\n5\n0", "1\n5\n4", "1\n5\n1\n3",
                   "1\n5\n2\n1\n1\n0\n1", "1\n5\n1\n0\n1\n1\n:7", "1\n5\n1\n1\n1\n1\ng:7"});
  const Finding finding = Refusal(file, kBadText, file.rfind('\n') + 1);
  Require(finding.line == std::ranges::count(file, '\n') + 1 && finding.function == "f",
          "the damaged line and function are named");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const Dialect dialect = GenerateDialect(random);
  const Specimen specimen = GenerateSpecimen(random, dialect);
  const instr::Profile read =
      RequireOk(instr::ReadProfile(specimen.file), "a generated file is accepted");
  RequireSameContent(read, specimen.profile, "a generated file decodes to its model");
  Require(read.origin.encoding == dialect.encoding && read.origin.version == dialect.version,
          "the reader reports the encoding and version");
  if (dialect.encoding == instr::Encoding::kRaw) DamageRaw(random, specimen.file, read);
  if (dialect.encoding == instr::Encoding::kText) DamageText(random, specimen.file);
  Refusal(random.Pick<std::string>({"\177ELF", {"a\0", 2}, "\1"}) + specimen.file, kUnknownFormat,
          0);
}

const Registration kTarget({
    .name = "instr_generated",
    .covers = "lib/instr/io/(.*reader|raw_(segment|table|values))",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::instr_generated
