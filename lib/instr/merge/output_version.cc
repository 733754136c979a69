#include "instr/merge/output_version.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "format/indexed.h"
#include "format/releases.h"
#include "instr/merge/rules.h"

namespace profvet::merge {
namespace {

constexpr uint32_t kLastUnmaskedVersion = format::kIndexedMaskedHashes - 1;

// Up to ten statements, clang's hash is their six-bit codes side by side, the same in all releases.
bool IsFromMd5(uint64_t hash) {
  constexpr uint64_t kHighestCode = 32;
  if (hash >> 48 == 0) return false;
  for (; hash != 0; hash >>= 6) {
    if (hash % 64 == 0 || hash % 64 > kHighestCode) return true;
  }
  return false;
}

struct Range {
  uint32_t floor = UINT32_MAX;
  uint32_t ceiling = 0;
};

Range CandidatesOf(const instr::Origin& origin) {
  if (origin.encoding == instr::Encoding::kText) {
    return {format::kIndexedVersionForText, format::kNewestIndexedVersion};
  }
  if (origin.encoding == instr::Encoding::kIndexed) {
    const uint32_t version = std::max(origin.version, format::kOldestWrittenIndexedVersion);
    // It may be profvet's own output for a clang 22 program that gave no clue.
    return {version, version == kLastUnmaskedVersion ? format::kIndexedMaskedHashes : version};
  }
  Range range;
  for (const format::Release& release : format::kReleases) {
    if (release.raw != origin.version) continue;
    range = {std::min(range.floor, release.indexed), release.indexed};
  }
  return range;
}

}  // namespace

void Clues::Add(absl::string_view name, uint64_t hash, bool has_bitmap) {
  has_bitmaps |= has_bitmap;
  has_unmasked_hash |= hash >> 60 != 0;
  // rustc masks nothing: one of its hashes has those bits clear only by chance.
  has_masked_hash = has_masked_hash || (IsFromMd5(hash) && !absl::StartsWith(name, "_R"));
}

void Clues::Add(const Clues& other) {
  has_unmasked_hash |= other.has_unmasked_hash;
  has_masked_hash |= other.has_masked_hash;
  has_bitmaps |= other.has_bitmaps;
}

void VersionVotes::Add(const instr::Origin& origin, uint64_t flags, const Clues& clues) {
  Range range = CandidatesOf(origin);
  const bool is_indexed = origin.encoding == instr::Encoding::kIndexed;
  if (clues.has_bitmaps) {
    (format::IndexedHasNewBitmapMeaning(range.ceiling) ? has_new_bitmaps_ : has_old_bitmaps_) =
        true;
  }
  if ((flags & format::kIrLevel) == 0) {
    has_old_hashes_ |= is_indexed && origin.version < format::kOldestWrittenIndexedVersion;
    if (range.floor <= kLastUnmaskedVersion && range.ceiling > kLastUnmaskedVersion) {
      if (clues.has_unmasked_hash || (clues.has_masked_hash && is_indexed)) {
        if (origin.encoding != instr::Encoding::kText) range.ceiling = kLastUnmaskedVersion;
      } else if (clues.has_masked_hash) {
        range.floor = format::kIndexedMaskedHashes;
      }
    }
  }
  lowest_floor_ = std::min(lowest_floor_, range.floor);
  highest_floor_ = std::max(highest_floor_, range.floor);
  lowest_ceiling_ = std::min(lowest_ceiling_, range.ceiling);
}

uint32_t VersionVotes::Choose(uint32_t oldest, Findings& findings) const {
  if (highest_floor_ == 0) return format::kIndexedVersionForText;
  // Every release reads the versions before its own, so the oldest is the one that all can open.
  uint32_t version = std::min(highest_floor_, lowest_ceiling_);
  if (highest_floor_ > lowest_ceiling_ && lowest_ceiling_ < kLastUnmaskedVersion) {
    version = lowest_floor_;
  }
  version = std::max(version, oldest);
  if (has_new_bitmaps_) version = std::max(version, format::kIndexedNewBitmapMeaning);
  if (highest_floor_ > lowest_ceiling_ || version > lowest_ceiling_) {
    findings.Add(
        {kVersionSkew,
         absl::StrCat("the inputs come from different LLVM releases; wrote indexed version ",
                      version, ", the oldest that they call for and that holds their data")});
  }
  if (has_old_hashes_) {
    findings.Add({kVersionSkew,
                  "an input predates indexed version 5, whose front-end hashes differ; clang will "
                  "ignore some of its functions"});
  }
  return version;
}

void VersionVotes::CheckBitmaps(uint32_t version, Findings& findings) const {
  if (format::IndexedHasNewBitmapMeaning(version) ? has_old_bitmaps_ : has_new_bitmaps_) {
    Finding finding(
        kVersionSkew,
        absl::StrCat("MC/DC bitmaps changed their meaning in LLVM 19; in indexed version ", version,
                     ", some of these will be misread"));
    finding.severity = Severity::kWarning;
    findings.Add(std::move(finding));
  }
}

}  // namespace profvet::merge
