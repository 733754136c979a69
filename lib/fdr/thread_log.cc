#include "fdr/thread_log.h"

namespace profvet::fdr {

bool ThreadLog::Follow(const Recorder& recorder, ThreadIdentity identity) {
  if (ring_ != nullptr && ring_->open()) return true;
  Leave();
  ring_ = recorder.Join();
  if (ring_ == nullptr) return false;
  identity_ = identity;
  threshold_ = ring_->settings().threshold_ticks;
  return true;
}

void ThreadLog::Leave() {
  if (ring_ == nullptr) return;
  ReturnBuffer();
  ring_->Release();
  ring_ = nullptr;
}

void ThreadLog::ReturnBuffer() {
  if (slot_ != nullptr) ring_->Return(slot_);
  slot_ = nullptr;
  writer_ = {};
  cpu_ = kNoBuffer;
}

bool ThreadLog::SwitchBuffer(Stamp now) {
  ReturnBuffer();
  slot_ = ring_->Take();
  if (slot_ == nullptr) return false;
  writer_ = RecordWriter(Ring::DataOf(slot_), ring_->settings().buffer_size);
  writer_.Preamble(identity_, ring_->settings().wall_clock(), now);
  return true;
}

bool ThreadLog::Prepare(Stamp now, bool representable, uint64_t size, uint64_t& delta) {
  if (!representable || size > ring_->settings().buffer_size - wire::kPreambleSize) {
    ring_->CountDrop(wire::kUnfit);
    return false;
  }
  delta = now.tsc - last_tsc_;
  const bool moved = now.cpu != cpu_;
  const bool needs_base = moved || delta > wire::kLargestDelta;
  const bool full = !writer_.Fits(size + (needs_base ? wire::kMetadataRecordSize : 0));
  if (full) {
    if (!SwitchBuffer(now)) {
      if (ring_->open()) ring_->CountDrop(wire::kNoBuffer);
      return false;
    }
  } else if (moved) {
    writer_.NewCpu(now);
  } else if (needs_base) {
    writer_.TscWrap(now.tsc);
  }
  if (full || needs_base) delta = 0;
  last_tsc_ = now.tsc;
  cpu_ = now.cpu;
  erasable_ = 0;
  return true;
}

void ThreadLog::Function(Stamp now, wire::FunctionKind kind, uint32_t id) {
  uint64_t delta = 0;
  if (TryFunction(now, kind, id) ||
      !Prepare(now, id <= wire::kLargestFunctionId, wire::kFunctionRecordSize, delta)) {
    return;
  }
  AppendFunction(kind, id, delta);
  Publish();
}

void ThreadLog::EntryWithArgument(Stamp now, uint32_t id, uint64_t argument) {
  constexpr uint64_t kSize = wire::kFunctionRecordSize + wire::kMetadataRecordSize;
  uint64_t delta = 0;
  if (!Prepare(now, id <= wire::kLargestFunctionId, kSize, delta)) return;
  AppendFunction(wire::kEntryWithArgument, id, delta);
  writer_.Argument(argument);
  Publish();
}

void ThreadLog::Event(Stamp now, wire::MetadataTag tag, uint16_t type, const void* data,
                      uint64_t size) {
  const bool representable = size > 0 && size < wire::kLargestBufferSize;
  uint64_t delta = 0;
  if (!Prepare(now, representable, wire::kMetadataRecordSize + size, delta)) return;
  writer_.Event(tag, type, delta, data, size);
  Publish();
}

void ThreadLog::CustomEvent(Stamp now, const void* data, uint64_t size) {
  Event(now, wire::kCustomEvent, 0, data, size);
}

void ThreadLog::TypedEvent(Stamp now, uint16_t type, const void* data, uint64_t size) {
  Event(now, wire::kTypedEvent, type, data, size);
}

}  // namespace profvet::fdr
