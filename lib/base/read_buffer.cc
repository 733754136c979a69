#include "base/read_buffer.h"

#include <sys/mman.h>

#include <new>

namespace profvet {

Result<Bytes> ReadBuffer::Read(const InputFile& file) {
  if (file.size() > kLargestInputFile) return file.ReadAll().status();
  if (file.size() > capacity_) {
    constexpr size_t kHugePage = size_t{2} << 20;
    const size_t alignment = file.size() > kHugePage / 4 ? kHugePage : 4096;
    bytes_.reset();
    capacity_ = (file.size() + file.size() / 8 + alignment) / alignment * alignment;
    bytes_.reset(static_cast<char*>(std::aligned_alloc(alignment, capacity_)));
    if (bytes_ == nullptr) throw std::bad_alloc();
    if (alignment == kHugePage) madvise(bytes_.get(), capacity_, MADV_HUGEPAGE);
  }
  RETURN_IF_ERROR(file.ReadAt(0, bytes_.get(), file.size()));
  return Bytes(bytes_.get(), file.size());
}

}  // namespace profvet
