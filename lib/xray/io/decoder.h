// Decodes and verifies the records of one buffer. Every reader of XRay logs goes through this.

#ifndef PROFVET_XRAY_IO_DECODER_H_
#define PROFVET_XRAY_IO_DECODER_H_

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "base/cursor.h"
#include "xray/io/record.h"

namespace profvet::xray {

// A basic-mode record, which also names its thread.
struct BasicRecord {
  Record record;
  uint32_t thread = 0;
  uint32_t process = 0;
};

// Always consumes one record's bytes. Nothing if its type or kind is unknown.
std::optional<BasicRecord> ReadBasicRecord(Cursor& cursor, uint16_t version);

class Decoder {
 public:
  // `records` start at byte `offset` of the file, after any BufferExtents record.
  Decoder(Bytes records, uint64_t offset, const wire::FileHeader& header);

  // Fills the start of `batch` and returns how many. 0 at the end, or at the first error: records
  // have no markers, so nothing after one can be trusted.
  size_t Decode(absl::Span<Record> batch);

  // `truncated` if the bytes end inside a record or the preamble.
  const Status& status() const { return cursor_.status(); }
  // The first thing that is odd but does not stop decoding.
  const std::optional<Finding>& warning() const { return warning_; }
  // Where the last good record ends.
  uint64_t good_end() const { return good_end_; }
  bool saw_typed_event() const { return saw_typed_event_; }

 private:
  // What may come next.
  enum class Stage { kNewBuffer, kWallTime, kPid, kNewCpu, kBody, kFiller };

  size_t DecodeFunctions(absl::Span<Record> batch);
  bool DecodeOne(Record& record);
  bool DecodeBasic(Record& record);
  void ReadMetadata(Record& record);
  void ReadEvent(Cursor& fields, Record& record);
  void CheckOrder(const Record& record);
  void CheckPreamble(const Record& record);
  void SetTime(const Record& record);
  void Warn(const Rule& rule, uint64_t offset, std::string message);

  Cursor cursor_;
  uint16_t version_;
  bool basic_;
  Stage stage_ = Stage::kNewBuffer;
  Kind previous_ = Kind::kNewBuffer;
  uint64_t tsc_ = 0;
  uint16_t cpu_ = 0;
  uint64_t good_end_;
  bool saw_typed_event_ = false;
  std::optional<Finding> warning_;
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_DECODER_H_
