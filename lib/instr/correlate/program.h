// What a program built with -profile-correlate keeps to itself: which counters belong to whom.

#ifndef PROFVET_INSTR_CORRELATE_PROGRAM_H_
#define PROFVET_INSTR_CORRELATE_PROGRAM_H_

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::correlate {

// One function's share of the counters. Addresses are as linked.
struct Probe {
  uint64_t name_ref = 0;
  uint64_t hash = 0;
  uint64_t counters_address = 0;
  uint64_t bitmap_address = 0;
  uint32_t num_counters = 0;
  uint32_t num_bitmap_bytes = 0;
};

struct Program {
  // From the sections that -profile-correlate=binary leaves.
  static Result<Program> FromSections(const std::string& path);
  // From the DWARF of -profile-correlate=debug-info. `path` may be a separate debug file.
  static Result<Program> FromDebugInfo(const std::string& path);

  // One for each function that the linker kept. The layout of `records` depends on the version.
  std::vector<Probe> Probes(uint32_t raw_version) const;

  std::string path;
  std::string build_id;
  std::endian order = std::endian::little;
  uint32_t pointer_size = 8;
  Extent counters, bitmaps;  // By address.
  std::string names;         // As in a raw file.

  // One or the other.
  std::string records;
  std::vector<Probe> debug_probes;
};

}  // namespace profvet::correlate

#endif  // PROFVET_INSTR_CORRELATE_PROGRAM_H_
