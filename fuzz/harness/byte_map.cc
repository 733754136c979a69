#include "fuzz/harness/byte_map.h"

#include "fuzz/harness/target.h"

namespace profvet::fuzz {

void RequireSoundMap(uint64_t file_size, MapPromises also,
                     absl::FunctionRef<void(MapSink)> make_map) {
  uint64_t covered = 0;
  uint64_t previous = 0;
  make_map([&](const MapEntry& entry) {
    Require(!also.in_file_order || entry.extent.offset >= previous, "the map is in file order");
    previous = entry.extent.offset;
    Require(entry.extent.end() <= file_size, "an entry lies in the file");
    if (entry.depth == 0) {
      Require(entry.extent.offset == covered, "the sections leave no gap and do not overlap");
      covered = entry.extent.end();
    }
    Require(!also.nested || entry.extent.end() <= covered, "a field lies inside its section");
  });
  Require(covered == file_size, "the sections reach the end of the file");
}

}  // namespace profvet::fuzz
