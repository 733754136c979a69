// Keeps track of which generation of buffers is the current one.

#ifndef PROFVET_FDR_RECORDER_H_
#define PROFVET_FDR_RECORDER_H_

#include <atomic>

#include "fdr/ring.h"

namespace profvet::fdr {

// Start, Retire and current are for one controlling thread at a time. The rest may be called from
// any thread or signal handler. A recorder is meant to last as long as the process.
class Recorder {
 public:
  // Retires the current generation, if any, and opens a new one. See Ring::Open.
  bool Start(const RingSettings& settings, int file = -1);
  // Closes the current generation and gives up its storage, which goes once no thread holds it.
  void Retire();
  Ring* current() const { return current_.load(); }

  // A reference to the current generation, or null if none is open.
  Ring* Join() const;

  void CountDrop(wire::DropReason reason) const;
  // In the current generation, or else in the last one.
  uint64_t Dropped(wire::DropReason reason) const;

 private:
  struct Node {
    Ring ring;
    Node* next = nullptr;
  };

  Ring* SpareRing();
  Ring* RetainCurrent() const;

  std::atomic<Ring*> current_ = nullptr;
  Node* nodes_ = nullptr;
  std::atomic<uint64_t> last_dropped_[wire::kDropReasons] = {};
};

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_RECORDER_H_
