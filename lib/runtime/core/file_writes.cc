#include "runtime/core/file_writes.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "runtime/core/sandbox.h"

namespace profvet::runtime {
namespace {

bool Seek(int fd, uint64_t offset) { return lseek(fd, static_cast<off_t>(offset), SEEK_SET) >= 0; }

// May write only the first of the pieces.
ssize_t WriteSome(int fd, uint64_t offset, const iovec* pieces, int count) {
  if (!InSandbox()) return pwritev(fd, pieces, count, static_cast<off_t>(offset));
  return Seek(fd, offset) ? write(fd, pieces->iov_base, pieces->iov_len) : -1;
}

int WritePieces(int fd, uint64_t offset, iovec* next, int count) {
  while (count > 0) {
    ssize_t done = WriteSome(fd, offset, next, count);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return done < 0 ? errno : ENOSPC;
    offset += done;
    for (; count > 0 && static_cast<size_t>(done) >= next->iov_len; --count) {
      done -= static_cast<ssize_t>(next++->iov_len);
    }
    if (count > 0) *next = {static_cast<char*>(next->iov_base) + done, next->iov_len - done};
  }
  return 0;
}

}  // namespace

int WriteAt(int fd, uint64_t offset, View bytes) {
  iovec piece = {const_cast<char*>(bytes.data()), bytes.size()};
  return WritePieces(fd, offset, &piece, bytes.empty() ? 0 : 1);
}

ssize_t ReadAt(int fd, uint64_t offset, Region out) {
  if (!InSandbox()) return pread(fd, out.data(), out.size(), static_cast<off_t>(offset));
  return Seek(fd, offset) ? read(fd, out.data(), out.size()) : -1;
}

void GatheredWrites::Put(uint64_t offset, View bytes) {
  while (InSandbox() && count_ > 0 && offset > end_ + kWholeWrite) Put(end_, kZeroPage);
  if (bytes.empty() || !pieces_.ok()) return;
  if (count_ == 0 || offset < end_ || offset - end_ > kWholeWrite) {
    Flush();
    start_ = end_ = offset;
  } else if (count_ + 2 > kMostPieces) {
    Flush();
    start_ = end_;
  }
  if (offset != end_) Push(View(kZeroPage, offset - end_));
  Push(bytes);
}

int GatheredWrites::Flush() {
  if (error_ == 0) error_ = WritePieces(fd_, start_, pieces_.As<iovec>(), count_);
  count_ = 0;
  return error_;
}

void GatheredWrites::Push(View bytes) {
  end_ += bytes.size();
  if (count_ > 0) {
    iovec& last = pieces_.As<iovec>()[count_ - 1];
    if (static_cast<char*>(last.iov_base) + last.iov_len == bytes.data()) {
      last.iov_len += bytes.size();
      return;
    }
  }
  pieces_.As<iovec>()[count_++] = {const_cast<char*>(bytes.data()), bytes.size()};
}

bool MayGrowTo(uint64_t size) {
  rlimit limit;
  return InSandbox() || getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

bool Reserve(int fd, uint64_t offset, uint64_t size) {
  errno = ENOSYS;
  return !InSandbox() && fallocate(fd, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                                   static_cast<off_t>(size)) == 0;
}

}  // namespace profvet::runtime
