#include "fuzz/generate/inputs.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "format/indexed.h"
#include "fuzz/generate/encode.h"
#include "fuzz/harness/mutators.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"

namespace profvet::fuzz {
namespace {

// One that an encoding may take for something else.
void GiveOddName(instr::Record& record, Random& random) {
  const std::string odd =
      random.Pick<std::string>({"", "12", "$3", "$s", "# x", ":ir", "a,b", "a ", " a", "a\nb",
                                "a\x01z", "\xff", "\t", "\xef\xbb\xbf", "** External Symbol **"});
  record.name = instr::Name(random.OneIn(2) ? odd : absl::StrCat(odd, record.name.text()));
}

void MutateRecord(instr::Record& record, Random& random) {
  std::vector<instr::ValueSite>& sites = random.Pick(record.sites);
  switch (random.Below(7)) {
    case 0:
      GiveOddName(record, random);
      break;
    case 1:
      record.hash = random.Interesting();
      break;
    case 2:
      record.counters.resize(random.Between(1, 40), 1);
      break;
    case 3:
      record.bitmap.resize(random.Below(12), 0x81);
      break;
    case 4:
      sites.resize(random.Below(10));
      break;
    case 5:
      if (sites.empty()) sites.emplace_back();
      random.Pick(sites).resize(random.Pick({0, 1, 2, 255, 256}), {0, random.Interesting()});
      break;
    default: {
      const uint64_t count = random.Interesting();
      random.Pick(record.counters) = count;
    }
  }
}

void MutateContent(instr::Profile& profile, Random& random) {
  std::vector<instr::Record>& records = profile.records;
  if (records.empty()) return;
  switch (random.Below(8)) {
    case 0:
      records.erase(records.begin() + random.Below(records.size()));
      break;
    case 1:
      records.push_back(instr::Record(random.Pick(records)));
      break;
    case 2:
      profile.flags ^= uint64_t{1} << random.Between(55, 63);
      break;
    case 3:
      profile.vtable_names.push_back(random.Pick(records).name);
      break;
    case 4:  // Odd names sort first, so it takes two for one to follow a record.
      for (int i = 0; i < 2; ++i) GiveOddName(random.Pick(records), random);
      break;
    default:
      MutateRecord(random.Pick(records), random);
  }
}

std::optional<std::string> Reencode(Bytes file, Random& random) {
  Result<instr::Profile> profile = instr::ReadProfile(file);
  if (!profile.ok()) return std::nullopt;
  MutateContent(*profile, random);
  Dialect dialect = GenerateDialect(random, profile->origin.encoding);
  if (!random.OneIn(4)) dialect.version = profile->origin.version;
  if (dialect.encoding == instr::Encoding::kText) return EncodeText(*profile, random);
  Result<std::string> written =
      dialect.encoding == instr::Encoding::kIndexed
          ? instr::WriteIndexed(*profile, dialect.version)
          : instr::WriteRaw(
                *profile, {dialect.version, dialect.pointer_size, dialect.order, random.OneIn(4)});
  return written.ok() ? std::optional(*std::move(written)) : std::nullopt;
}

// Aims at one section, so that the small ones get their share.
std::string MutateRawSection(const instr::RawSegment& segment, Random& random) {
  const Extent extent = segment.sections().*random.Pick(instr::kRawSectionNames).member;
  const Bytes section = segment.BytesOf(extent);
  std::string file(segment.file());
  if (section.size() < 8) return MutateFields(file, random);
  std::string changed = MutateFields(section, random);
  changed.resize(section.size());
  return file.replace(extent.offset, section.size(), changed);
}

}  // namespace

std::string GenerateRawFile(Random& random) {
  return GenerateSpecimen(random, GenerateDialect(random, instr::Encoding::kRaw)).file;
}

std::string GenerateIndexedFile(Random& random) {
  return GenerateSpecimen(random, GenerateDialect(random, instr::Encoding::kIndexed)).file;
}

std::string GenerateTextFile(Random& random) {
  return GenerateSpecimen(random, GenerateDialect(random, instr::Encoding::kText)).file;
}

std::string GenerateProfileFile(Random& random) {
  return GenerateSpecimen(random, GenerateDialect(random)).file;
}

std::string MutateProfileFile(Bytes file, Random& random) {
  if (random.OneIn(3)) {
    if (std::optional<std::string> changed = Reencode(file, random)) return *std::move(changed);
  }
  if (const auto segment = instr::RawSegment::Open(file); segment.ok() && random.OneIn(2)) {
    return MutateRawSection(*segment, random);
  }
  if (Cursor(file).U64() == format::kIndexedMagic && random.OneIn(2)) {
    // Nothing inside the buckets is aligned.
    const size_t skew = random.Below(8);
    return absl::StrCat(file.substr(0, skew), MutateFields(file.substr(skew), random));
  }
  return file.find('\0') == Bytes::npos ? MutateLines(file, random) : MutateFields(file, random);
}

std::vector<std::string> ProfileDictionary() {
  std::vector<std::string> words = {":ir\n",
                                    ":fe\n",
                                    ":csir\n",
                                    ":entry_first\n",
                                    ":not_entry_first\n",
                                    ":instrument_loop_entries\n",
                                    ":single_byte_coverage\n",
                                    ":temporal_prof_traces\n",
                                    "** External Symbol **:1\n",
                                    "$1\n",
                                    "18446744073709551615\n",
                                    "\r\n",
                                    "\xef\xbb\xbf",
                                    "\xff\xfe",
                                    "\177ELF",
                                    "\xff\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53",
                                    "\x81rforpm\xff"};
  for (const uint64_t magic : {format::kRawMagic64, format::kRawMagic32, format::kIndexedMagic}) {
    for (const std::endian order : {std::endian::little, std::endian::big}) {
      Store(words.emplace_back(8, '\0').data(), magic, order);
    }
  }
  return words;
}

}  // namespace profvet::fuzz
