// The checked reader through which all untrusted binary input goes.

#ifndef PROFVET_BASE_CURSOR_H_
#define PROFVET_BASE_CURSOR_H_

#include <string>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet {

// Failure is sticky: after the first one, reads give zeros and empty views, and status() tells what
// went wrong and where. So a parser reads a group of fields and then checks once. The cursor owns
// nothing; the views that it returns live as long as the bytes that it was given.
class Cursor {
 public:
  // `bytes` reach to the end of the file, and start at byte `start` of it.
  explicit Cursor(Bytes bytes, std::endian order = std::endian::little, uint64_t start = 0)
      : bytes_(bytes), start_(start), order_(order) {}

  // Names what is read next, for messages: "the counters". Must be a literal.
  Cursor& In(const char* part) {
    part_ = part;
    return *this;
  }

  uint8_t U8() { return Read<uint8_t>(); }
  uint16_t U16() { return Read<uint16_t>(); }
  [[gnu::always_inline]] uint32_t U32() { return Read<uint32_t>(); }
  [[gnu::always_inline]] uint64_t U64() { return Read<uint64_t>(); }
  uint64_t Pointer(uint32_t size) { return size == 8 ? U64() : U32(); }
  uint64_t Uleb() {
    if (remaining() > 0 && static_cast<uint8_t>(bytes_[position_]) < 0x80) return U8();
    return LongUleb();
  }
  // Up to the next NUL, which is consumed but not returned.
  Bytes CString();

  // Whether `count` items of `item_size` bytes are left; fails if not. Call it before allocating.
  [[gnu::always_inline]] bool Holds(uint64_t count, uint64_t item_size = 1) {
    uint64_t size = 0;
    if (!__builtin_mul_overflow(count, item_size, &size) && size <= remaining()) return ok();
    Overrun();
    return false;
  }
  [[gnu::always_inline]] Bytes Take(uint64_t count, uint64_t item_size = 1) {
    if (!Holds(count, item_size)) return {};
    const Bytes taken(bytes_.data() + position_, count * item_size);
    position_ += taken.size();
    return taken;
  }
  void Skip(uint64_t count) { Take(count); }
  // Skips to the next multiple of 8 bytes after the file offset `from`.
  void AlignTo8(uint64_t from = 0) { Skip((8 - (offset() - from) % 8) % 8); }
  void SkipZeros();
  void Seek(uint64_t file_offset);

  // Takes `size` bytes as a cursor of their own. Reading past those is `malformed`, not
  // `truncated`, and does not fail this cursor.
  Cursor Sub(uint64_t size) {
    const uint64_t start = offset();
    Cursor sub(Take(size), order_, start);
    sub.nested_ = true;
    sub.part_ = part_;
    if (!ok()) sub.status_ = status_;
    return sub;
  }

  // Records a failure, unless there is one already.
  void Fail(const Rule& rule, uint64_t file_offset, std::string message);
  void Fail(const Status& status);

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }
  uint64_t offset() const { return start_ + position_; }
  uint64_t remaining() const { return bytes_.size() - position_; }
  bool AtEnd() const { return remaining() == 0; }
  Bytes rest() const { return bytes_.substr(position_); }
  std::endian order() const { return order_; }

 private:
  template <typename T>
  [[gnu::always_inline]] T Read() {
    if (remaining() < sizeof(T)) [[unlikely]] {
      Overrun();
      return 0;
    }
    position_ += sizeof(T);
    return Load<T>(bytes_.data() + position_ - sizeof(T), order_);
  }
  uint64_t LongUleb();
  [[gnu::cold]] void Overrun();

  Bytes bytes_;
  uint64_t start_;
  size_t position_ = 0;
  std::endian order_;
  bool nested_ = false;
  const char* part_ = "the data";
  Status status_;
};

}  // namespace profvet

#endif  // PROFVET_BASE_CURSOR_H_
