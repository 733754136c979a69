#include "xray/io/writer.h"

#include <algorithm>

#include "xray/io/reader.h"

namespace profvet::xray {

void WriteHeader(const wire::FileHeader& header, TextSink& out) {
  ByteWriter bytes;
  bytes.U16(header.version);
  bytes.U16(header.mode);
  bytes.U32(header.clock_flags);
  bytes.U64(header.ticks_per_second);
  bytes.U64(header.buffer_size);
  bytes.U32(header.dropped_tag);
  bytes.U32(header.dropped);
  out.Append(bytes.bytes());
}

uint64_t WriteBasicLog(const Log& log, EventOrder order, Findings& findings, TextSink& out) {
  wire::FileHeader header = log.header;
  header.version = wire::kNewestBasicVersion;
  header.mode = wire::kBasicMode;
  header.buffer_size = 0;
  WriteHeader(header, out);
  uint64_t left_out = 0;
  ByteWriter bytes;
  ForEachEvent(log, order, findings, [&](const Event& event) {
    if (HasPayload(event.kind)) {
      ++left_out;
      return;
    }
    bytes.Clear();
    bytes.U16(wire::kBasicFunction);
    bytes.U8(event.cpu);
    bytes.U8(static_cast<uint8_t>(event.kind));
    bytes.U32(event.id);
    bytes.U64(event.tsc);
    bytes.U32(event.thread);
    bytes.U32(event.process);
    bytes.Zeros(8);
    for (const uint64_t argument : event.arguments) {
      bytes.U16(wire::kBasicArgument);
      bytes.Zeros(2);
      bytes.U32(event.id);
      bytes.U32(event.thread);
      bytes.U32(event.process);
      bytes.U64(argument);
      bytes.Zeros(8);
    }
    out.Append(bytes.bytes());
  });
  return left_out;
}

wire::FileHeader SalvagedHeader(const Log& log) {
  wire::FileHeader header = log.header;
  if (!log.basic()) header.version = std::max<uint16_t>(header.version, 2);
  return header;
}

uint64_t WriteGoodRecords(const Log& log, Findings& findings, TextSink& out) {
  uint64_t all_events = 0;
  BufferReader reader(log, findings);
  for (const Thread& thread : log.threads) {
    for (const size_t number : thread.buffers) {
      reader.Start(log.buffers[number]);
      uint64_t events = 0;
      bool has_end_record = false;
      for (auto batch = reader.Next(); !batch.empty(); batch = reader.Next()) {
        events += std::ranges::count_if(batch, IsEvent, &Record::kind);
        has_end_record = batch.back().kind == Kind::kEndOfBuffer;
      }
      if (events == 0) continue;
      all_events += events;
      Bytes records = reader.GoodBytes();
      if (has_end_record) records.remove_suffix(wire::kMetadataRecordSize);
      if (!log.basic()) {
        ByteWriter extents;
        extents.U8(wire::kBufferExtents);
        extents.U64(records.size());
        extents.PadTo8();
        out.Append(extents.bytes());
      }
      out.Append(records);
    }
  }
  return all_events;
}

}  // namespace profvet::xray
