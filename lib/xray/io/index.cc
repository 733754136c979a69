#include "xray/io/index.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "base/saturating.h"
#include "base/threshold.h"
#include "xray/io/decoder.h"
#include "xray/io/rules.h"

namespace profvet::xray {
namespace {

constexpr uint64_t kMetadata = wire::kMetadataRecordSize;

class FdrIndexer {
 public:
  FdrIndexer(Log& log, Findings& findings)
      : log_(log), findings_(findings), window_(log.source, 512), size_(log.source.size()) {}

  Status IndexByExtents() {
    for (uint64_t at = log_.header_size(); at < size_ && window_.status().ok();) {
      at = StartsBuffer(at, 1) ? AddSizedBuffer(at) : SkipStrayBytes(at, FindBuffer(at, size_));
    }
    return window_.status();
  }

  // Version 1: every buffer has the size that the header gives.
  Status IndexByStride() {
    const uint64_t stride = log_.header.buffer_size;
    for (uint64_t at = log_.header_size(); at < size_; at = SaturatingAdd(at, stride)) {
      const Extent extent = {at, std::min(stride, size_ - at)};
      const Buffer& buffer = Add(extent, extent, extent.size < stride);
      if (buffer.cut) ReportTruncated(buffer, stride);
    }
    return window_.status();
  }

  Status IndexSlots(uint32_t slots) {
    const uint64_t capacity = log_.header.buffer_size;
    const uint64_t stride = wire::RingStride(capacity);
    const uint64_t end = log_.header_size() + slots * stride;
    for (uint64_t at = log_.header_size(); at < std::min(end, size_); at += stride) {
      const uint64_t used = Cursor(window_.Read({at, 8})).U64();
      const uint64_t start = at + sizeof(wire::RingSlot);
      if (used == 0 || start > size_) continue;
      // Past its count, a slot holds stale records from before the ring wrapped. They look valid,
      // so if the count is wrong, only the preamble can be trusted.
      const uint64_t trusted = used > capacity ? wire::kPreambleSize : used;
      const Extent records = {start, std::min(trusted, size_ - start)};
      const Buffer& buffer = Add({at, std::min(stride, size_ - at)}, records, records.size < used);
      if (used > capacity) ReportOversize(buffer, used, Severity::kError);
    }
    if (size_ > end) SkipStrayBytes(end, size_);
    if (size_ < end) {
      Report({kTruncated, absl::StrCat("ends at byte ", size_, " of a ring of ", end), size_});
    }
    return window_.status();
  }

 private:
  // Whether the first `records` of BufferExtents, NewBuffer and WallTime are at `at`.
  bool StartsBuffer(uint64_t at, size_t records) {
    return HasBufferTags(window_.Read({at, 3 * kMetadata}), records);
  }

  static bool HasBufferTags(Bytes bytes, size_t records) {
    constexpr char kTags[] = {wire::kBufferExtents, wire::kNewBuffer, wire::kWallTime};
    for (size_t i = 0; i < records; ++i) {
      if (i * kMetadata >= bytes.size() || bytes[i * kMetadata] != kTags[i]) return false;
    }
    return true;
  }

  // The first place in [from, to) where a buffer starts, or else `to`.
  uint64_t FindBuffer(uint64_t from, uint64_t to) {
    for (; from < to; from += scan_step_) {
      const Bytes bytes = window_.Read({from, scan_step_ + 3 * kMetadata});
      const uint64_t count = std::min({scan_step_, to - from, bytes.size()});
      for (uint64_t i = 0; i < count; ++i) {
        if (HasBufferTags(bytes.substr(i), 3)) return from + i;
      }
    }
    return to;
  }

  // Returns where the buffer ends.
  uint64_t AddSizedBuffer(uint64_t at) {
    Cursor extents(window_.Read({at, kMetadata}), std::endian::little, at);
    extents.In("a BufferExtents record").U8();
    const uint64_t stated = extents.U64();
    extents.Skip(7);
    if (!extents.ok()) {
      Report(extents.status().finding());
      return size_;
    }
    const uint64_t start = at + kMetadata;
    const uint64_t stated_end = SaturatingAdd(start, stated);
    // The stated size is trusted if a buffer starts where it ends. If not, one may start earlier.
    const bool confirmed = stated_end == size_ || StartsBuffer(stated_end, 2);
    const uint64_t end = confirmed ? stated_end : FindBuffer(start, std::min(stated_end, size_));
    const Buffer& buffer = Add({at, end - at}, {start, end - start}, end < stated_end);
    if (buffer.cut && end == size_) {
      ReportTruncated(buffer, stated);
    } else if (buffer.cut) {
      Report({kBadExtents,
              absl::StrCat("states ", Plural(stated, "byte"), ", but the next buffer starts after ",
                           end - start),
              at},
             &buffer);
    } else if (log_.header.buffer_size != 0 && stated > log_.header.buffer_size) {
      ReportOversize(buffer, stated, Severity::kWarning);
    }
    return end;
  }

