#include "fuzz/generate/encode.h"

#include <algorithm>

#include "base/compression.h"

namespace profvet::fuzz {

std::string Encode(const instr::Profile& profile, const Dialect& dialect, uint64_t seed,
                   uint32_t load_address) {
  Random choices(seed);
  if (dialect.encoding == instr::Encoding::kText) return EncodeText(profile, choices);
  if (dialect.encoding == instr::Encoding::kIndexed) {
    return EncodeIndexed(profile, dialect.version, choices);
  }
  return EncodeRaw(profile, dialect, choices, load_address);
}

Specimen GenerateSpecimen(Random& random, const Dialect& dialect) {
  Specimen specimen{GenerateProfile(random, dialect)};
  instr::Profile& all = specimen.profile;
  if (dialect.encoding == instr::Encoding::kRaw && (all.flags & format::kTemporal) == 0 &&
      !all.records.empty() && random.OneIn(6)) {
    // A second copy of a weak function, which shares the counters of the first.
    all.records.push_back(instr::Record(random.Pick(all.records)));
  }
  specimen.file = Encode(all, dialect, random.Below(1 << 16));
  // The profiles of one file share a trace, whose order would then be a matter of ties.
  if (dialect.encoding != instr::Encoding::kRaw || (all.flags & format::kTemporal) != 0) {
    return specimen;
  }
  for (uint64_t left = random.OneIn(4) ? random.Between(1, 2) : 0; left > 0; --left) {
    instr::Profile next = GenerateProfile(random, dialect);
    next.flags = all.flags;
    Rerun(next, random, dialect);
    specimen.file.append(8 * random.Below(3), '\0');
    specimen.file += Encode(next, dialect, random.Below(1 << 16));
    std::ranges::copy(next.records, std::back_inserter(all.records));
    std::ranges::copy(next.binary_ids, std::back_inserter(all.binary_ids));
    std::ranges::copy(next.vtable_names, std::back_inserter(all.vtable_names));
  }
  if (random.OneIn(8)) specimen.file.append(random.Between(1, 20), '\0');
  return specimen;
}

std::string EncodeNameChunks(std::vector<instr::Name> names, Random& choices) {
  choices.Shuffle(names);
  ByteWriter out;
  while (!names.empty()) {
    std::string plain;
    do {
      if (!plain.empty()) plain += '\x01';
      plain += std::string(names.back().text());
      names.pop_back();
    } while (!names.empty() && !choices.OneIn(3));
    const std::string packed = choices.OneIn(8) ? Deflate(plain) : "";
    out.Uleb(plain.size());
    out.Uleb(packed.size());
    out.Append(packed.empty() ? plain : packed);
    if (choices.OneIn(4)) out.Zeros(choices.Between(1, 7));
  }
  return out.Take();
}

void EncodeIds(const std::vector<std::string>& ids, ByteWriter& out, bool padded) {
  for (const std::string& id : ids) {
    out.U64(id.size());
    out.Append(id + std::string(padded ? -id.size() % 8 : 0, '\0'));
  }
}

std::vector<uint32_t> ShuffledKinds(const instr::Record& record, Random& choices) {
  std::vector<uint32_t> kinds;
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    if (!record.sites[kind].empty()) kinds.push_back(kind);
  }
  if (choices.OneIn(3)) choices.Shuffle(kinds);
  return kinds;
}

void EncodeValueBlock(const instr::Record& record, Random& choices, ByteWriter& out) {
  const std::vector<uint32_t> kinds = ShuffledKinds(record, choices);
  const size_t start = out.size();
  out.U32(0);
  out.U32(kinds.size());
  for (const uint32_t kind : kinds) {
    out.U32(kind);
    out.U32(record.sites[kind].size());
    for (const instr::ValueSite& site : record.sites[kind]) out.U8(site.size());
    out.Zeros(-(out.size() - start) % 8);
    for (const instr::ValueSite& site : record.sites[kind]) {
      for (const instr::ValueCount& entry : site) {
        out.U64(entry.value);
        out.U64(entry.count);
      }
    }
  }
  if (choices.OneIn(10)) out.Zeros(8);
  out.Patch<uint32_t>(start, out.size() - start);
}

}  // namespace profvet::fuzz
