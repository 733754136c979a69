// Merging in place. Counters are easy: each goes from its old value to its new one at once.
// Value data changes size, so its blocks must move. They are rewritten in batches, from the last to
// the first, and each step also stretches the block before the batch over the gap:
//
//   A B C 0 0 0    the file grows by zeros
//   A B . . . C'   B's size now covers the dots
//   A . B'... C'
//   A'... B'. C'
//
// A step must be whole or nothing, which a write to a file is not. Reading a filled pipe is: the
// kernel does not stop for signals while there is data. So each step reads from a pipe into a
// shared mapping of the file, whose pages are made present first. Where no pipe can be had, in a
// sandbox or for lack of descriptors, a step is a plain copy, and a kill in it can damage the file.

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>

#include "runtime/core/file_update.h"
#include "runtime/core/file_writes.h"
#include "runtime/core/sandbox.h"
#include "runtime/core/value_blocks.h"

namespace profvet::runtime {
namespace {

// Small enough for a pipe of the default size, and for the processor's cache.
constexpr uint64_t kBatchSize = 60 << 10;
constexpr uint64_t kChunksPerWrite = 8;

class MappedProfile {
 public:
  // `size` may reach past the end of the file. With `in_use`, others may be counting in it.
  MappedProfile(int fd, uint64_t start, uint64_t size, bool in_use)
      : fd_(fd),
        in_use_(in_use),
        first_page_(RoundDown(start, PageSize())),
        lead_(start - first_page_) {
    void* pages = mmap(nullptr, lead_ + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                       static_cast<off_t>(first_page_));
    if (pages != MAP_FAILED) pages_ = {static_cast<char*>(pages), lead_ + size};
  }
  MappedProfile(const MappedProfile&) = delete;
  ~MappedProfile() { Unmap(pages_); }

  bool ok() const { return !pages_.empty(); }
  char* at(uint64_t offset) const { return pages_.data() + lead_ + offset; }

  // Finds disk space for a range now, with an errno value for a full disk instead of SIGBUS later.
  int Prepare(uint64_t begin, uint64_t end) const {
    if (begin == end) return 0;
    const uint64_t first = RoundDown(lead_ + begin, PageSize());
    const uint64_t size = lead_ + end - first;
    // Writing the same bytes again fills holes too, but would undo what others count meanwhile.
    if (InSandbox() && !in_use_) {
      return WriteAt(fd_, first_page_ + first, pages_.subspan(first, size));
    }
    if (Populate(&pages_[first], size)) return 0;
    if (errno == EFAULT) return ENOSPC;
    return Reserve(fd_, first_page_ + first, size) || !IsDiskFull(errno) ? 0 : errno;
  }

 private:
  int fd_;
  bool in_use_;
  uint64_t first_page_;
  uint64_t lead_;
  Region pages_;
};

class Pipe {
 public:
  Pipe() = default;
  Pipe(const Pipe&) = delete;
  ~Pipe() {
    if (ends_[0] < 0) return;
    close(ends_[0]);
    close(ends_[1]);
  }

  bool Open(uint64_t capacity) {
    if (InSandbox()) return true;
    if (capacity > INT32_MAX) return false;
    if (pipe2(ends_, O_CLOEXEC | O_NONBLOCK) != 0) return errno == EMFILE || errno == ENFILE;
    return capacity <= PageSize() || fcntl(ends_[0], F_SETPIPE_SZ, static_cast<int>(capacity)) > 0;
  }

  // Copies two pieces at once. Returns an errno value, or 0.
  int CopyWhole(const iovec (&from)[2], const iovec (&to)[2]) const {
    if (ends_[0] < 0) {
      for (const int piece : {1, 0})
        memcpy(to[piece].iov_base, from[piece].iov_base, to[piece].iov_len);
      return 0;
    }
    const auto size = static_cast<ssize_t>(from[0].iov_len + from[1].iov_len);
    errno = EIO;
    return writev(ends_[1], from, 2) == size && readv(ends_[0], to, 2) == size ? 0 : errno;
  }

