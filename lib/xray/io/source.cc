#include "xray/io/source.h"

#include <algorithm>

namespace profvet::xray {

Result<Source> Source::Open(const std::string& path) {
  Source source("", path);
  ASSIGN_OR_RETURN(source.file_, InputFile::Open(path));
  return source;
}

Bytes Window::Read(Extent extent) {
  if (!status_.ok() || extent.offset >= source_->size()) return {};
  const uint64_t left = source_->size() - extent.offset;
  extent.size = std::min(extent.size, left);
  if (!source_->file_) return Bytes(source_->bytes_).substr(extent.offset, extent.size);
  if (extent.offset < held_.offset || extent.end() > held_.end()) {
    held_ = {extent.offset, std::clamp(read_ahead_, extent.size, left)};
    if (bytes_.size() < held_.size) bytes_.resize(held_.size);
    status_ = source_->file_->ReadAt(held_.offset, bytes_.data(), held_.size);
    if (!status_.ok()) return {};
  }
  return Bytes(bytes_).substr(extent.offset - held_.offset, extent.size);
}

}  // namespace profvet::xray
