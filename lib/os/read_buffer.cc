#include "os/read_buffer.h"

#include "base/allocation.h"

namespace profvet {

Result<Bytes> ReadBuffer::Read(const std::string& path) {
  Bytes bytes;
  RETURN_IF_ERROR(InputFile::With(path, [&](const InputFile& file) -> Status {
    ASSIGN_OR_RETURN(bytes, Read(file));
    return {};
  }));
  return bytes;
}

Result<Bytes> ReadBuffer::Read(const InputFile& file) {
  if (file.size() > kLargestInputFile) return file.ReadAll().status();
  if (file.size() > capacity_) {
    constexpr size_t kPage = 4096;
    bytes_.reset();
    capacity_ = 0;
    const size_t wanted = (file.size() + file.size() / 16 + kPage) / kPage * kPage;
    bytes_.reset(static_cast<char*>(Allocated(std::aligned_alloc(kPage, wanted))));
    capacity_ = wanted;
  }
  RETURN_IF_ERROR(file.ReadAt(0, bytes_.get(), file.size()));
  return Bytes(bytes_.get(), file.size());
}

}  // namespace profvet
