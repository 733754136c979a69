// A first-in, first-out queue of the numbers of the buffers that no thread holds.
//
// It is lock-free in the strict sense: a thread that stops anywhere in Push or Pop, because it was
// preempted or took a signal, holds nobody up. A cell holds a buffer number in its low bits and, in
// the rest, the lap of the position at which it was pushed. So one compare-and-swap both claims a
// position and fills it. There are at least as many cells as buffers, so the queue is never full.
//
// Every access is sequentially consistent, so the order holds on weakly ordered processors too, and
// whoever pops a buffer sees all that its last holder wrote.

#ifndef PROFVET_FDR_BUFFER_QUEUE_H_
#define PROFVET_FDR_BUFFER_QUEUE_H_

#include <stdint.h>

#include <atomic>
#include <bit>

namespace profvet::fdr {

class BufferQueue {
 public:
  using Cell = std::atomic<uint64_t>;

  static constexpr uint64_t CellsFor(uint32_t buffers) { return std::bit_ceil(buffers); }

  // Fills the queue with 0 to buffers - 1. `cells` are CellsFor(buffers) zeros, and stay the
  // caller's.
  void Reset(Cell* cells, uint32_t buffers) {
    cells_ = cells;
    size_ = CellsFor(buffers);
    // Zeroed cells belong to lap 0, so positions start in lap 1.
    head_ = size_;
    tail_ = size_;
    for (uint32_t buffer = 0; buffer < buffers; ++buffer) Push(buffer);
  }

  void Push(uint32_t buffer) {
    for (bool pushed = false; !pushed;) {
      uint64_t tail = tail_.load();
      uint64_t cell = At(tail).load();
      pushed = Lap(cell) + size_ == Lap(tail) &&
               At(tail).compare_exchange_strong(cell, Lap(tail) | buffer);
      // Somebody has filled this position by now. Move on, without waiting for them to do so.
      tail_.compare_exchange_strong(tail, tail + 1);
    }
  }

  // False if the queue is empty.
  bool Pop(uint32_t& buffer) {
    while (true) {
      uint64_t head = head_.load();
      const uint64_t cell = At(head).load();
      if (Lap(cell) + size_ == Lap(head)) return false;
      if (Lap(cell) == Lap(head) && head_.compare_exchange_strong(head, head + 1)) {
        buffer = cell - Lap(cell);
        return true;
      }
    }
  }

 private:
  uint64_t Lap(uint64_t word) const { return word & ~(size_ - 1); }
  Cell& At(uint64_t position) const { return cells_[position & (size_ - 1)]; }

  Cell* cells_ = nullptr;
  uint64_t size_ = 0;
  std::atomic<uint64_t> head_ = 0;
  std::atomic<uint64_t> tail_ = 0;
};

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_BUFFER_QUEUE_H_
