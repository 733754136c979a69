#include "fuzz/scenes/program.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fuzz/harness/target.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/text_writer.h"

namespace profvet::fuzz {

Program Program::Generate(Random& random, Dialect dialect, bool with_values) {
  // Only profvet's writer makes true summaries, and it does not write the first version with one.
  if (dialect.encoding == instr::Encoding::kIndexed && dialect.version == format::kIndexedSummary) {
    ++dialect.version;
  }
  Program program{dialect, GenerateProfile(random, dialect), random.U64()};
  std::vector<instr::Record>& records = program.profile.records;
  while (records.size() < 4) {
    std::ranges::move(GenerateProfile(random, dialect).records, std::back_inserter(records));
  }
  for (size_t i = 0; i < records.size(); ++i) {
    // No name is part of another, and no hash is that of a context-sensitive profile by accident.
    records[i].name = instr::Name(absl::StrCat(records[i].name.text(), "_", i, "_"));
    if ((program.profile.flags & format::kContextSensitive) == 0) records[i].hash %= 1L << 60;
    if (!with_values) records[i].sites = {};
  }
  program.profile.binary_ids.resize(std::min<size_t>(program.profile.binary_ids.size(), 1));
  for (std::string& id : program.profile.binary_ids) id = random.String(random.Pick({16, 20}));
  program.RunAgain(random);
  return program;
}

void Program::RunAgain(Random& random) {
  Rerun(profile, random, dialect);
  for (instr::Record& record : profile.records) {
    for (uint64_t& count : record.counters) count %= 200;
    for (auto& sites : record.sites) {
      for (instr::ValueSite& site : sites) {
        site.resize(std::min<size_t>(site.size(), 3));
        for (instr::ValueCount& entry : site) entry.count %= 100;
        instr::SortByCount(site);
      }
    }
  }
  profile.records.back().counters[0] = 1;
}

std::string Program::File(uint32_t load_address) const {
  if (dialect.encoding == instr::Encoding::kText)
    return RequireOk(instr::WriteText(profile), "written");
  if (dialect.encoding == instr::Encoding::kIndexed) {
    if (dialect.version < format::kIndexedSummary) return Encode(profile, dialect, layout_seed);
    return RequireOk(instr::WriteIndexed(profile, dialect.version), "written");
  }
  // The encoder may leave counts that no record claims, which is damage. It may also leave spare
  // bytes after the names and in a value block, which change how other damage is seen.
  for (uint64_t seed = layout_seed;; ++seed) {
    std::string file = Encode(profile, dialect, seed, load_address);
    const instr::RawSegment segment = *instr::RawSegment::Open(file);
    const Bytes counters = segment.BytesOf(segment.sections().counters);
    if (absl::StrContains(counters, "\x08\x07\x06") || absl::StrContains(counters, "\x06\x07\x08"))
      continue;
    if (absl::EndsWith(segment.BytesOf(segment.sections().names), Bytes("\0\0\0\0", 4))) continue;
    uint64_t at = segment.sections().values_offset;
    for (const instr::Record& record : profile.records) {
      uint32_t size = 8;
      for (const auto& sites : record.sites) {
        if (!sites.empty()) size += 8 + (sites.size() + 7) / 8 * 8;
        for (const instr::ValueSite& site : sites) size += 16 * site.size();
      }
      if (size == 8) continue;
      file.erase(at + size, Load<uint32_t>(&file[at], dialect.order) - size);
      Store(&file[at], size, dialect.order);
      at += size;
    }
    return file;
  }
}

}  // namespace profvet::fuzz
