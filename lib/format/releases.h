// Which profile versions each LLVM release writes.

#ifndef PROFVET_FORMAT_RELEASES_H_
#define PROFVET_FORMAT_RELEASES_H_

#include <stdint.h>

#include "format/indexed.h"
#include "format/raw.h"

namespace profvet::format {

// A release reads exactly its own raw version, and every indexed version up to its own.
struct Release {
  uint32_t llvm;
  uint32_t raw;
  uint32_t indexed;
};

inline constexpr Release kReleases[] = {
    {9, 4, 5},    {10, 5, 5},   {11, 5, 6},   {12, 5, 7},   {13, 7, 7},
    {14, 8, 7},   {15, 8, 8},   {16, 8, 9},   {17, 8, 10},  {18, 9, 11},
    {19, 10, 12}, {20, 10, 12}, {21, 10, 12}, {22, 10, 13}, {23, 11, 14},
};

inline constexpr Release kOldestRelease = kReleases[0];
inline constexpr Release kNewestRelease = kReleases[sizeof kReleases / sizeof(Release) - 1];

static_assert(kOldestRelease.raw == kOldestRawVersion && IsKnownRawVersion(kNewestRelease.raw));
static_assert(kNewestRelease.raw == kNewestRawVersion);
static_assert(kNewestRelease.indexed == kNewestIndexedVersion);

// The oldest release that reads this indexed version, which must be known.
constexpr uint32_t FirstReleaseWithIndexed(uint32_t version) {
  for (const Release& release : kReleases) {
    if (release.indexed >= version) return release.llvm;
  }
  return 0;
}

// Null for a release that the table lacks.
constexpr const Release* FindRelease(uint64_t llvm) {
  for (const Release& release : kReleases) {
    if (release.llvm == llvm) return &release;
  }
  return nullptr;
}

}  // namespace profvet::format

#endif  // PROFVET_FORMAT_RELEASES_H_
