#include "xray/io/reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "base/threshold.h"
#include "xray/io/rules.h"

namespace profvet::xray {

void BufferReader::Start(const Buffer& buffer) {
  // Small enough to stay in the first-level cache between the decoder and its consumer.
  constexpr size_t kLargestBatch = 256;
  buffer_ = &buffer;
  bytes_ = window_.Read(buffer.records);
  good_end_ = buffer.records.offset;
  damaged_ = buffer.cut;
  decoder_.emplace(bytes_, buffer.records.offset, log_.header);
  // The first batch must hold the whole preamble, for ThreadReader to see the buffer's time.
  const size_t largest = std::max<size_t>(Threshold(kLargestBatch), 4);
  batch_.resize(std::min(largest, bytes_.size() / wire::kFunctionRecordSize + 1));
}

absl::Span<const Record> BufferReader::Next() {
  if (!decoder_) return {};
  const size_t count = decoder_->Decode(absl::MakeSpan(batch_));
  good_end_ = decoder_->good_end();
  if (count == 0) Finish();
  return {batch_.data(), count};
}

void BufferReader::Finish() {
  if (decoder_->warning()) findings_.Add(log_.Locate(*decoder_->warning(), buffer_));
  const Status status = window_.status().ok() ? decoder_->status() : window_.status();
  const bool typed_events = decoder_->saw_typed_event();
  decoder_.reset();
  if (status.ok()) return;
  damaged_ = true;
  Finding finding = status.finding();
  if (window_.status().ok() && finding.rule == &kTruncated) {
    if (buffer_->cut) return;
    finding = Finding(kBadExtents, finding.message, good_end_);
    if (typed_events) {
      finding.cause =
          "LLVM's logger counts each typed event 16 bytes short, and so cuts the buffer.";
    }
  }
  findings_.Add(log_.Locate(std::move(finding), buffer_));
}

uint64_t BufferReader::SizeOf(const Record& record) const {
  if (log_.basic()) return wire::kBasicRecordSize;
  if (IsFunction(record.kind)) return wire::kFunctionRecordSize;
  return wire::kMetadataRecordSize + (HasPayload(record.kind) ? record.value : 0);
}

Bytes BufferReader::Payload(const Record& event) const {
  return bytes_.substr(event.offset - buffer_->records.offset + wire::kMetadataRecordSize,
                       event.value);
}

absl::Span<const Record> ThreadReader::Next() {
  after_gap_ = false;
  absl::Span<const Record> batch = reader_.Next();
  while (batch.empty() && next_buffer_ < thread_.buffers.size()) {
    after_gap_ |= reader_.damaged();
    reader_.Start(log_.buffers[thread_.buffers[next_buffer_++]]);
    batch = reader_.Next();
    const auto* first = std::ranges::find_if(
        batch, [](const Record& r) { return r.kind == Kind::kNewCpu || IsFunction(r.kind); });
    if (first != batch.end()) CheckTime(*first);
  }
  if (!batch.empty()) last_tsc_ = batch.back().tsc;
  return batch;
}

void ThreadReader::CheckTime(const Record& first) {
  if (first.tsc >= last_tsc_) return;
  const Finding finding(kBadTime,
                        absl::StrCat("starts ", Plural(last_tsc_ - first.tsc, "tick"),
                                     " before the thread's previous records end"),
                        first.offset);
  findings_.Add(log_.Locate(finding, &reader_.buffer()));
}

}  // namespace profvet::xray
