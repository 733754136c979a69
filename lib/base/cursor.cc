#include "base/cursor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/rules.h"

namespace profvet {

Bytes Cursor::CString() {
  const Bytes text = Take(rest().find('\0'));
  Skip(1);
  return text;
}

void Cursor::SkipZeros() { Skip(std::min<uint64_t>(rest().find_first_not_of('\0'), remaining())); }

void Cursor::Seek(uint64_t file_offset) {
  if (!ok()) return;
  if (file_offset < start_ || file_offset - start_ > bytes_.size()) {
    Overrun();
    return;
  }
  position_ = file_offset - start_;
}

void Cursor::Fail(const Rule& rule, uint64_t file_offset, std::string message) {
  if (ok()) Fail(Finding(rule, std::move(message), file_offset));
}

void Cursor::Fail(const Status& status) {
  if (!ok() || status.ok()) return;
  status_ = status;
  bytes_ = bytes_.substr(0, position_);
}

uint64_t Cursor::LongUleb() {
  const uint64_t start = offset();
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = U8();
    if (shift == 63 && byte > 1) break;
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return ok() ? value : 0;
  }
  Fail(kMalformed, start, absl::StrCat("a number in ", part_, " does not fit in 64 bits"));
  return 0;
}

void Cursor::Overrun() {
  if (!ok()) return;
  const uint64_t end = start_ + bytes_.size();
  if (nested_) {
    Fail(kMalformed, offset(),
         absl::StrCat("the content of ", part_, " runs past its stated end at byte ", end));
  } else {
    Fail(kTruncated, end, absl::StrCat("ends at byte ", end, ", inside ", part_));
  }
}

}  // namespace profvet
