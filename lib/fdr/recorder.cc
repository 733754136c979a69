#include "fdr/recorder.h"

#include <new>

namespace profvet::fdr {

Ring* Recorder::SpareRing() {
  for (Node* node = nodes_; node != nullptr; node = node->next) {
    if (node->ring.spare()) return &node->ring;
  }
  void* page = MapZeros(sizeof(Node));
  if (page == nullptr) return nullptr;
  nodes_ = new (page) Node{.next = nodes_};
  return &nodes_->ring;
}

bool Recorder::Start(const RingSettings& settings, int file) {
  Retire();
  Ring* ring = SpareRing();
  if (ring == nullptr || !ring->Open(settings, file)) return false;
  current_ = ring;
  return true;
}

void Recorder::Retire() {
  Ring* ring = current();
  if (ring == nullptr) return;
  ring->Close();
  for (uint32_t reason = 0; reason < wire::kDropReasons; ++reason) {
    last_dropped_[reason] = ring->Dropped(static_cast<wire::DropReason>(reason));
  }
  current_ = nullptr;
  ring->Release();
}

// If the ring was reused between the two steps, it is a newer generation, which serves as well.
Ring* Recorder::RetainCurrent() const {
  Ring* ring = current();
  return ring != nullptr && ring->TryRetain() ? ring : nullptr;
}

Ring* Recorder::Join() const {
  // Patched code goes on calling after finalization: spare it the shared reference count.
  if (const Ring* ring = current(); ring == nullptr || !ring->open()) return nullptr;
  return RetainCurrent();
}

void Recorder::CountDrop(wire::DropReason reason) const {
  Ring* ring = Join();
  if (ring == nullptr) return;
  ring->CountDrop(reason);
  ring->Release();
}

uint64_t Recorder::Dropped(wire::DropReason reason) const {
  Ring* ring = RetainCurrent();
  if (ring == nullptr) return last_dropped_[reason];
  const uint64_t dropped = ring->Dropped(reason);
  ring->Release();
  return dropped;
}

}  // namespace profvet::fdr