  uint64_t SkipStrayBytes(uint64_t from, uint64_t to) {
    bool zeros = true;
    for (uint64_t at = from; zeros && at < to; at += scan_step_) {
      zeros =
          window_.Read({at, std::min(scan_step_, to - at)}).find_first_not_of('\0') == Bytes::npos;
    }
    Finding finding(
        kStrayBytes,
        absl::StrCat(Plural(to - from, zeros ? "zero byte" : "byte"), " outside any buffer"), from);
    if (zeros) finding.severity = Severity::kWarning;
    Report(std::move(finding));
    return to;
  }

  const Buffer& Add(Extent extent, Extent records, bool cut) {
    Buffer buffer{.number = log_.buffers.size(), .extent = extent, .records = records, .cut = cut};
    const Extent start = {records.offset, std::min<uint64_t>(records.size, wire::kPreambleSize)};
    Record preamble[4];
    const size_t count =
        Decoder(window_.Read(start), start.offset, log_.header).Decode(absl::MakeSpan(preamble));
    for (const Record& record : absl::MakeSpan(preamble, count)) {
      if (record.kind == Kind::kNewBuffer) buffer.thread = record.id;
      if (record.kind == Kind::kPid) buffer.process = record.id;
      if (record.kind == Kind::kWallTime) {
        buffer.wall_microseconds =
            SaturatingAdd(SaturatingMultiply(record.value, 1'000'000), record.id);
      }
      if (record.kind != Kind::kNewCpu) continue;
      buffer.first_tsc = record.tsc;
      break;
    }
    return log_.buffers.emplace_back(buffer);
  }

  void ReportTruncated(const Buffer& buffer, uint64_t stated) {
    Report({kTruncated,
            absl::StrCat("the file ends after ", buffer.records.size, " of its ", stated, " bytes"),
            size_},
           &buffer);
  }

  void ReportOversize(const Buffer& buffer, uint64_t stated, Severity severity) {
    Finding finding(kBadExtents,
                    absl::StrCat("states ", stated, " bytes, but the header's buffer size is ",
                                 log_.header.buffer_size),
                    buffer.extent.offset);
    finding.severity = severity;
    Report(std::move(finding), &buffer);
  }

  void Report(Finding finding, const Buffer* buffer = nullptr) {
    findings_.Add(log_.Locate(std::move(finding), buffer));
  }

  Log& log_;
  Findings& findings_;
  Window window_;
  uint64_t size_;
  uint64_t scan_step_ = Threshold(4096);
};

bool SameThread(const BasicRecord& a, const BasicRecord& b) {
  return a.thread == b.thread && a.process == b.process;
}

bool TakesArgument(const BasicRecord& previous, const BasicRecord& argument) {
  const Kind kind = previous.record.kind;
  return SameThread(previous, argument) && previous.record.id == argument.record.id &&
         (IsEntry(kind) || kind == Kind::kArgument);
}

}  // namespace

Status IndexFdrLog(Log& log, Findings& findings) {
  FdrIndexer indexer(log, findings);
  return log.header.version == 1 ? indexer.IndexByStride() : indexer.IndexByExtents();
}

Status IndexRing(Log& log, uint32_t slots, Findings& findings) {
  return FdrIndexer(log, findings).IndexSlots(slots);
}

// Records have one size here, so a bad one is left out and costs no other.
Status IndexBasicLog(Log& log, Findings& findings) {
  constexpr uint64_t kLongestRun = 1 << 16;
  Window window(log.source, kLongestRun);
  std::optional<BasicRecord> previous;
  for (uint64_t at = log.header_size(); at < log.source.size(); at += wire::kBasicRecordSize) {
    Cursor cursor(window.Read({at, wire::kBasicRecordSize}), std::endian::little, at);
    RETURN_IF_ERROR(window.status());
    std::optional<BasicRecord> basic = ReadBasicRecord(cursor.In("a record"), log.header.version);
    const bool argument = basic && basic->record.kind == Kind::kArgument;
    if (!cursor.ok()) {
      findings.Add(log.Locate(cursor.status().finding()));
    } else if (!basic) {
      findings.Add(log.Locate({kBadRecord, "a record has an unknown type or kind", at}));
    } else if (argument && !(previous && TakesArgument(*previous, *basic))) {
      findings.Add(log.Locate({kRecordOrder,
                               absl::StrCat("thread ", basic->thread, ": an argument of function ",
                                            basic->record.id, " does not follow its entry"),
                               at}));
      basic.reset();
    } else {
      if (!previous || !SameThread(*previous, *basic) ||
          (!argument && log.buffers.back().records.size >= Threshold(kLongestRun))) {
        log.buffers.push_back({.number = log.buffers.size(),
                               .records = {at, 0},
                               .process = basic->process,
                               .thread = basic->thread});
      }
      Buffer& run = log.buffers.back();
      run.records.size += wire::kBasicRecordSize;
      run.extent = run.records;
    }
    previous = basic;
  }
  return {};
}

}  // namespace profvet::xray
