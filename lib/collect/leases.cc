#include "collect/leases.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "os/descriptor.h"

namespace profvet::collect {
namespace {

// A failure for any other reason, such as a lack of descriptors, shows nothing.
bool IsRefusedForWriter(const std::string& path) { return !GetsReadLease(path) && errno == EAGAIN; }

}  // namespace

bool GetsReadLease(const std::string& path) {
  // Closing gives the lease back.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return file.valid() && fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0;
}

LeasesSee ProbeLeases(const std::string& path) {
  void* mapping = MAP_FAILED;
  bool sees_open_files = false;
  if (const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)); file.valid()) {
    sees_open_files = IsRefusedForWriter(path);
    mapping = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  }
  const bool sees_mappings = mapping != MAP_FAILED && IsRefusedForWriter(path);
  if (mapping != MAP_FAILED) munmap(mapping, 1);
  const bool grants = GetsReadLease(path);
  unlink(path.c_str());
  if (!sees_open_files || !grants) return LeasesSee::kNothing;
  return sees_mappings ? LeasesSee::kOpenFilesAndMappings : LeasesSee::kOpenFiles;
}

}  // namespace profvet::collect
