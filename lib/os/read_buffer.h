// Reading many files, one after another, as fast as the kernel can copy them.

#ifndef PROFVET_OS_READ_BUFFER_H_
#define PROFVET_OS_READ_BUFFER_H_

#include <cstdlib>
#include <memory>
#include <string>

#include "os/input_file.h"

namespace profvet {

// The memory is reused, so it stays mapped and cached. It is also page-aligned: on AMD processors
// the kernel's copy is three times slower into a buffer that starts 16 bytes into a page, as
// malloc's large blocks do.
class ReadBuffer {
 public:
  // All of a file. The view lives until the next call.
  Result<Bytes> Read(const std::string& path);
  Result<Bytes> Read(const InputFile& file);

 private:
  std::unique_ptr<char, decltype(&std::free)> bytes_{nullptr, std::free};
  size_t capacity_ = 0;
};

}  // namespace profvet

#endif  // PROFVET_OS_READ_BUFFER_H_
