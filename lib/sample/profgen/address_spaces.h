// Where the program lay in each sampled process.
//
// A sample that has a pid takes the latest mapping of that process. Any other takes the latest
// mapping that its addresses lie in, which tells processes apart if their load addresses differ.

#ifndef PROFVET_SAMPLE_PROFGEN_ADDRESS_SPACES_H_
#define PROFVET_SAMPLE_PROFGEN_ADDRESS_SPACES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "program/object_file.h"
#include "sample/profgen/script.h"

namespace profvet::sample::profgen {

inline constexpr uint64_t kSmallestPage = 4096;

// What is needed to recognise a program among mappings.
struct Image {
  std::vector<std::string> file_names;  // Without folders: as given, and after following links.
  std::string build_id;
  std::vector<program::Segment> code_segments;
  program::AddressRange code;  // From the first of those to the end of the last.
  bool position_independent = false;
};

enum class Owner : uint8_t {
  kProgram,
  kOtherBuild,    // A file of the program's name, with another build ID.
  kOtherProcess,  // The program, in a process that is not the chosen one.
  kOtherFile,
};

struct Placement {
  Owner owner = Owner::kOtherFile;
  uint64_t bias = 0;  // An address in the process, less that address as linked.
};

// perf prints branches as addresses in the process, but frames as offsets in their files. Other
// recorders print addresses for both. `sample` must have branches.
bool HasOffsetsForFrames(const RawSample& sample, const Image& image, uint64_t bias);
// The address in the process of the code at that offset in the program. If there is none, the
// offset is one in another file, and the result is an address outside the program.
uint64_t AddressOfOffset(uint64_t offset, const Image& image, uint64_t bias);

class AddressSpaces {
 public:
  // `image` must outlive this.
  AddressSpaces(const Image& image, std::optional<int64_t> only_pid)
      : image_(image), only_pid_(only_pid) {}

  Owner OwnerOf(const Mapping& mapping) const;
  // False if the mapping makes no difference to any sample.
  bool Add(const Mapping& mapping);
  // Until a mapping of the program is added, it is taken to lie where it was linked.
  Placement Place(const RawSample& sample) const;

 private:
  struct Region {
    uint64_t end = 0;
    Placement placement;
  };

  using Regions = std::map<uint64_t, Region>;  // Disjoint, by start.

  std::optional<uint64_t> BiasOf(const Mapping& mapping) const;
  bool AddOtherFile(const Mapping& mapping);
  static void Paint(Regions& regions, uint64_t start, Region region);
  static const Placement* Find(const Regions& regions, uint64_t address);

  const Image& image_;
  std::optional<int64_t> only_pid_;
  absl::flat_hash_map<int64_t, Placement> by_pid_;
  Regions by_address_;
  absl::flat_hash_map<int64_t, Regions> other_files_;  // Of the processes that `by_pid_` lacks.
};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_ADDRESS_SPACES_H_
