// One generation of buffers: everything recorded from an initialisation to its flush.
//
//             Take                       Return
//   queue  ---------->  one thread  ---------------->  queue     (oldest first out)
//                       appends records, then stores `used`
//                            |
//   after Close:             v
//   NextPiece reads the first `used` bytes of every buffer, whether held or queued
//
// The storage lives while the recorder or any thread has a reference. The Ring object itself is
// never freed, only reused, so a thread may call TryRetain through a stale pointer.

#ifndef PROFVET_FDR_RING_H_
#define PROFVET_FDR_RING_H_

#include <stdint.h>
#include <time.h>

#include <atomic>

#include "fdr/buffer_queue.h"
#include "fdr/record_writer.h"
#include "profvet/fdr.h"

namespace profvet::fdr {

timespec MonotonicTime();

struct RingSettings {
  uint64_t buffer_size = 0;
  uint32_t buffers = 0;
  uint64_t threshold_ticks = 0;  // Calls shorter than this are erased.
  uint64_t ticks_per_second = 0;
  uint32_t clock_flags = 0;
  profvet_fdr_clock clock = nullptr;  // Null for the TSC.
  timespec (*wall_clock)() = MonotonicTime;

  uint64_t StorageSize() const {
    return sizeof(wire::RingHeader) + buffers * wire::RingStride(buffer_size);
  }
};

// Part of a log: its header, or one buffer with its BufferExtents record.
struct Piece {
  const void* data = nullptr;
  uint64_t size = 0;
};

class Ring {
 public:
  // Maps the storage, from `file` unless that is -1, and gives the caller the first reference.
  // Requires spare(). Sets errno on failure.
  bool Open(const RingSettings& settings, int file);
  bool spare() const { return spare_.load(); }

  bool TryRetain();
  void Release();

  const RingSettings& settings() const { return settings_; }
  bool open() const { return open_.load(); }
  // From now on no buffer is recycled, and each thread finishes at most the event that it is in.
  void Close() { open_.store(false); }
  // For the child of a fork: closes, and swaps the parent's records for private, empty storage.
  void Disown();

  // An emptied buffer, or null if all are held or the ring is closed.
  wire::RingSlot* Take();
  void Return(wire::RingSlot* slot);
  static char* DataOf(wire::RingSlot* slot) { return reinterpret_cast<char*>(slot + 1); }
  static void Publish(wire::RingSlot* slot, uint64_t used) {
    std::atomic_ref(slot->used).store(used, std::memory_order_release);
  }

  void CountDrop(wire::DropReason reason);
  uint64_t Dropped(wire::DropReason reason) const;

  // Reads a closed ring out as a log, oldest buffer first: for one thread at a time. A piece lasts
  // until the next call. After the last comes one without data.
  Piece FirstPiece();
  Piece NextPiece();

 private:
  struct Filled {
    uint64_t sequence;
    uint64_t used;
    wire::RingSlot* slot;
  };

  wire::RingSlot* Slot(uint32_t number) const;
  uint64_t BookkeepingSize() const;

  // Read for every event, so kept apart from what buffer switches write.
  std::atomic<bool> open_ = false;
  RingSettings settings_;
  wire::RingHeader* storage_ = nullptr;

  alignas(64) BufferQueue queue_;
  std::atomic<uint64_t> taken_ = 0;
  std::atomic<uint64_t> references_ = 0;
  std::atomic<bool> spare_ = true;

  // One private mapping holds these two and the queue's cells.
  Filled* filled_ = nullptr;
  char* piece_ = nullptr;
  uint32_t filled_count_ = 0;
  uint32_t next_filled_ = 0;
};

// Zeroed private pages, or null. Unlike malloc, it is safe in a signal handler and after fork.
void* MapZeros(uint64_t size);

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_RING_H_