 private:
  int ends_[2] = {-1, -1};
};

struct Batch {
  uint64_t old_before;  // Where the block before the batch starts, before it moves.
  uint64_t old_start;
  uint64_t new_start;
  uint64_t size;
};

// Any two batches in a row exceed kBatchSize together, which bounds their number.
uint64_t MostBatches(uint64_t size) { return 2 * (size / kBatchSize) + 2; }

std::span<Batch> PlanBatches(const char* stored, View merged, Batch* batches) {
  size_t count = 0;
  uint64_t old_before = 0;
  for (uint64_t old_at = 0, new_at = 0; new_at < merged.size();) {
    const uint64_t size = Load<uint32_t>(&merged[new_at]);
    if (count == 0 || batches[count - 1].size + size > kBatchSize) {
      batches[count++] = {old_before, old_at, new_at, 0};
    }
    batches[count - 1].size += size;
    old_before = old_at;
    old_at += Load<uint32_t>(stored + old_at);
    new_at += size;
  }
  return {batches, count};
}

int MoveBlocks(const Pipe& pipe, std::span<Batch> batches, Region merged, char* stored) {
  for (size_t index = batches.size(); index-- > 0;) {
    const Batch& batch = batches[index];
    const Region bytes = merged.subspan(batch.new_start, batch.size);
    const bool moves = batch.new_start != batch.old_start;
    if (!moves && Equal(stored + batch.new_start, bytes)) continue;
    auto stretched = static_cast<uint32_t>(batch.new_start - batch.old_before);
    const size_t field = moves ? sizeof stretched : 0;
    const int error = pipe.CopyWhole(
        {{&stretched, field}, {bytes.data(), bytes.size()}},
        {{stored + batch.old_before, field}, {stored + batch.new_start, bytes.size()}});
    if (error != 0) return error;
  }
  return 0;
}

Update MergeValues(LockedFile file, const Module& module, View added, const MappedProfile& mapped,
                   Placement& placement) {
  Image& image = placement.image;
  const View stored(mapped.at(image.values), mapped.at(image.end));
  const AddressMap map(module, {module.records.data(), module.vtables.data()},
                       {mapped.at(image.records), mapped.at(image.vtables)});
  Scratch memory(stored.size() + added.size());
  Scratch batch_memory(MostBatches(stored.size() + added.size()) * sizeof(Batch));
  if (!map.ok() || !memory.ok() || !batch_memory.ok()) return {ENOMEM};
  const Region merged(memory.data(), MergeValueData(module, stored, added, &map,
                                                    format::kMaxValuesPerSite, memory.data()));

  const uint64_t end = image.values + merged.size();
  const View rest(mapped.at(image.end), mapped.at(file.size - placement.start));
  if (end > image.end && !IsAll(rest, '\0')) return {.refusal = "other data follows its profile"};
  const std::span<Batch> batches = PlanBatches(stored.data(), merged, batch_memory.As<Batch>());
  uint64_t largest = 0;
  for (const Batch& batch : batches) largest = batch.size > largest ? batch.size : largest;
  Pipe pipe;
  if (merged.size() > UINT32_MAX || !pipe.Open(sizeof(uint32_t) + largest)) {
    return {.refusal = "no pipe is to be had that holds a function's value data"};
  }

  if (const uint64_t size = placement.start + end; size > file.size) {
    if (!MayGrowTo(size)) return {EFBIG};
    if (ftruncate(file.fd, static_cast<off_t>(size)) != 0) return {errno};
  }
  if (const int error = mapped.Prepare(image.values, end)) return {error};
  if (const int error = MoveBlocks(pipe, batches, merged, mapped.at(image.values))) return {error};
  image.end = end;
  return {};
}

int PrepareCounters(const Module& module, const Counts& counts, const MappedProfile& mapped,
                    const Image& image) {
  const auto used = [&](uint64_t chunk) { return counts.Uses(chunk); };
  return ForEachRun(module, UINT64_MAX, used, [&](uint64_t first, uint64_t end) {
    return mapped.Prepare(image.counters + ChunkOffset(module, first),
                          image.counters + ChunkOffset(module, end));
  });
}

// Writing to a page of the file costs a fifth of making it writable in a mapping. But it is no way
// to add to counters that others are changing, and a full disk must not stop it half way.
bool CanWriteCounters(int fd, const Module& module, const Counts& counts, uint64_t offset) {
  return !module.one_byte() && !counts.shared() && MayGrowTo(offset + module.counters.size()) &&
         Reserve(fd, offset, module.counters.size());
}

// A kill cuts a write short only between pages, and so between counters.
int WriteCounters(int fd, const Module& module, const Counts& counts, const char* stored,
                  uint64_t offset, char* sums) {
  const auto used = [&](uint64_t chunk) { return counts.Uses(chunk); };
  return ForEachRun(module, kChunksPerWrite, used, [&](uint64_t first, uint64_t end) {
    const uint64_t start = ChunkOffset(module, first);
    const View added(counts.counters + start, ChunkOffset(module, end) - start);
    SumWords(stored + start, added, sums);
    const int error = WriteAt(fd, offset + start, View(sums, added.size()));
    if (counts.progress != nullptr) counts.progress->chunks = error == 0 ? end : first;
    return error;
  });
}

}  // namespace

Update MergeIntoProfile(LockedFile file, const Module& module, const Counts& counts,
                        MergeOptions options, Placement& placement) {
  if (placement.start >= file.size) return {.refusal = "it is cut short"};
  // Reading a mapping is invisible to inotify. `profvet collect` would take a change to the file
  // without a read for another process's emptying it.
  char first_byte[1];
  ReadAt(file.fd, placement.start, first_byte);
  const uint64_t size = file.size - placement.start;
  const MappedProfile mapped(file.fd, placement.start, size + counts.values.bytes.size(),
                             options.in_use);
  if (!mapped.ok()) return {errno, "it cannot be mapped"};
  const Image& image = placement.image;
  const bool no_sites = counts.values.bytes.empty();
  if (const char* problem = CheckImage(module, View(mapped.at(0), size),
                                       {no_sites, options.records_known}, placement.image)) {
    return {.refusal = problem};
  }
  if (options.page != 0) {
    for (const uint64_t offset : {image.counters, image.bitmap, image.names}) {
      if ((placement.start + offset) % options.page == 0) continue;
      return {.refusal = "it is not laid out for continuous mode"};
    }
  }
  if (options.counters_before != nullptr) {
    Copy(options.counters_before, View(mapped.at(image.counters), module.counters.size()));
  }
  // Disk space is found before the first count is added.
  const uint64_t counters = placement.start + image.counters;
  Scratch sums(std::min(kChunksPerWrite * kChunkSize, module.counters.size()));
  const bool by_writes =
      !options.in_use && sums.ok() && CanWriteCounters(file.fd, module, counts, counters);
  if (const int error = by_writes ? 0 : PrepareCounters(module, counts, mapped, image)) {
    return {error};
  }
  if (const int error = mapped.Prepare(image.bitmap, image.bitmap + module.bitmap.size())) {
    return {error};
  }
  if (counts.values.has_values) {
    const Update update = MergeValues(file, module, counts.values.bytes, mapped, placement);
    if (!update.ok()) return update;
  }
  counts.ValuesStored();
  if (!by_writes) {
    AddCounters(module, counts, mapped.at(image.counters), mapped.at(image.bitmap), options.in_use);
    return {};
  }
  AddBitmap(module, counts, mapped.at(image.bitmap));
  return {WriteCounters(file.fd, module, counts, mapped.at(image.counters), counters, sums.data())};
}

}  // namespace profvet::runtime
