#include "fuzz/harness/memory_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/harness/target.h"

namespace profvet::fuzz {

MemoryFile::MemoryFile(Bytes content)
    : fd_(memfd_create("profvet-fuzz", 0)), path_("/proc/self/fd/" + std::to_string(fd_.get())) {
  Require(fd_.valid() && pwrite(fd_.get(), content.data(), content.size(), 0) ==
                             static_cast<ssize_t>(content.size()),
          "the harness can make a file in memory");
}

std::string MemoryFile::Read() const {
  return RequireOk(ReadFile(path_), "the harness can read a file in memory");
}

}  // namespace profvet::fuzz
