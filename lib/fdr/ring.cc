#include "fdr/ring.h"

#include <string.h>
#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace profvet::fdr {
namespace {

void* MapPages(void* at, uint64_t size, int flags, int file) {
  void* pages = mmap(at, size, PROT_READ | PROT_WRITE, flags, file, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

}  // namespace

void* MapZeros(uint64_t size) { return MapPages(nullptr, size, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

timespec MonotonicTime() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now;
}

uint64_t Ring::BookkeepingSize() const {
  return settings_.buffers * sizeof(Filled) +
         BufferQueue::CellsFor(settings_.buffers) * sizeof(BufferQueue::Cell) +
         wire::kMetadataRecordSize + settings_.buffer_size;
}

bool Ring::Open(const RingSettings& settings, int file) {
  settings_ = settings;
  filled_ = static_cast<Filled*>(MapZeros(BookkeepingSize()));
  if (filled_ == nullptr) return false;
  const uint64_t size = settings.StorageSize();
  void* storage = file < 0 ? MapZeros(size) : MapPages(nullptr, size, MAP_SHARED, file);
  if (storage == nullptr) {
    munmap(filled_, BookkeepingSize());
    return false;
  }
  storage_ = new (storage) wire::RingHeader{.slots = settings.buffers,
                                            .log = {.version = wire::kNewestFdrVersion,
                                                    .mode = wire::kFdrMode,
                                                    .clock_flags = settings.clock_flags,
                                                    .ticks_per_second = settings.ticks_per_second,
                                                    .buffer_size = settings.buffer_size}};
  auto* cells = reinterpret_cast<BufferQueue::Cell*>(filled_ + settings.buffers);
  queue_.Reset(cells, settings.buffers);
  piece_ = reinterpret_cast<char*>(cells + BufferQueue::CellsFor(settings.buffers));
  filled_count_ = next_filled_ = 0;
  taken_ = 0;
  spare_ = false;
  open_ = true;
  references_ = 1;
  return true;
}

bool Ring::TryRetain() {
  uint64_t references = references_.load();
  while (references != 0 && !references_.compare_exchange_weak(references, references + 1)) {
  }
  return references != 0;
}

void Ring::Release() {
  if (references_.fetch_sub(1) != 1) return;
  munmap(storage_, settings_.StorageSize());
  munmap(filled_, BookkeepingSize());
  spare_ = true;
}

void Ring::Disown() {
  Close();
  const wire::FileHeader log = storage_->log;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
  if (MapPages(storage_, settings_.StorageSize(), flags, -1) != nullptr) storage_->log = log;
}

wire::RingSlot* Ring::Slot(uint32_t number) const {
  return reinterpret_cast<wire::RingSlot*>(reinterpret_cast<char*>(storage_ + 1) +
                                           number * wire::RingStride(settings_.buffer_size));
}

wire::RingSlot* Ring::Take() {
  uint32_t number = 0;
  if (!open() || !queue_.Pop(number)) return nullptr;
  wire::RingSlot* slot = Slot(number);
  // Empty it, then look again. A reader closes, then looks at `used`. So either we see the ring
  // closed and write nothing, or the reader does not see the old records.
  std::atomic_ref(slot->used).store(0);
  if (!open()) return nullptr;
  slot->sequence = taken_.fetch_add(1, std::memory_order_relaxed);
  return slot;
}

void Ring::Return(wire::RingSlot* slot) {
  queue_.Push((DataOf(slot) - DataOf(Slot(0))) / wire::RingStride(settings_.buffer_size));
}

void Ring::CountDrop(wire::DropReason reason) {
  std::atomic_ref(storage_->dropped[reason]).fetch_add(1, std::memory_order_relaxed);
}

uint64_t Ring::Dropped(wire::DropReason reason) const {
  return std::atomic_ref(storage_->dropped[reason]).load(std::memory_order_relaxed);
}

Piece Ring::FirstPiece() {
  filled_count_ = next_filled_ = 0;
  for (uint32_t number = 0; number < settings_.buffers; ++number) {
    wire::RingSlot* slot = Slot(number);
    const uint64_t used = std::atomic_ref(slot->used).load();
    if (used > 0) filled_[filled_count_++] = {slot->sequence, used, slot};
  }
  std::sort(filled_, filled_ + filled_count_,
            [](const Filled& a, const Filled& b) { return a.sequence < b.sequence; });

  uint64_t dropped = 0;
  for (uint32_t reason = 0; reason < wire::kDropReasons; ++reason) {
    dropped += Dropped(static_cast<wire::DropReason>(reason));
  }
  wire::FileHeader header = storage_->log;
  header.SetDropped(dropped);
  memcpy(piece_, &header, sizeof header);
  return {piece_, sizeof header};
}

Piece Ring::NextPiece() {
  if (next_filled_ == filled_count_) return {};
  const Filled& filled = filled_[next_filled_++];
  RecordWriter(piece_, wire::kMetadataRecordSize).Extents(filled.used);
  memcpy(piece_ + wire::kMetadataRecordSize, DataOf(filled.slot), filled.used);
  return {piece_, wire::kMetadataRecordSize + filled.used};
}

}  // namespace profvet::fdr
