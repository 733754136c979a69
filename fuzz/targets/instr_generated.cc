// Property: a valid file of any version and layout, made by the independent encoders, is accepted
// and decodes to the profile that it was made from. A known damage is refused by its rule, at its
// place, with its numbers, function and advice.

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/rules.h"
#include "fuzz/generate/encode.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/raw_segment.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"

namespace profvet::fuzz::instr_generated {
namespace {

using absl::StrCat;

void Refusal(Bytes file, const Rule& rule, uint64_t offset, const std::string& message,
             FindingDetails details = {}) {
  details.offset = offset;
  RequireSameFindings(FindingsOf(instr::ReadProfile(file).status()),
                      {Expected(rule, message, details)}, "damage is refused for what it is");
}

template <typename T>
std::string With(std::string file, uint64_t at, T value, std::endian order = std::endian::little) {
  Store(&file[at], value, order);
  return file;
}

void CutRaw(Random& random, const instr::RawSegment& raw) {
  const uint64_t values = raw.sections().values_offset;
  const auto& [name, member] = random.Pick(instr::kRawSectionNames);
  const Extent section = raw.sections().*member;
  const bool after = section.size == 0 || random.OneIn(3);
  const uint64_t cut = after ? section.end() : section.offset + random.Below(section.size);
  if (cut == 0 || cut == values) return;
  std::string inside = after ? "the padding" : name;
  for (const auto& [next, next_member] : instr::kRawSectionNames) {
    const Extent extent = raw.sections().*next_member;
    if (extent.offset == cut && extent.size > 0) inside = next;
  }
  const char* at_least = (raw.flags() & format::kIrLevel) != 0 ? "at least " : "";
  const std::string whole = inside == "the header" ? "" : StrCat(" of ", at_least, values);
  Refusal(raw.file().substr(0, cut), kTruncated, cut,
          StrCat("ends at byte ", cut, whole, ", inside ", inside));
}

void DamageRawHeader(Random& random, const std::string& file, const instr::RawSegment& raw) {
  const auto with = [&](uint64_t at, uint64_t value) { return With(file, at, value, raw.order()); };
  const auto [version, cause, remedy] =
      random.Pick<std::tuple<uint64_t, const char*, const char*>>({{0, "version 0", "salvage"},
                                                                   {1, "older than", "Merge it"},
                                                                   {3, "older than", "Merge it"},
                                                                   {6, "development", "Merge it"},
                                                                   {12, "", ""}});
  Refusal(with(8, version), instr::kUnknownVersion, 8,
          StrCat("raw version ", version, "; profvet reads 4, 5, 7, 8, 9, 10, 11"),
          {.cause = cause, .remedy = remedy});
  const uint64_t num_records = raw.version() < 7 ? 16 : 24;
  Refusal(with(num_records, uint64_t{1} << 43), kMalformed, 0,
          "the section sizes in the header add up to more than 256 TiB");
  if (const uint64_t odd = random.Between(1, 7); raw.version() >= 8) {
    Refusal(with(16, odd), kMalformed, 16,
            StrCat("the binary IDs take ", odd, " bytes, not a multiple of 8"));
  }
  if (const Extent ids = raw.sections().binary_ids; ids.size > 0 && raw.version() >= 8) {
    Refusal(with(ids.offset, 0), kMalformed, ids.offset, "a binary ID has length 0");
  }
  if (raw.header().num_records > 0) {
    Refusal(with(num_records, 0), instr::kNeedsCorrelation, 0,
            StrCat(raw.header().num_counters, " counters, but no function records"));
  }
  const size_t junk = random.Between(1, 12);
  Refusal(file + std::string(junk, 'x'), instr::kTrailingData, file.size(),
          StrCat(junk, " bytes that are no profile follow"));
  const Dialect other{.version = raw.version() == 5 ? 4U : 5U, .order = raw.order()};
  Refusal(file + Encode({}, other, 0), instr::kTrailingData, file.size(),
          raw.pointer_size() == 4 ? "a profile of another byte order or pointer width follows"
                                  : StrCat("a profile of raw version ", other.version,
                                           " follows one of version ", raw.version()));
}

// `block` is where the value data of `record` starts.
void DamageValues(Random& random, const std::string& file, uint64_t block, std::endian order,
                  const FindingDetails& record) {
  const auto size = Load<uint32_t>(&file[block], order);
  const auto kinds = Load<uint32_t>(&file[block + 4], order);
  const uint32_t wrong = random.Pick({0, 7, 9, 12});
  Refusal(With(file, block, wrong, order), kMalformed, block,
          StrCat("a value block claims ", wrong, " bytes and ", kinds, " kinds"), record);
  Refusal(With(file, block + 4, 4U, order), kMalformed, block,
          StrCat("a value block claims ", size, " bytes and 4 kinds"), record);
  if (kinds == 0) return;
  Refusal(With(file, block + 8, 3U, order), kMalformed, block + 8,
          "value kind 3 is unknown or repeated", record);
  Refusal(With(file, block, 16U, order), kMalformed, block + 16,
          StrCat("the content of the value data runs past its stated end at byte ", block + 16),
          record);
}

void DamageRaw(Random& random, const std::string& file, const instr::Profile& profile) {
  const instr::RawSegment raw = *instr::RawSegment::Open(file);
  CutRaw(random, raw);
  DamageRawHeader(random, file, raw);
  if (raw.header().num_records == 0) return;
  const uint64_t index = random.Below(raw.header().num_records);
  const instr::RawRecord record = raw.RecordAt(index);
  FindingDetails named{.function = std::string(profile.records[index].name.text())};
  const uint64_t size = raw.RecordOffset(index) + raw.record_fields().num_counters;
  Refusal(With(file, size, raw.timestamp_counters(), raw.order()), kMalformed, size,
          StrCat("record ", index, " has no counters"), named);
  const auto overrun = [&](const char* what, uint32_t field, Extent section, uint64_t start,
                           uint32_t unit) {
    const uint32_t count = (section.end() - start) / unit + 1;
    Refusal(With(file, raw.RecordOffset(index) + field, count, raw.order()),
            instr::kPointerOutOfRange, raw.RecordOffset(index),
            StrCat("record ", index, " puts ", count * unit, " bytes of ", what, " at offset ",
                   start - section.offset, " of a section of ", section.size, " bytes"),
            named);
  };
  overrun("counters", raw.record_fields().num_counters, raw.sections().counters,
          raw.CountersOf(record)->offset, raw.counter_size());
  if (record.num_bitmap_bytes > 0) {
    overrun("bitmap", raw.record_fields().num_bitmap_bytes, raw.sections().bitmaps,
            raw.BitmapOf(record)->offset, 1);
  }
  uint64_t block = raw.sections().values_offset;
  for (uint64_t i = 0; i < index; ++i) {
    if (raw.RecordAt(i).HasValueBlock()) block += Load<uint32_t>(&file[block], raw.order());
  }
  if (!record.HasValueBlock()) return;
  DamageValues(random, file, block, raw.order(), named);
  const uint64_t cut = block + random.Below(2);
  if (cut == raw.sections().values_offset) {
    named.cause = "continuous mode";
    named.remedy = "-disable-vp";
  }
  Refusal(file.substr(0, cut), kTruncated, cut,
          StrCat("ends at byte ", cut, ", inside the value data"), named);
}

void DamageIndexed(Random& random, const std::string& file) {
  const instr::IndexedFile indexed = *instr::IndexedFile::Open(file);
  const format::IndexedHeader& header = indexed.header();
  const uint64_t table = header.directory_offset;
  const uint64_t buckets = indexed.buckets_offset();
  const uint32_t version = random.Pick({0, 15});
  Refusal(With(file, 8, version), instr::kUnknownVersion, 8,
          StrCat("indexed version ", version, "; profvet reads 1 to 14"));
  Refusal(With(file, 24, 1), kMalformed, 24, "hash type 1 is not MD5");
  Refusal(With(file, 32, buckets - 1), kMalformed, 32,
          StrCat("the hash table is said to be at byte ", buckets - 1, ", before the records"));
  if (const std::string heap = With(file, 8, header.version | format::kMemProf);
      indexed.version() >= 8) {
    Refusal(heap, kUnsupported, 8, "the profile has a MemProf section, which is not supported");
  } else {
    Require(RequireOk(instr::ReadProfile(With(heap, 15, uint8_t(heap[15] | 0x88))), "old flags")
                    .flags == header.version - indexed.version(),
            "flags that are newer than the file are ignored");
  }
  Refusal(file.substr(0, table), kTruncated, table,
          StrCat("ends at byte ", table, ", inside the hash table"));
  if (indexed.version() >= 9 && Load<uint64_t>(&file[header.binary_ids_offset]) > 0) {
    const uint64_t id = header.binary_ids_offset + 8;
    Refusal(With(file, id, uint64_t{0}), kMalformed, id, "a binary ID has length 0");
  }
  std::vector<instr::IndexedRecord> records;
  RequireOk(indexed.ForEachRecord([&](const auto& it) { records.push_back(it); }), "records");
  if (records.empty()) return;
  const uint64_t cut = random.Between(buckets, table - 1);
  if (cut < records.back().extent.end()) {
    Refusal(file.substr(0, cut), kTruncated, cut,
            StrCat("ends at byte ", cut, " of more than ", table, ", inside the function records"));
  }
  Refusal(With(file, table, uint64_t{3}), kMalformed, table,
          "the hash table has 3 buckets, not a power of two");
  Refusal(With(file, table + 8, uint64_t{0}), kMalformed, buckets,
          "the hash table counts 0 names, but more records follow");
  const instr::IndexedRecord& record = random.Pick(records);
  const FindingDetails named{.function = std::string(record.name)};
  Refusal(With(file, record.bucket_offset, uint16_t{0}), kMalformed, record.bucket_offset,
          "a bucket has no items");
  if (indexed.version() < 3) return;
  Refusal(With(file, record.extent.offset + 8, uint64_t{0}), kMalformed, record.extent.offset,
          "the record has no counters", named);
  if (indexed.version() > 10) return;
  DamageValues(random, file, record.counters.end() - file.data(), std::endian::little, named);
}

// The last line of each ending is wrong, or is not followed by what it announces.
void DamageText(Random& random, std::string file) {
  const bool first = random.OneIn(4);
  const std::string name = random.Pick({"f", "f:1:1"});
  const auto [ending, message] = random.Pick<std::pair<std::string, std::string>>(
      {{"x", "expected the function hash, found 'x'"},
       {"1\n0", "the record has no counters"},
       {"1\nx", "expected the number of counters, found 'x'"},
       {"1\n2\n5", "the file ends here, before a counter"},
       {"1\n1\n-1", "expected a counter, found '-1'"},
       {"1\n1\n5\n$2\n255\n256", "bitmap byte 256 is above 255"},
       {"1\n1\n5\n0", "found 0"},
       {"1\n1\n5\n4", "found 4"},
       {"1\n1\n5\n1\n3", "value kind 3 is unknown or repeated"},
       {"1\n1\n5\n2\n1\n1\n0\n1", "value kind 1 is unknown or repeated"},
       {"1\n1\n5\n1\n0\n1\n2\ng:1\n:7", "expected VALUE:COUNT, found ':7'"},
       {"1\n1\n5\n1\n0\n1\n1\n7", "expected VALUE:COUNT, found '7'"},
       {"1\n1\n5\n1\n1\n1\n1\ng:7", "expected a size before the colon, found 'g'"}});
  file = StrCat(first ? "" : file + "e\n1\n1\n1\n", name, "\n", ending);
  const bool like_samples = first && name != "f" && ending == "x";
  Refusal(
      file, kBadText, file.rfind('\n') + 1,
      message.starts_with("found")
          ? message +
                " after the last counter, where a name or a number of value kinds (1 to 3) belongs"
          : message,
      {.function = name,
       .remedy = like_samples                      ? "--sample"
                 : message.starts_with("the file") ? "Compare"
                                                   : "",
       .line = std::ranges::count(file, '\n') + 1});
}

void CheckFlagLines(Random& random) {
  std::string file;
  uint64_t flags = 0;
  bool front_end = false;
  for (uint64_t left = random.Between(1, 3); left > 0; --left) {
    const std::string flag = random.Pick({"ir", "fe", "entry_first", "not_entry_first"});
    file += ":" + flag + "\n";
    front_end |= flag == "fe";
    if (flag == "ir") flags |= format::kIrLevel;
    if (flag.ends_with("first")) flags &= format::kIrLevel;
    if (flag == "entry_first") flags |= format::kEntryFirst;
  }
  const instr::Profile read = RequireOk(instr::ReadProfile(file), "flags alone are a profile");
  Require(read.flags == flags &&
              read.origin.declares_front_end == (front_end && (flags & format::kIrLevel) == 0),
          "later flags undo earlier ones, and :ir outweighs :fe");
}

void CheckForeignFiles(Random& random) {
  const std::string rest = random.OneIn(2) ? "" : "\n1\n1\n1\n";
  const std::string unknown = "not a raw, indexed or text profile";
  Refusal("\177ELF" + rest, kUnknownFormat, 0, "this is a program or library, not a profile");
  Refusal("\1a" + rest, kUnknownFormat, 0, unknown);
  Refusal("\x81rforpm\xff" + rest, kUnsupported, 0,
          "this is a MemProf heap profile, which is not supported");
  Refusal("\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53" + rest, kUnknownFormat, 0,
          "this is a sample profile, not an instrumentation profile", {.remedy = "--sample"});
  const size_t zeros = random.Between(7, 9);
  Refusal(std::string(zeros, '\0') + rest, kUnknownFormat, 0,
          zeros < 8 ? unknown : "the file starts with zeros instead of a header");
  const size_t letters = random.Between(62, 65);
  Require(
      instr::DetectEncoding(random.Pick({"a", "\t"}) + std::string(letters - 1, 'a') + '\0').ok() ==
              (letters >= 64) &&
          instr::DetectEncoding(random.Pick({"\xff\xfe", "\xfe\xff"}) + std::string(2, '\0')).ok(),
      "a zero among the first 64 bytes means that a file is no text, unless it is UTF-16");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  Random damage(Md5Hash(choices));
  const Dialect dialect = GenerateDialect(random);
  const Specimen specimen = GenerateSpecimen(random, dialect);
  const instr::Profile read =
      RequireOk(instr::ReadProfile(specimen.file), "a generated file is accepted");
  RequireSameContent(read, specimen.profile, "a generated file decodes to its model");
  Require(read.origin.encoding == dialect.encoding && read.origin.version == dialect.version,
          "the reader reports the encoding and version");
  if (dialect.encoding == instr::Encoding::kRaw) DamageRaw(damage, specimen.file, read);
  if (dialect.encoding == instr::Encoding::kIndexed) DamageIndexed(damage, specimen.file);
  if (dialect.encoding != instr::Encoding::kText) return;
  DamageText(damage, specimen.file);
  CheckFlagLines(damage);
  CheckForeignFiles(damage);
}

const Registration kTarget({
    .name = "instr_generated",
    .covers = "lib/instr/io/(.*reader|raw_(segment|table|values))",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::instr_generated
