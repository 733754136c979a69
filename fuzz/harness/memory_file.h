// Bytes with a path, for code that reads only files.

#ifndef PROFVET_FUZZ_HARNESS_MEMORY_FILE_H_
#define PROFVET_FUZZ_HARNESS_MEMORY_FILE_H_

#include <string>

#include "os/input_file.h"

namespace profvet::fuzz {

// It never touches a disk, and goes with the process however that ends. Children can open it too.
class MemoryFile {
 public:
  explicit MemoryFile(Bytes content = {});

  int descriptor() const { return fd_.get(); }
  const std::string& path() const { return path_; }
  std::string Read() const;

 private:
  Descriptor fd_;
  std::string path_;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_MEMORY_FILE_H_
