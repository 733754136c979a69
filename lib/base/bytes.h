// Byte strings, and integers stored in them.

#ifndef PROFVET_BASE_BYTES_H_
#define PROFVET_BASE_BYTES_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/string_view.h"

namespace profvet {

// A view of bytes that somebody else owns.
using Bytes = absl::string_view;

// A run of bytes in a file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
  bool operator==(const Extent&) const = default;
};

// Converts between `order` and the host's byte order.
template <typename T>
[[gnu::always_inline]] inline T Reorder(T value, std::endian order) {
  if (order == std::endian::native) return value;
  if constexpr (sizeof(T) == 8) return __builtin_bswap64(value);
  if constexpr (sizeof(T) == 4) return __builtin_bswap32(value);
  if constexpr (sizeof(T) == 2) return __builtin_bswap16(value);
  return value;
}

// Unchecked: only for bytes that a Cursor has handed out.
template <typename T>
[[gnu::always_inline]] inline T Load(const char* at, std::endian order = std::endian::little) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return Reorder(value, order);
}

template <typename T>
void Store(char* at, T value, std::endian order = std::endian::little) {
  value = Reorder(value, order);
  std::memcpy(at, &value, sizeof value);
}

// Builds a binary file in memory.
class ByteWriter {
 public:
  explicit ByteWriter(std::endian order = std::endian::little) : order_(order) {}

  void U8(uint8_t value) { bytes_.push_back(static_cast<char>(value)); }
  void U16(uint16_t value) { Put(value); }
  void U32(uint32_t value) { Put(value); }
  void U64(uint64_t value) { Put(value); }
  void Uleb(uint64_t value) {
    for (; value >= 0x80; value >>= 7) U8(value | 0x80);
    U8(value);
  }
  void Append(Bytes bytes) { bytes_.append(bytes.data(), bytes.size()); }
  void Zeros(size_t count) { bytes_.append(count, '\0'); }
  void PadTo8() { Zeros((8 - size() % 8) % 8); }

  // Overwrites a field that was written earlier.
  template <typename T>
  void Patch(size_t offset, T value) {
    Store(&bytes_[offset], value, order_);
  }

  void Reserve(size_t size) { bytes_.reserve(size); }
  void Clear() { bytes_.clear(); }
  size_t size() const { return bytes_.size(); }
  Bytes bytes() const { return bytes_; }
  std::string Take() { return std::move(bytes_); }

 private:
  template <typename T>
  void Put(T value) {
    value = Reorder(value, order_);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  std::endian order_;
  std::string bytes_;
};

}  // namespace profvet

#endif  // PROFVET_BASE_BYTES_H_
