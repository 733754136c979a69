// Property: the structural reducer takes any bytes, valid or not, and returns a file that still
// passes the test it was given. It cuts a valid raw file down to the one function that matters,
// and that to one counter or value. It moves a raw function without changing it, damage included.
// Trials keep a command's way of failing.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "format/indexed.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/harness/target.h"
#include "fuzz/scenes/program.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_reader.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/reduce/instr_profile.h"
#include "ops/trials.h"

namespace profvet::fuzz::instr_reduce {
namespace {

// Each candidate is a script, which says how the command ends.
void CheckTrials(Random random) {
  const std::string word =
      random.Pick({"ERROR:", "warning:", "fatal:", "Assertion", "panicked", "x"});
  const std::string stream = word == "x" || random.OneIn(2) ? " >&2" : "";
  const auto script = [&](const char* text, int code) {
    return absl::StrCat("echo noise; echo ", word, " $0 ", text, stream, "; exit ", code);
  };
  const bool literal = random.OneIn(3);
  reduce::Trials trials({{"sh", "{}"},
                         "f",
                         literal ? std::optional("a1 12") : std::nullopt,
                         std::chrono::hours(1),
                         std::chrono::hours(1)});
  RequireOk(trials.Start(script("a1 12", 3)), "a command that always fails has a symptom");
  RequireSame(trials.DescribeSymptom(),
              "exit status 3 and '" + (literal ? "a1 12'" : word + " f a1 N'"),
              "the symptom is the complaint, without numbers");
  Require(trials.StillFails(script("a1 0x7f", 3)) != literal &&
              !trials.StillFails(script("a2 12", 3)) && !trials.StillFails(script("a1 12", 4)) &&
              trials.StillFails(script("a1 12", 3)) && trials.runs() == 5,
          "only numbers may change, and no candidate runs twice");
}

// The step for raw files leaves one function as it was, in sections that hold nothing else.
void CheckMove(Random random) {
  Program program = Program::Generate(random, GenerateDialect(random, instr::Encoding::kRaw));
  const size_t pick = random.Below(program.profile.records.size());
  instr::Record& wanted = program.profile.records[pick];
  wanted.hash = 777;
  wanted.sites[format::kCallTarget].clear();
  std::string file = program.File();
  const instr::RawSegment before = *instr::RawSegment::Open(file);
  const bool is_damaged = random.OneIn(3);
  if (is_damaged) {
    const uint64_t byte = before.order() == std::endian::little ? 3 : before.pointer_size() - 4;
    file[before.RecordOffset(pick) + before.record_fields().counter_ptr + byte] ^= 0x10;
  }
  const auto distance = [](const instr::RawSegment& segment, size_t index) {
    const instr::RawRecord record = segment.RecordAt(index);
    return segment.SectionOffset(record, record.counter_ptr, segment.header().counters_delta);
  };
  const auto still_fails = [&](Bytes candidate) {
    const Result<instr::Profile> read = instr::ReadProfile(candidate);
    if (is_damaged) return !read.ok() && read.finding().function == wanted.name.text();
    return read.ok() && std::ranges::count(read->records, wanted) == 1;
  };
  const std::string other = Program::Generate(random, program.dialect).File();
  const std::string all = is_damaged || random.OneIn(2) ? file + other : file;
  if (!still_fails(all)) return;  // The reader may refuse the two together.
  const std::string small = reduce::ShrinkRawFile(all, still_fails, reduce::NeverGiveUp);
  const instr::RawSegment after = RequireOk(instr::RawSegment::Open(small), "it has a header");
  const instr::RawSections& at = after.sections();
  Require(after.header().num_records == 1 && still_fails(small), "the function is moved whole");
  if (is_damaged)
    return Require(distance(after, 0) == distance(before, pick), "a wild pointer stays as wild");
  const uint64_t skew = distance(before, 0) % before.counter_size();
  const uint64_t counters = before.CountersOf(before.RecordAt(pick))->size;
  Require(distance(after, 0) == skew && at.counters.size == counters + (skew > 0 ? 8 : 0) &&
              at.bitmaps.size == wanted.bitmap.size() &&
              at.uniform_counters.size == 8 * wanted.uniform_counters.size() &&
              at.counters.offset == at.records.end() &&
              small.size() ==
                  at.values_offset + (after.RecordAt(0).HasValueBlock()
                                          ? Load<uint32_t>(&small[at.values_offset], after.order())
                                          : 0),
          "nothing of the other functions is left");
}

// If one value matters, its target and every other value go.
void CheckValue(Random random) {
  Program program = Program::Generate(random, GenerateDialect(random));
  const uint32_t kind = random.Below(format::kValueKinds);
  std::vector<instr::ValueSite>& sites = random.Pick(program.profile.records).sites[kind];
  if (sites.empty() || sites.back().empty()) return;
  if (program.dialect.encoding == instr::Encoding::kIndexed &&
      program.dialect.version < format::kOldestWrittenIndexedVersion)
    return;
  sites.back()[0].count = 777;
  const auto still_fails = [&](Bytes candidate) {
    const Result<instr::Profile> read = instr::ReadProfile(candidate);
    return read.ok() && std::ranges::any_of(read->records, [&](const instr::Record& record) {
             return std::ranges::any_of(record.sites[kind], [](const instr::ValueSite& site) {
               return std::ranges::count(site, 777U, &instr::ValueCount::count) > 0;
             });
           });
  };
  const instr::Profile left =
      *instr::ReadProfile(reduce::ShrinkInstrProfile(program.File(), still_fails));
  const instr::Record& last = left.records[0];
  Require(left.records.size() == 1 && last.name.text() == "f" && last.counters.size() == 1 &&
              last.sites[kind].size() == 1 && last.sites[kind][0].size() == 1 &&
              last.bitmap.empty() && left.traces.empty(),
          "only one value is left");
}

// A raw file has the flags of its first profile. Any may go but the last that holds `hash`.
std::vector<uint64_t> FlagsThatMayLead(Bytes file, uint64_t hash) {
  constexpr char kValid[] = "each profile of a valid file is read";
  std::vector<uint64_t> flags;
  size_t up_to_hash = 0;
  for (std::optional segment = RequireOk(instr::RawSegment::Open(file), kValid); segment;) {
    flags.push_back(instr::EmptyProfileLike(*segment).flags);
    const instr::RawTable table = RequireOk(instr::ResolveRawTable(*segment), kValid);
    if (std::ranges::count(table.functions, hash, &instr::RawFunction::hash) > 0)
      up_to_hash = flags.size();
    instr::RawValues values;
    RequireOk(instr::ReadRawValues(*segment, table, values), kValid);
    segment = RequireOk(segment->Next(values.end), kValid);
  }
  flags.resize(up_to_hash);
  return flags;
}

void Check(Bytes file) {
  const uint64_t seed = Md5Hash(file);
  if (seed % 32 == 0) CheckTrials(Random(seed));
  if (seed % 4 == 1) CheckMove(Random(seed));
  if (seed % 4 == 2) CheckValue(Random(seed));
  const Result<instr::Profile> profile = instr::ReadProfile(file);
  const bool has_records = profile.ok() && !profile->records.empty();
  const uint64_t hash = has_records ? profile->records.back().hash : 0;
  const auto still_fails = [&](Bytes candidate) {
    const Result<instr::Profile> read = instr::ReadProfile(candidate);
    if (read.ok() != profile.ok()) return false;
    if (!read.ok()) return read.finding().rule == profile.finding().rule;
    return !has_records || std::ranges::count(read->records, hash, &instr::Record::hash) > 0;
  };
  const std::string small = reduce::ShrinkInstrProfile(std::string(file), still_fails);
  Require(still_fails(small), "the reduced file still fails");
  if (has_records && profile->origin.encoding == instr::Encoding::kRaw) {
    Require(instr::ReadProfile(small)->records.size() == 1, "only the one function is left");
  }
  if (!has_records) return;
  const auto [encoding, version, declared] = profile->origin;
  const bool writable =
      encoding == instr::Encoding::kRaw
          ? instr::WriteRaw(*profile, {version}).ok()
          : encoding == instr::Encoding::kIndexed && instr::WriteIndexed(*profile, version).ok();
  if (!writable) return;
  const instr::Profile left = *instr::ReadProfile(small);
  const instr::Record& last = left.records[0];
  const instr::Record least{instr::Name("f"),     hash, {last.counters[0]}, {}, {},
                            last.uniform_counters};
  const std::vector<uint64_t> flags = encoding == instr::Encoding::kRaw
                                          ? FlagsThatMayLead(file, hash)
                                          : std::vector{profile->flags};
  Require(left.records == std::vector{least} && std::ranges::count(flags, left.flags) > 0 &&
              left.traces.empty() && left.binary_ids.empty() && left.vtable_names.empty(),
          "only one counter is left");
  Require(left.origin.encoding == encoding && left.origin.version == version, "the format stays");
}

const Registration kTarget({
    .name = "instr_reduce",
    .covers = "lib/instr/reduce/(instr_profile|raw_file)",
    .run = Check,
    .generate = GenerateProfileFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::instr_reduce
