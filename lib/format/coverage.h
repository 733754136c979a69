// Versions of the coverage mapping, numbered as LLVM's documents do. A file stores one less.

#ifndef PROFVET_FORMAT_COVERAGE_H_
#define PROFVET_FORMAT_COVERAGE_H_

#include <stdint.h>

namespace profvet::format {

inline constexpr uint32_t kOldestMapping = 4;
inline constexpr uint32_t kNewestMapping = 7;

// Whether a unit's first file name is the compilation folder, to which the others are relative.
constexpr bool MappingHasFolder(uint32_t version) { return version >= 6; }

}  // namespace profvet::format

#endif  // PROFVET_FORMAT_COVERAGE_H_
