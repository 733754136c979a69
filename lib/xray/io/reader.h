// Streams the records of an open log, in batches. Damage goes into the findings and ends only the
// buffer that has it. The log and the findings must outlive a reader.

#ifndef PROFVET_XRAY_IO_READER_H_
#define PROFVET_XRAY_IO_READER_H_

#include <optional>
#include <vector>

#include "xray/io/decoder.h"
#include "xray/io/log.h"

namespace profvet::xray {

class BufferReader {
 public:
  BufferReader(const Log& log, Findings& findings)
      : log_(log), findings_(findings), window_(log.source) {}
  BufferReader(const BufferReader&) = delete;

  void Start(const Buffer& buffer);
  // Empty at the end of the buffer. The records last until the next call.
  absl::Span<const Record> Next();

  const Buffer& buffer() const { return *buffer_; }
  // With its payload.
  uint64_t SizeOf(const Record& record) const;
  Bytes Payload(const Record& event) const;
  // All the records that Next has returned, as they are in the file.
  Bytes GoodBytes() const { return bytes_.substr(0, good_end_ - buffer_->records.offset); }
  // Once Next has come to the end: whether records were lost.
  bool damaged() const { return damaged_; }

 private:
  void Finish();

  const Log& log_;
  Findings& findings_;
  Window window_;
  const Buffer* buffer_ = nullptr;
  Bytes bytes_;
  std::optional<Decoder> decoder_;
  std::vector<Record> batch_;
  uint64_t good_end_ = 0;
  bool damaged_ = false;
};

// One thread's buffers, oldest first.
class ThreadReader {
 public:
  ThreadReader(const Log& log, const Thread& thread, Findings& findings)
      : log_(log), thread_(thread), findings_(findings), reader_(log, findings) {}

  // Empty at the end of the thread. A batch never spans buffers.
  absl::Span<const Record> Next();
  // Whether records were lost just before the latest batch.
  bool after_gap() const { return after_gap_; }
  const BufferReader& buffer_reader() const { return reader_; }

 private:
  void CheckTime(const Record& first);

  const Log& log_;
  const Thread& thread_;
  Findings& findings_;
  BufferReader reader_;
  size_t next_buffer_ = 0;
  bool after_gap_ = false;
  uint64_t last_tsc_ = 0;
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_READER_H_
