#include "runtime/core/file_writes.h"

#include <fcntl.h>
#include <sys/resource.h>

namespace profvet::runtime {

void GatheredWrites::Put(uint64_t offset, View bytes) {
  if (bytes.empty()) return;
  if (offset < end_ || offset - end_ > kWholeWrite || count_ + 2 > kMostPieces) Flush();
  if (count_ == 0) start_ = end_ = offset;
  if (offset != end_) Push(View(kZeroPage, offset - end_));
  Push(bytes);
}

int GatheredWrites::Flush() {
  for (iovec* next = pieces_; error_ == 0 && count_ > 0;) {
    ssize_t done = pwritev(fd_, next, count_, static_cast<off_t>(start_));
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return error_ = done < 0 ? errno : ENOSPC;
    start_ += done;
    for (; count_ > 0 && static_cast<size_t>(done) >= next->iov_len; --count_) {
      done -= static_cast<ssize_t>(next++->iov_len);
    }
    if (count_ > 0) *next = {static_cast<char*>(next->iov_base) + done, next->iov_len - done};
  }
  count_ = 0;
  return error_;
}

void GatheredWrites::Push(View bytes) {
  end_ += bytes.size();
  if (count_ > 0) {
    iovec& last = pieces_[count_ - 1];
    if (static_cast<char*>(last.iov_base) + last.iov_len == bytes.data()) {
      last.iov_len += bytes.size();
      return;
    }
  }
  pieces_[count_++] = {const_cast<char*>(bytes.data()), bytes.size()};
}

bool MayGrowTo(uint64_t size) {
  rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

bool Reserve(int fd, uint64_t offset, uint64_t size) {
  return fallocate(fd, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset), static_cast<off_t>(size)) ==
         0;
}

}  // namespace profvet::runtime
