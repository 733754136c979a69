// Asking the kernel whether a file may still be written. SIGIO must be blocked or ignored.

#ifndef PROFVET_COLLECT_LEASES_H_
#define PROFVET_COLLECT_LEASES_H_

#include <string>

namespace profvet::collect {

// Which writers make a file system refuse a read lease, from the least to the most.
enum class LeasesSee {
  kNothing,    // It has no leases, or grants them regardless.
  kOpenFiles,  // As on overlayfs, where a mapping belongs to the file in the layer below.
  kOpenFilesAndMappings,
};

// Finds out by trying, with a file that it makes at `path` and deletes again.
LeasesSee ProbeLeases(const std::string& path);

bool GetsReadLease(const std::string& path);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_LEASES_H_
