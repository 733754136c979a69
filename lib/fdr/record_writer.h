// Appends version 5 records to one buffer. The caller checks for room.

#ifndef PROFVET_FDR_RECORD_WRITER_H_
#define PROFVET_FDR_RECORD_WRITER_H_

#include <stdint.h>
#include <time.h>

#include "fdr/processor.h"
#include "format/xray.h"

namespace profvet::fdr {

namespace wire = format::xray;

// When and where an event happened.
struct Stamp {
  uint64_t tsc = 0;
  uint16_t cpu = 0;
};

struct ThreadIdentity {
  uint32_t process = 0;
  uint32_t thread = 0;
};

class RecordWriter {
 public:
  // Has no room for anything.
  constexpr RecordWriter() = default;
  RecordWriter(char* begin, uint64_t size) : begin_(begin), next_(begin), end_(begin + size) {}

  bool Fits(uint64_t size) const { return size <= static_cast<uint64_t>(end_ - next_); }
  uint64_t used() const { return next_ - begin_; }

  // The only way to open a buffer, so none can lack the base for its deltas.
  void Preamble(ThreadIdentity identity, timespec wall, Stamp now) {
    Metadata(wire::kNewBuffer, identity.thread);
    Metadata(wire::kWallTime, wall.tv_sec, wall.tv_nsec / 1000);
    Metadata(wire::kPid, identity.process);
    NewCpu(now);
  }

  void Extents(uint64_t size) { Metadata(wire::kBufferExtents, size); }
  void NewCpu(Stamp now) { Metadata(wire::kNewCpu, now.cpu | now.tsc << 16, now.tsc >> 48); }
  void TscWrap(uint64_t tsc) { Metadata(wire::kTscWrap, tsc); }
  void Argument(uint64_t value) { Metadata(wire::kCallArgument, value); }

  void Function(wire::FunctionKind kind, uint32_t id, uint64_t delta) {
    Put(wire::FunctionWord(kind, id) | delta << 32);
  }

  // `type` is 0 in a custom event.
  void Event(wire::MetadataTag tag, uint16_t type, uint64_t delta, const void* data,
             uint64_t size) {
    Metadata(tag, size | delta << 32, type);
    CopyPayload(next_, data, size);
    next_ += size;
  }

  // These two require that the last record is a function record.
  bool EndsWithEntryOf(uint32_t id) const {
    return static_cast<uint32_t>(LastWord()) == wire::FunctionWord(wire::kEntry, id);
  }
  // Returns the delta of the record that it removed.
  uint32_t RemoveFunction() {
    const uint32_t delta = LastWord() >> 32;
    next_ -= wire::kFunctionRecordSize;
    return delta;
  }

 private:
  // The 15 bytes after the tag are `low` and then `high`, so padding is always zero.
  void Metadata(wire::MetadataTag tag, uint64_t low, uint64_t high = 0) {
    Put(tag | low << 8);
    Put(low >> 56 | high << 8);
  }

  void Put(uint64_t word) {
    char* const at = next_;
    next_ = at + sizeof word;
    __builtin_memcpy(at, &word, sizeof word);
  }

  uint64_t LastWord() const {
    uint64_t word = 0;
    __builtin_memcpy(&word, next_ - sizeof word, sizeof word);
    return word;
  }

  char* begin_ = nullptr;
  char* next_ = nullptr;
  char* end_ = nullptr;
};

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_RECORD_WRITER_H_
