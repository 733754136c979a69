// Property: move a raw profile's records and names into a program, as -profile-correlate does, and
// restoring gives its functions back. Damaged records give a profile or a finding, and a profile
// that has its own records is left as it is. Salvage of a cut one invents no count.

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/model.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"
#include "instr/correlate/correlator.h"
#include "instr/correlate/restore.h"
#include "instr/io/raw_header.h"
#include "instr/io/raw_reader.h"
#include "instr/salvage/raw_examine.h"
#include "ops/correlation.h"

namespace profvet::fuzz::correlate_restore {
namespace {

// In a program, the records hold addresses as linked.
correlate::Program ProgramOf(const instr::RawSegment& segment, uint64_t counters = 0x40000,
                             uint64_t bitmaps = 0x80000) {
  const instr::RawSections& sections = segment.sections();
  const format::RawHeader& header = segment.header();
  const format::RawRecordFields& layout = segment.record_fields();
  ByteWriter records(segment.order());
  records.Append(segment.BytesOf(sections.records));
  for (uint64_t i = 0; i < header.num_records; ++i) {
    const instr::RawRecord record = segment.RecordAt(i);
    const auto point = [&](uint32_t field, uint64_t base, uint64_t pointer, uint64_t delta) {
      instr::PatchPointer(records, i * layout.stride + field, segment.pointer_size(),
                          base + segment.SectionOffset(record, pointer, delta));
    };
    point(layout.counter_ptr, counters, record.counter_ptr, header.counters_delta);
    if (layout.bitmap_ptr == 0) continue;
    point(layout.bitmap_ptr, bitmaps, record.bitmap_ptr, header.bitmap_delta);
  }
  return {.module = {.path = "program",
                     .order = segment.order(),
                     .pointer_size = segment.pointer_size(),
                     .counters = {counters, sections.counters.size},
                     .bitmaps = {bitmaps, sections.bitmaps.size}},
          .names = std::string(segment.BytesOf(sections.names)),
          .records = records.Take()};
}

std::string CountersOnly(const instr::RawSegment& segment) {
  const instr::RawSections& sections = segment.sections();
  ByteWriter out(segment.order());
  instr::AppendRawHeader({.magic = segment.header().magic,
                          .version = segment.header().version,
                          .binary_ids_size = sections.binary_ids.size,
                          .num_counters = segment.header().num_counters,
                          .padding_after_counters = format::PaddingTo8(sections.counters.size),
                          .num_bitmap_bytes = sections.bitmaps.size,
                          .padding_after_bitmap = format::PaddingTo8(sections.bitmaps.size)},
                         out);
  out.Append(segment.BytesOf(sections.binary_ids));
  for (const Extent extent : {sections.counters, sections.bitmaps}) {
    out.Append(segment.BytesOf(extent));
    out.Zeros(format::PaddingTo8(extent.size));
  }
  return out.Take();
}

// Of the records that start at one counter, the first stands for all. Correlation has no values.
std::vector<instr::Record> ExpectedRecords(const instr::RawSegment& segment,
                                           const instr::RawTable& table) {
  std::vector<instr::Record> records;
  std::set<uint64_t> seen;
  for (instr::RawFunction function : table.functions) {
    function.num_sites = {};
    function.has_uniform_counters = false;
    if (!seen.insert(function.counters_offset).second) continue;
    records.push_back(instr::DecodeRecord(segment, function));
  }
  return records;
}

// `whole` is what the file holds before it is cut, if that can be read.
void CheckSalvage(Bytes file, const correlate::Program& program,
                  const Result<instr::Profile>& whole) {
  const correlate::Correlator correlator({program});
  const auto restore = [&](const instr::RawSegment& it) { return correlator.RestoreSegment(it); };
  // Salvage takes a magic number among the counters for the start of another profile.
  const bool is_one_part = !absl::StrContains(file.substr(8), "rforpl") &&
                           !absl::StrContains(file.substr(8), "lprof") &&
                           !absl::StrContains(file.substr(8), "Rforpl");
  const auto require_true = [&](const instr::Profile& salvaged) {
    if (!whole.ok() || !is_one_part) return;
    for (const instr::Record& record : salvaged.records) {
      Require(std::ranges::any_of(whole->records,
                                  [&](const instr::Record& it) {
                                    return it.name == record.name && it.hash == record.hash &&
                                           it.counters == record.counters;
                                  }),
              "what is salvaged of a correlated profile was in it");
    }
  };
  for (const size_t cut : {0, 3, 8, 40}) {
    check::LayoutCache cache;
    salvage::ExamineRaw(file.substr(0, file.size() - cut), cache, nullptr, require_true, {},
                        restore);
  }
}

// Among others, and in an ELF file, whose sections are all at address 0.
void CheckFinding(const instr::RawSegment& segment, const std::vector<std::string>& ids,
                  const std::string& restored) {
  const std::string file = CountersOnly(segment);
  const correlate::Program program = ProgramOf(segment, 0, 0);
  std::vector<correlate::Program> all(5, {program.module});
  all[0].module.counters.size += 1;
  all[1].module.pointer_size ^= 12;
  all[2].module.path = "namesake";
  all[2].module.build_id = std::string(file.size(), 'x');
  all[3] = program;
  if (!ids.empty()) all[3].module.build_id = ids.back();
  const Result<std::string> chosen = correlate::Correlator(all).Restore(file);
  Require(ids.empty() ? !chosen.ok() : chosen.ok() && *chosen == restored,
          "of programs with the same counters, only a build ID picks one");
  if (program.names.empty() || segment.pointer_size() != 8 ||
      segment.order() != std::endian::little)
    return;
  const MemoryFile elf(
      WriteElf({{"__llvm_prf_cnts", std::string(program.module.counters.size, '\0')},
                {"__llvm_covdata", program.records},
                {"__llvm_covnames", program.names}}));
  const auto found = RequireOk(ops::CorrelatorForPrograms({"/dev/null", elf.path()}), "ELF opens");
  Require(found != nullptr, "a program with records for correlation is taken");
  RequireSameContent(*instr::ReadRaw(RequireOk(found->Restore(file), "its profile is restored")),
                     *instr::ReadRaw(restored), "a program's sections give the same functions");
}

void Check(Bytes file) {
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(file);
  if (!segment.ok() || !segment->CheckComplete().ok()) return;
  const correlate::Program programs[] = {ProgramOf(*segment)};

  const Result<std::string> untouched = correlate::Restore(file, programs);
  if (const Result<instr::Profile> profile = instr::ReadRaw(file); profile.ok()) {
    constexpr char kProperty[] = "a profile with records is left as it is";
    RequireSameContent(RequireOk(instr::ReadRaw(RequireOk(untouched, kProperty)), kProperty),
                       *profile, kProperty);
  }

  const Result<std::string> restored = correlate::Restore(CountersOnly(*segment), programs);
  const Result<instr::Profile> read = restored.ok() ? instr::ReadRaw(*restored) : restored.status();
  CheckSalvage(CountersOnly(*segment), programs[0], read);
  const Result<instr::RawTable> table = instr::ResolveRawTable(*segment);
  if (!table.ok() || table->functions.empty()) return;
  RequireSameContent({.records = RequireOk(read, "sound records can be restored").records},
                     {.records = ExpectedRecords(*segment, *table)},
                     "restoring gives each function its counters and bitmap");
  CheckFinding(*segment, table->binary_ids, *restored);
}

const Registration kTarget({
    .name = "correlate_restore",
    .covers = "lib/instr/correlate/",
    .run = Check,
    .generate = GenerateRawFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::correlate_restore
