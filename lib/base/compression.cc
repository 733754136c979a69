#include "base/compression.h"

#include <libdeflate.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "base/allocation.h"
#include "base/rules.h"

namespace profvet {

std::string Deflate(Bytes plain) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      Allocated(libdeflate_alloc_compressor(6)), libdeflate_free_compressor);
  std::string packed(libdeflate_zlib_compress_bound(compressor.get(), plain.size()), '\0');
  packed.resize(libdeflate_zlib_compress(compressor.get(), plain.empty() ? "" : plain.data(),
                                         plain.size(), packed.data(), packed.size()));
  return packed;
}

Result<std::string> Inflate(Bytes packed, uint64_t plain_size, uint64_t offset) {
  constexpr uint64_t kHighestDeflateRatio = 1032;
  if (!packed.empty() && plain_size / kHighestDeflateRatio <= packed.size()) {
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
        Allocated(libdeflate_alloc_decompressor()), libdeflate_free_decompressor);
    std::string plain(plain_size, '\0');
    if (libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), plain.data(),
                                   plain.size(), nullptr) == LIBDEFLATE_SUCCESS) {
      return plain;
    }
  }
  return Finding(
      kMalformed,
      absl::StrCat(packed.size(), " compressed bytes do not inflate to the stated ", plain_size),
      offset);
}

}  // namespace profvet
