// Property: move a raw profile's records and names into a program, as -profile-correlate does, and
// restoring gives its functions back. Damaged records give a profile or a finding, and a profile
// that has its own records is left as it is. Salvage of a cut one invents no count. The right
// program is found among several and in a debug folder, or the finding says why not.

#include <algorithm>
#include <climits>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/correlate/correlator.h"
#include "instr/correlate/restore.h"
#include "instr/correlate/rules.h"
#include "instr/io/raw_header.h"
#include "instr/io/raw_reader.h"
#include "instr/salvage/raw_examine.h"
#include "ops/correlation.h"
#include "ops/merge.h"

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

// Some of the candidates differ from the writer in their counters, width, byte order or build ID.
void CheckChoice(const instr::RawSegment& segment, const std::vector<std::string>& ids,
                 Random& random) {
  std::vector<correlate::Program> programs(random.Below(4), {ProgramOf(segment).module});
  const correlate::Program* chosen = nullptr;
  std::vector<std::string> fitting;
  for (correlate::Program& program : programs) {
    program::Module& module = program.module;
    module.path = random.Pick({"a", "b"});
    const uint64_t fault = random.Below(8);
    module.counters.size += fault == 0;
    if (fault == 1) module.pointer_size ^= 12;
    if (fault == 2)
      module.order = segment.order() == std::endian::big ? std::endian::little : std::endian::big;
    if (fault == 3) module.build_id = std::string(segment.file().size(), 'x');
    if (fault == 4 && !ids.empty()) module.build_id = random.Pick(ids);
    const bool settled = fitting.size() > 1 ||
                         (chosen != nullptr && !ids.empty() && !chosen->module.build_id.empty());
    if (fault < (ids.empty() ? 3 : 4) || settled) continue;
    chosen = &program;
    const bool by_id = !ids.empty() && !module.build_id.empty();
    if (!by_id && std::ranges::count(fitting, module.path) == 0) fitting.push_back(module.path);
  }
  const auto found = correlate::WriterAmong(programs, segment);
  if (fitting.size() < 2 && chosen != nullptr) {
    return Require(found.ok() && *found == chosen, "the program that fits is chosen");
  }
  const std::string others = programs.empty()      ? "which was not found"
                             : programs.size() > 1 ? "not by any of those named"
                                                   : "not by " + programs[0].module.path;
  RequireSameFindings(
      FindingsOf(found.status()),
      {chosen != nullptr
           ? Expected(correlate::kOtherProgram, "fits both " + fitting[0] + " and " + fitting[1],
                      {.cause = "as many counters", .remedy = "--build-id", .offset = 0})
           : Finding(
                 correlate::kOtherProgram,
                 absl::StrCat("was written by a program with ", segment.sections().counters.size,
                              " bytes of counters", ids.empty() ? "" : " and build ID ",
                              ids.empty() ? "" : absl::BytesToHexString(ids[0]), ", ", others),
                 0)},
      "a profile says why no one program fits it");
}

// `elf` is put where the build ID leads, or junk is, or nothing.
void CheckDebugFolder(Bytes file, const std::vector<std::string>& ids, Bytes elf, Random& random) {
  const Scratch scratch = MustMakeScratch();
  const std::string hex = absl::BytesToHexString(ids.empty() ? "x" : ids.back());
  const std::string path =
      scratch.Path(absl::StrCat(".build-id/", hex.substr(0, 2), "/", hex.substr(2), ".debug"));
  const bool can_exist = !ids.empty() && path.size() - path.rfind('/') - 1 <= NAME_MAX;
  const uint64_t content = can_exist ? random.Below(3) : 0;
  if (content > 0) MustPutFile(path, content == 1 ? "junk" : elf);
  const correlate::Correlator correlator({}, {scratch.Path("none"), scratch.folder()});
  std::vector<Finding> expected;
  if (content == 0) {
    expected = FindingsOf(correlate::Restore(file, {}).status());
    expected.at(0).cause = "--debug-file-directory";
    expected[0].remedy = ids.empty() ? "--build-id" : path;
  } else if (content == 1) {
    Finding& unread = expected.emplace_back(correlate::Program::FromEither(path).finding());
    unread.message = absl::StrCat("its program ", path, ": ", unread.message);
    unread.file = "";
    unread.offset = std::nullopt;
  }
  Require(!correlator.empty(), "a folder may hold any program");
  RequireSameFindings(FindingsOf(correlator.Restore(file).status()), expected,
                      "a program is looked for by its build ID");
}

void CheckMerge(const std::string& file, const correlate::Program& program,
                const std::string& restored) {
  const std::string thrice = absl::StrCat(file, restored, file);
  const std::string sum = absl::StrCat(restored, restored, restored);
  const merge::Options any_counts{.keep_huge_counters = true};
  const ops::MergeResult result =
      ops::Merge({.inputs = {{"", 1, thrice}},
                  .correlator = std::make_shared<correlate::Correlator>(std::vector{program}),
                  .options = any_counts});
  Require(result.tally.merged == 1 &&
              result.file == ops::Merge({.inputs = {{"", 1, sum}}, .options = any_counts}).file,
          "a merge restores each profile of a file that needs it");
  Require(result.file.has_value() != PlainConflict({{*instr::ReadRaw(sum), 1}}),
          "it writes the sum, unless the flags clash");
}

// In an ELF file, whose sections are all at address 0.
void CheckFinding(const instr::RawSegment& segment, const std::vector<std::string>& ids,
                  const std::string& restored, Random& random) {
  const std::string file = CountersOnly(segment);
  const correlate::Program program = ProgramOf(segment, 0, 0);
  CheckMerge(file, program, restored);
  if (program.names.empty() || segment.pointer_size() != 8 ||
      segment.order() != std::endian::little)
    return;
  MadeSections sections = {{"__llvm_prf_cnts", std::string(program.module.counters.size, '\0')},
                           {"__llvm_covdata", program.records},
                           {"__llvm_covnames", program.names}};
  const MemoryFile elf(WriteElf(sections));
  const auto found = RequireOk(ops::CorrelatorForPrograms({"/dev/null", elf.path()}), "ELF opens");
  Require(found != nullptr, "a program with records for correlation is taken");
  RequireSameContent(*instr::ReadRaw(RequireOk(found->Restore(file), "its profile is restored")),
                     *instr::ReadRaw(restored), "a program's sections give the same functions");
  CheckDebugFolder(file, ids, elf.Read(), random);

  const uint64_t missing = random.Below(3);
  sections.erase(sections.begin() + missing);
  const MemoryFile stripped(WriteElf(sections));
  const char* lacks[] = {"profile counters", "DWARF, and no separate debug file of the same build",
                         "__llvm_covdata or __llvm_covnames"};
  RequireSameFindings(
      FindingsOf(correlate::Program::FromEither(stripped.path()).status()),
      {Expected(correlate::kNoCorrelationData, absl::StrCat("has no ", lacks[missing]),
                {.file = stripped.path()})},
      "a program says what it lacks");
  Require(RequireOk(ops::CorrelatorForPrograms({stripped.path()}), "ELF opens") == nullptr,
          "a program without records is passed over");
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
  Random random(Md5Hash(file));
  CheckChoice(*segment, table->binary_ids, random);
  if (random.OneIn(2)) CheckFinding(*segment, table->binary_ids, *restored, random);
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
