#include "xray/io/decoder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "xray/io/rules.h"

namespace profvet::xray {

absl::string_view KindName(Kind kind) {
  static constexpr absl::string_view kNames[] = {
      "Entry",      "Exit",         "TailExit",   "EntryWithArgument", "CustomEvent",
      "TypedEvent", "CallArgument", "NewBuffer",  "WallTime",          "Pid",
      "NewCPUId",   "TSCWrap",      "EndOfBuffer"};
  return kNames[static_cast<size_t>(kind)];
}

std::optional<BasicRecord> ReadBasicRecord(Cursor& cursor, uint16_t version) {
  Record record{.offset = cursor.offset()};
  Cursor fields(cursor.Take(wire::kBasicRecordSize));
  const uint16_t type = fields.U16();
  const uint8_t cpu = fields.U8();
  const uint8_t kind = fields.U8();
  record.id = fields.U32();
  if (type == wire::kBasicFunction && kind <= wire::kEntryWithArgument) {
    record.kind = static_cast<Kind>(kind);
    record.cpu = cpu;
    record.tsc = fields.U64();
  } else if (type == wire::kBasicArgument) {
    record.kind = Kind::kArgument;
  } else {
    return std::nullopt;
  }
  const uint32_t thread = fields.U32();
  const uint32_t process = fields.U32();
  if (type == wire::kBasicArgument) record.value = fields.U64();
  if (!fields.ok()) return std::nullopt;
  // Before version 3 the process id's place was padding.
  return BasicRecord{record, thread, version >= 3 ? process : 0};
}

Decoder::Decoder(Bytes records, uint64_t offset, const wire::FileHeader& header)
    : cursor_(records, std::endian::little, offset),
      version_(header.version),
      basic_(header.mode == wire::kBasicMode),
      good_end_(offset) {}

size_t Decoder::Decode(absl::Span<Record> batch) {
  size_t count = 0;
  while (count < batch.size() && cursor_.ok() && stage_ != Stage::kFiller) {
    if (stage_ == Stage::kBody) count += DecodeFunctions(batch.subspan(count));
    if (count == batch.size()) break;
    if (!(basic_ ? DecodeBasic(batch[count]) : DecodeOne(batch[count]))) break;
    good_end_ = cursor_.offset();
    previous_ = batch[count++].kind;
  }
  return count;
}

// Nearly all of a log is runs of function records.
size_t Decoder::DecodeFunctions(absl::Span<Record> batch) {
  constexpr uint64_t kMetadataOrBadKind = 0b1001;
  const Bytes rest = cursor_.rest();
  const size_t most = std::min(batch.size(), rest.size() / wire::kFunctionRecordSize);
  const uint64_t start = cursor_.offset();
  const uint16_t cpu = cpu_;
  uint64_t tsc = tsc_;
  size_t count = 0;
  for (; count < most; ++count) {
    const size_t at = count * wire::kFunctionRecordSize;
    const auto word = Load<uint64_t>(rest.data() + at);
    if ((word & kMetadataOrBadKind) != 0) break;
    tsc += word >> 32;
    batch.data()[count] = {static_cast<Kind>(word >> 1 & 3),
                           cpu,
                           static_cast<uint32_t>(word) >> 4,
                           tsc,
                           word >> 32,
                           start + at};
  }
  if (count == 0) return 0;
  cursor_.Skip(count * wire::kFunctionRecordSize);
  good_end_ = cursor_.offset();
  previous_ = batch[count - 1].kind;
  tsc_ = tsc;
  return count;
}

bool Decoder::DecodeBasic(Record& record) {
  if (cursor_.AtEnd()) return false;
  const std::optional<BasicRecord> basic = ReadBasicRecord(cursor_, version_);
  if (!basic) {
    cursor_.Fail(kBadRecord, good_end_, "a record has an unknown type or kind");
    return false;
  }
  record = basic->record;
  if (record.kind != Kind::kArgument) SetTime(record);
  record.tsc = tsc_;
  record.cpu = cpu_;
  return true;
}

bool Decoder::DecodeOne(Record& record) {
  record = {.cpu = cpu_, .tsc = tsc_, .offset = cursor_.offset()};
  if (cursor_.AtEnd()) {
    if (stage_ != Stage::kBody) cursor_.In("the preamble").Skip(1);
    return false;
  }
  if ((cursor_.rest()[0] & 1) != 0) {
    ReadMetadata(record);
  } else {
    // DecodeFunctions has taken every function record that is whole, known and in its place.
    const uint64_t kind = cursor_.In("a function record").U64() >> 1 & 7;
    if (kind > wire::kEntryWithArgument) {
      cursor_.Fail(kBadRecord, record.offset,
                   absl::StrCat("a function record has the unknown kind ", kind));
    }
    record.kind = static_cast<Kind>(kind);
  }
  if (cursor_.ok()) CheckOrder(record);
  return cursor_.ok();
}

void Decoder::ReadMetadata(Record& record) {
  saw_typed_event_ |= cursor_.rest()[0] == wire::kTypedEvent;
  Cursor fields(cursor_.In("a metadata record").Take(wire::kMetadataRecordSize));
  switch (const uint8_t tag = fields.U8()) {
    case wire::kNewBuffer:
    case wire::kPid:
      record.kind = tag == wire::kPid ? Kind::kPid : Kind::kNewBuffer;
      record.id = fields.U32();
      break;
    case wire::kEndOfBuffer:
      record.kind = Kind::kEndOfBuffer;
      break;
    case wire::kNewCpu:
      record.kind = Kind::kNewCpu;
      record.cpu = fields.U16();
      record.tsc = fields.U64();
      SetTime(record);
      break;
    case wire::kTscWrap:
      record.kind = Kind::kTscWrap;
      record.tsc = fields.U64();
      SetTime(record);
      break;
    case wire::kWallTime:
      record.kind = Kind::kWallTime;
      record.value = fields.U64();
      record.id = fields.U32();
      if (record.id >= 1'000'000) {
        Warn(kBadTime, record.offset,
             absl::StrCat("the wall time has ", record.id, " microseconds"));
      }
      break;
    case wire::kCallArgument:
      record.kind = Kind::kArgument;
      record.value = fields.U64();
      break;
    case wire::kCustomEvent:
    case wire::kTypedEvent:
      record.kind = tag == wire::kTypedEvent ? Kind::kTypedEvent : Kind::kCustomEvent;
      ReadEvent(fields, record);
      break;
    case wire::kBufferExtents:
      cursor_.Fail(kRecordOrder, record.offset, "a BufferExtents record stands inside the buffer");
      break;
    default:
      cursor_.Fail(kBadRecord, record.offset,
                   absl::StrCat("a metadata record has the unknown kind ", tag >> 1));
  }
}

void Decoder::ReadEvent(Cursor& fields, Record& record) {
  const auto size = static_cast<int32_t>(fields.U32());
  if (version_ >= 5 || record.kind == Kind::kTypedEvent) {
    tsc_ += static_cast<int32_t>(fields.U32());
    if (tsc_ < record.tsc) Warn(kBadTime, record.offset, "an event's tick delta is negative");
    record.tsc = tsc_;
  } else {
    record.tsc = fields.U64();
    if (version_ == 4) record.cpu = fields.U16();
  }
  if (record.kind == Kind::kTypedEvent) record.id = fields.U16();
  if (size <= 0) {
    cursor_.Fail(kBadRecord, record.offset, absl::StrCat("an event has a size of ", size));
    return;
  }
  record.value = size;
  cursor_.In("an event's payload").Skip(size);
}

void Decoder::SetTime(const Record& record) {
  if (record.tsc < tsc_) {
    Warn(kBadTime, record.offset, "time goes back by " + Plural(tsc_ - record.tsc, "tick"));
  }
  tsc_ = record.tsc;
  cpu_ = record.cpu;
}

void Decoder::CheckOrder(const Record& record) {
  if (stage_ != Stage::kBody) {
    CheckPreamble(record);
    return;
  }
  const Kind kind = record.kind;
  if (kind == Kind::kEndOfBuffer && version_ == 1) {
    stage_ = Stage::kFiller;
  } else if (kind == Kind::kArgument && !IsEntry(previous_) && previous_ != Kind::kArgument) {
    cursor_.Fail(kRecordOrder, record.offset,
                 absl::StrCat("CallArgument follows ", KindName(previous_), ", not an entry"));
  } else if (kind == Kind::kEndOfBuffer || kind == Kind::kNewBuffer || kind == Kind::kWallTime ||
             kind == Kind::kPid) {
    cursor_.Fail(kRecordOrder, record.offset,
                 absl::StrCat(KindName(kind), " stands among the events of a version ", version_,
                              " buffer"));
  }
}

void Decoder::CheckPreamble(const Record& record) {
  static constexpr Kind kDue[] = {Kind::kNewBuffer, Kind::kWallTime, Kind::kPid, Kind::kNewCpu};
  if (stage_ == Stage::kPid && record.kind != Kind::kPid) {
    stage_ = Stage::kNewCpu;
    if (version_ >= 3 && record.kind == Kind::kNewCpu) {
      Warn(kRecordOrder, record.offset, "the preamble has no Pid record");
    }
  }
  const Kind due = kDue[static_cast<size_t>(stage_)];
  if (record.kind == due) {
    stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
  } else if (due == Kind::kNewCpu && (IsEvent(record.kind) || record.kind == Kind::kTscWrap)) {
    cursor_.Fail(kMissingCpuRecord, record.offset,
                 absl::StrCat(KindName(record.kind), " comes before any NewCPUId record"));
  } else {
    cursor_.Fail(kRecordOrder, record.offset,
                 absl::StrCat(KindName(record.kind), " stands where ", KindName(due), " is due"));
  }
}

void Decoder::Warn(const Rule& rule, uint64_t offset, std::string message) {
  if (warning_) return;
  warning_.emplace(rule, std::move(message), offset);
  warning_->severity = Severity::kWarning;
}

}  // namespace profvet::xray
