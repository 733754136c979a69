// The bytes of a module's raw profile: making them, and checking that a given profile has them.

#ifndef PROFVET_RUNTIME_CORE_IMAGE_H_
#define PROFVET_RUNTIME_CORE_IMAGE_H_

#include "runtime/core/counts.h"

namespace profvet::runtime {

inline constexpr uint32_t kLargestHeader = format::RawHeaderSize(format::kNewestRawVersion);

// A profile's header, and the offset of each part from the profile's start.
struct Image {
  format::RawHeader header;
  uint64_t binary_ids = 0;
  uint64_t records = 0;
  uint64_t counters = 0;
  uint64_t bitmap = 0;
  uint64_t names = 0;
  uint64_t vtables = 0;
  uint64_t vtable_names = 0;
  uint64_t values = 0;
  uint64_t end = 0;
};

// With a `page` size, the counters and the bitmap have whole pages to themselves.
Image PlanImage(const Module& module, uint64_t value_size, uint64_t page = 0);

// Returns the size.
size_t EncodeHeader(const format::RawHeader& header, char* out);
// False if the bytes are too few.
bool DecodeHeader(uint32_t raw_version, View bytes, format::RawHeader& header);

// Calls `put(offset, bytes)` for all that follows the header, in order. The gaps are zeros.
template <typename Put>
void ForEachPiece(const Module& module, const Image& image, const Counts& counts, const Put& put) {
  put(image.binary_ids, module.binary_ids);
  put(image.records, View(module.records));
  for (uint64_t chunk = 0; chunk < NumChunks(module); ++chunk) {
    const View bytes = ChunkOf(module, counts.counters, chunk);
    if (counts.Uses(chunk)) {
      put(image.counters + chunk * kChunkSize, bytes);
    } else if (module.one_byte()) {
      put(image.counters + chunk * kChunkSize, UnreachedChunk(module).first(bytes.size()));
    }
  }
  put(image.bitmap, View(counts.bitmap, module.bitmap.size()));
  put(image.names, module.names);
  put(image.vtables, module.vtables);
  put(image.vtable_names, module.vtable_names);
  put(image.values, counts.values.bytes);
}

// Writes `image.end` bytes.
void WriteImage(const Module& module, const Image& image, const Counts& counts, char* out);

struct Leniency {
  bool values_optional = false;  // The bytes may end where the value data starts.
  bool records_known = false;    // The records need no comparing.
};

// Null if `bytes` start with a whole profile of this module, which `image` then describes.
// Otherwise says why not.
const char* CheckImage(const Module& module, View bytes, Leniency leniency, Image& image);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_IMAGE_H_
