#include "os/read_buffer.h"

#include <new>

namespace profvet {

Result<Bytes> ReadBuffer::Read(const InputFile& file) {
  if (file.size() > kLargestInputFile) return file.ReadAll().status();
  if (file.size() > capacity_) {
    constexpr size_t kPage = 4096;
    bytes_.reset();
    capacity_ = (file.size() + file.size() / 16 + kPage) / kPage * kPage;
    bytes_.reset(static_cast<char*>(std::aligned_alloc(kPage, capacity_)));
    if (bytes_ == nullptr) throw std::bad_alloc();
  }
  RETURN_IF_ERROR(file.ReadAt(0, bytes_.get(), file.size()));
  return Bytes(bytes_.get(), file.size());
}

}  // namespace profvet
