// A Cursor whose reads have names, for messages and for `explain`.

#ifndef PROFVET_SAMPLE_IO_FIELD_CURSOR_H_
#define PROFVET_SAMPLE_IO_FIELD_CURSOR_H_

#include <functional>
#include <string>

#include "base/cursor.h"
#include "base/diagnosis.h"
#include "sample/io/profile.h"

namespace profvet::sample {

class FieldCursor : public Cursor {
 public:
  using Listener = std::function<void(MapEntry)>;

  // `listener` may be null. Otherwise it is told of each field, as an entry of that depth.
  FieldCursor(Cursor cursor, const Listener* listener, int depth)
      : Cursor(std::move(cursor)), listener_(listener), depth_(depth) {}

  bool has_listener() const { return listener_ != nullptr; }
  void set_depth(int depth) { depth_ = depth; }

  uint64_t Number(const char* field) {
    const uint64_t start = offset();
    const uint64_t value = Uleb();
    if (has_listener()) [[unlikely]] {
      TellNumber(start, field, value);
    }
    return value;
  }

  uint64_t Below(uint64_t limit, const char* field) {
    const uint64_t start = offset();
    const uint64_t value = Number(field);
    if (value >= limit) [[unlikely]] {
      FailAbove(limit, field, start, value);
    }
    return value;
  }

  // 0 unless that many items of the least possible size are left.
  uint64_t Count(const char* field, uint64_t least_item_size) {
    const uint64_t count = Number(field);
    return Holds(count, least_item_size) ? count : 0;
  }

  uint32_t Number32(const char* field) { return Below(uint64_t{1} << 32, field); }
  Location ReadLocation() { return {Number32("line offset"), Number32("discriminator")}; }
  uint32_t Word(const char* field);
  uint64_t Fixed(const char* field);
  Bytes String(const char* field);
  Bytes Block(uint64_t size, const char* field);

  // Names all from `start` to here as a part of the file, and gives its end.
  uint64_t TellPart(uint64_t start, const char* part);

  // Fails at the current offset, unless the finding has one.
  void FailHere(Finding finding);

 private:
  void Tell(uint64_t start, const char* field, std::string value);
  void TellNumber(uint64_t start, const char* field, uint64_t value);
  void FailAbove(uint64_t limit, const char* field, uint64_t at, uint64_t value);

  const Listener* listener_;
  int depth_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_FIELD_CURSOR_H_
