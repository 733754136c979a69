// Properties of check, salvage and explain on any bytes, alone and beside a sibling:
// - none of them crashes;
// - a file that the merger's reader refuses has an error, and blame refuses it too;
// - the report counts what is salvaged;
// - the byte map covers the file exactly, shows the numbers that are in it, and marks the damage.

#include "fuzz/generate/inputs.h"
#include "fuzz/harness/target.h"
#include "fuzz/scenes/map_laws.h"
#include "instr/check/shares.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "instr/salvage/explain.h"

namespace profvet::fuzz::check_examine {
namespace {

void CheckSalvage(Bytes file, check::LayoutCache& cache, const check::Donors& donors) {
  uint64_t records = 0;
  const check::Examination examination =
      salvage::Examine(file, cache, &donors, [&](const instr::Profile& profile) {
        records += profile.records.size();
        for (const instr::Record& record : profile.records) {
          Require(!record.counters.empty(), "a salvaged record has counters");
        }
      });
  Require(records == examination.retention.records_kept, "the report counts the salvaged records");
  const Result<instr::Profile> read = instr::ReadProfile(file);
  Require(check::ShareReader(FunctionQuery("main")).Read(file).ok() == read.ok(),
          "blame takes the files that the reader takes");
  if (read.ok() || file.empty() || read.finding().rule == &instr::kNeedsCorrelation) return;
  if (!check::HasError(examination.findings)) {
    Violated("check finds what the reader refuses", Describe(read.finding()));
  }
}

void CheckMap(Bytes file) {
  RequireHonestMap(file);
  salvage::Explain(file, {.function = FunctionQuery("main"), .depth = 9}, [](const MapEntry&) {});
}

constexpr Bytes kSeparator = "<sibling>";

// The input is a file, perhaps followed by the separator and a sibling.
void Check(Bytes input) {
  const size_t split = input.find(kSeparator);
  const Bytes file = input.substr(0, split);
  check::LayoutCache cache;
  check::Donors donors;
  if (split != Bytes::npos) {
    for (const auto& layout :
         salvage::Examine(input.substr(split + kSeparator.size()), cache, nullptr).layouts) {
      donors.AddProfile(layout, "sibling");
    }
  }
  CheckSalvage(file, cache, donors);
  CheckMap(file);
}

std::string Generate(Random& random) {
  if (random.OneIn(2)) return GenerateProfileFile(random);
  const std::string file = GenerateRawFile(random);
  return MutateProfileFile(file, random) + std::string(kSeparator) + file;
}

std::string Mutate(Bytes input, Random& random) {
  const size_t split = std::min(input.find(kSeparator), input.size());
  std::string file = MutateProfileFile(input.substr(0, split), random);
  if (random.OneIn(8)) {
    const size_t start = random.Below(file.size());
    std::fill_n(file.begin() + start, std::min<size_t>(random.Below(300), file.size() - start),
                '\0');
  }
  return file + std::string(input.substr(split));
}

const Registration kTarget({
    .name = "check_examine",
    .covers = "lib/instr/(check|salvage)/"
              "(raw_|part_|donors|examined_|indexed_|text_|decoded_|explain|map_|plaus)",
    .run = Check,
    .generate = Generate,
    .mutate = Mutate,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::check_examine
