// Finding the one flipped bit in a raw header by trying each.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "instr/check/rules.h"
#include "instr/io/raw_header.h"
#include "instr/salvage/raw_repair.h"

namespace profvet::salvage {
namespace {

// A test that is quick enough to make for every bit.
bool HeaderFits(Bytes file, Extent extent) {
  if (!instr::HasRawMagic(file.substr(extent.offset))) return false;
  const auto segment = instr::RawSegment::Open(file.substr(0, extent.end()), extent.offset);
  if (!segment.ok() || !segment->CheckComplete().ok()) return false;
  const uint64_t records = segment->header().num_records;
  const Bytes names = segment->BytesOf(segment->sections().names);
  if (records == 0 || names.empty() || names[0] == '\0') return false;
  return segment->CountersOf(segment->RecordAt(0)).ok() &&
         segment->CountersOf(segment->RecordAt(records - 1)).ok() &&
         check::SplitNameChunks(names).back().whole;
}

}  // namespace

RawRepair RepairHeaderBit(std::string& file, check::RawPart& part, check::LayoutCache& cache) {
  if (HeaderFits(file, part.extent)) return {};
  const auto flip = [&](uint64_t bit) { file[part.extent.offset + bit / 8] ^= 1 << bit % 8; };
  const uint64_t header_size = format::RawHeaderSize(format::kNewestRawVersion);
  constexpr int kMostTrials = 24;
  int trials = 0;
  std::vector<uint64_t> cures;
  // If the sections do not fit as it is, setting a bit after the version cannot make them fit.
  const bool too_large = !part.segment || part.IsCut();
  for (uint64_t bit = 0; bit < 8 * std::min(header_size, part.extent.size); ++bit) {
    if (too_large && bit >= 128 && (file[part.extent.offset + bit / 8] & 1 << bit % 8) == 0)
      continue;
    flip(bit);
    if (HeaderFits(file, part.extent) && ++trials <= kMostTrials) {
      const check::RawPart cured = check::ExaminePart(file, part.extent, cache);
      if (cured.findings.empty() && cured.values.end == part.extent.end()) cures.push_back(bit);
    }
    flip(bit);
  }
  if (cures.size() != 1 || trials > kMostTrials) return {};
  flip(cures[0]);
  check::RawPart cured = check::ExaminePart(file, part.extent, cache);
  const auto fields = instr::RawHeaderFieldsOf(cured.segment->version());
  const char* field =
      cures[0] / 64 < fields.size() ? fields[cures[0] / 64].name : "the first record";
  cured.findings.Add(
      {check::kFlippedBit,
       absl::StrCat("bit ", cures[0] % 8, " of this byte, in ", field, ", is flipped"),
       part.extent.offset + cures[0] / 8});
  part = std::move(cured);
  return {.detail = absl::StrCat("one bit of ", field, " put right")};
}

}  // namespace profvet::salvage
