// Turns one thread's events into records: it decides when to switch buffers, when the deltas need a
// new base, and which calls are too short to keep.

#ifndef PROFVET_FDR_THREAD_LOG_H_
#define PROFVET_FDR_THREAD_LOG_H_

#include "fdr/record_writer.h"
#include "fdr/recorder.h"
#include "fdr/ring.h"

namespace profvet::fdr {

// Not re-entrant. The event functions require that the last call of Follow returned true.
class ThreadLog {
 public:
  // Moves to the recorder's open generation, if it is not there yet. False if there is none.
  bool Follow(const Recorder& recorder, ThreadIdentity identity);
  // Returns the buffer and lets go of the generation.
  void Leave();
  const Ring& ring() const { return *ring_; }

  // The hot path of Function, which may be tried at any time. It does nothing and returns false
  // unless the event takes just one function record in the buffer at hand, or erases one.
  bool TryFunction(Stamp now, wire::FunctionKind kind, uint32_t id) {
    const uint64_t delta = now.tsc - last_tsc_;
    if (now.cpu != cpu_ || delta > wire::kLargestDelta || id > wire::kLargestFunctionId ||
        !ring_->open()) [[unlikely]] {
      return false;
    }
    if (delta < threshold_ && kind != wire::kEntry && erasable_ > 0 &&
        writer_.EndsWithEntryOf(id)) {
      last_tsc_ -= writer_.RemoveFunction();
      --erasable_;
    } else {
      if (!writer_.Fits(wire::kFunctionRecordSize)) [[unlikely]] {
        return false;
      }
      last_tsc_ = now.tsc;
      AppendFunction(kind, id, delta);
    }
    Publish();
    return true;
  }

  // An entry, exit or tail exit.
  void Function(Stamp now, wire::FunctionKind kind, uint32_t id);
  void EntryWithArgument(Stamp now, uint32_t id, uint64_t argument);
  void CustomEvent(Stamp now, const void* data, uint64_t size);
  void TypedEvent(Stamp now, uint16_t type, const void* data, uint64_t size);

 private:
  // Equal to no CPU's number, so that the hot path needs no test for a missing buffer.
  static constexpr uint32_t kNoBuffer = UINT32_MAX;

  void AppendFunction(wire::FunctionKind kind, uint32_t id, uint64_t delta) {
    erasable_ = kind == wire::kEntry ? erasable_ + 1 : 0;
    writer_.Function(kind, id, delta);
  }
  void Publish() { Ring::Publish(slot_, writer_.used()); }

  // Every record off the hot path comes through here. It makes room for `size` bytes, and sees to
  // it that `delta` leads from the buffer's running TSC to `now`. False if the event is dropped.
  bool Prepare(Stamp now, bool representable, uint64_t size, uint64_t& delta);
  bool SwitchBuffer(Stamp now);
  void ReturnBuffer();
  void Event(Stamp now, wire::MetadataTag tag, uint16_t type, const void* data, uint64_t size);

  RecordWriter writer_;
  uint64_t last_tsc_ = 0;
  uint32_t cpu_ = kNoBuffer;
  uint32_t erasable_ = 0;  // How many plain entries the buffer ends with.
  uint64_t threshold_ = 0;
  wire::RingSlot* slot_ = nullptr;
  Ring* ring_ = nullptr;
  ThreadIdentity identity_;
};

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_THREAD_LOG_H_
