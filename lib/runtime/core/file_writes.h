// The system calls that put bytes into a file.

#ifndef PROFVET_RUNTIME_CORE_FILE_WRITES_H_
#define PROFVET_RUNTIME_CORE_FILE_WRITES_H_

#include <errno.h>
#include <sys/uio.h>

#include "runtime/core/memory.h"

namespace profvet::runtime {

// The least that any system writes without a break.
inline constexpr uint64_t kWholeWrite = 4096;
inline constexpr char kZeroPage[kWholeWrite] = {};

// Gathers pieces into few system calls. A long gap stays a hole, which reads as zeros. In a sandbox
// the gap is filled, since disk space cannot be reserved for it later.
class GatheredWrites {
 public:
  explicit GatheredWrites(int fd)
      : fd_(fd), pieces_(kMostPieces * sizeof(iovec)), error_(pieces_.ok() ? 0 : ENOMEM) {}

  // `bytes` must stay as they are until the next Flush.
  void Put(uint64_t offset, View bytes);
  // Returns the first errno value so far, or 0. Nothing is written after a failure.
  int Flush();

 private:
  static constexpr int kMostPieces = 64;

  void Push(View bytes);

  int fd_;
  Scratch pieces_;
  int error_;
  int count_ = 0;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
};

// Writes all of it. Returns an errno value, or 0.
int WriteAt(int fd, uint64_t offset, View bytes);
// As pread.
ssize_t ReadAt(int fd, uint64_t offset, Region out);

// Whether the file size limit allows this size. Writing past it would raise SIGXFSZ.
bool MayGrowTo(uint64_t size);

// Finds disk space for a range. False with errno, also where the file system cannot do that.
bool Reserve(int fd, uint64_t offset, uint64_t size);

inline bool IsDiskFull(int error) { return error == ENOSPC || error == EDQUOT; }

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_FILE_WRITES_H_
