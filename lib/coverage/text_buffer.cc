#include "coverage/text_buffer.h"

#include <algorithm>

#include "base/threshold.h"

namespace profvet::coverage {

Status TextBuffer::Flush() {
  if (status_.ok() && size_ > 0) status_ = sink_(text());
  Clear();
  return status_;
}

void TextBuffer::MakeRoom(size_t size) {
  // A piece of this size is still in the processor's cache when the kernel copies it.
  constexpr size_t kPieceSize = 128 << 10;
  if (sink_) status_ = Flush();
  if (capacity_ - size_ >= size) return;
  const size_t capacity =
      std::max(size_ + size, sink_ ? Threshold(kPieceSize) : 2 * capacity_ + 256);
  auto larger = std::make_unique_for_overwrite<char[]>(capacity);
  std::copy_n(bytes_.get(), size_, larger.get());
  bytes_ = std::move(larger);
  capacity_ = capacity;
}

}  // namespace profvet::coverage
