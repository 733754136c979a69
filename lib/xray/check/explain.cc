#include "xray/check/explain.h"

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "xray/check/verify.h"
#include "xray/io/reader.h"

namespace profvet::xray {
namespace {

class LogMapper {
 public:
  LogMapper(const Log& log, const MapOptions& options, FunctionNames& names, MapSink sink)
      : log_(log), options_(options), names_(names), sink_(sink) {}

  void Map() {
    MapHeader();
    uint64_t mapped = log_.header_size();
    for (const Buffer& buffer : log_.buffers) {
      MapGap(mapped, buffer.extent.offset);
      MapBuffer(buffer);
      mapped = buffer.extent.end();
    }
    MapGap(mapped, log_.source.size());
  }

 private:
  // Reports an entry that belongs to no function, unless the map is of one function only.
  void Structure(const MapEntry& entry) {
    if (options_.function == nullptr && entry.extent.size > 0) sink_(entry);
  }

  void MapHeader() {
    const wire::FileHeader& header = log_.header;
    Structure({{0, log_.header_size()}, 0, "header", DescribeFormat(log_)});
    uint64_t at = 0;
    const auto field = [&](uint64_t size, const char* name, const absl::AlphaNum& value,
                           const char* note = "") {
      Structure({{at, size}, 1, name, std::string(value.Piece()), note});
      at += size;
    };
    if (log_.ring) field(offsetof(wire::RingHeader, log), "magic, version and slots", "");
    field(2, "version", header.version);
    field(2, "mode", header.mode, log_.basic() ? "basic" : "flight data recorder");
    field(4, "clock flags", header.clock_flags, "1: constant TSC, 2: non-stop TSC");
    field(8, "ticks per second", header.ticks_per_second);
    if (!log_.basic()) field(8, "buffer size", header.buffer_size);
    if (header.dropped > 0) field(log_.header_size() - at, "dropped events", header.dropped);
    field(log_.header_size() - at, "padding", "");
  }

  void MapGap(uint64_t from, uint64_t to) {
    Structure({.extent = {from, to - from},
               .field = log_.ring ? "empty slots" : "unreadable bytes",
               .damaged = !log_.ring});
  }

  void MapBuffer(const Buffer& buffer) {
    // A first pass, since the entry that sums the buffer up comes before its records.
    Findings damage(1);
    BufferReader reader(log_, damage);
    uint64_t events = 0;
    reader.Start(buffer);
    for (auto batch = reader.Next(); !batch.empty(); batch = reader.Next()) {
      events += std::ranges::count_if(batch, IsEvent, &Record::kind);
    }
    const uint64_t good_end = buffer.records.offset + reader.GoodBytes().size();
    const bool damaged = reader.damaged();
    const std::string problem = damage.empty() ? "cut short" : damage.list().back().message;

    Structure({buffer.extent, 0, log_.basic() ? "records" : absl::StrCat("buffer ", buffer.number),
               Plural(events, "event"),
               absl::StrCat("thread ", buffer.thread, ", process ", buffer.process), damaged});
    Structure({{buffer.extent.offset, buffer.records.offset - buffer.extent.offset},
               1,
               log_.ring ? "slot header" : "BufferExtents",
               Plural(buffer.records.size, "byte"),
               buffer.cut ? "it states more" : "",
               buffer.cut});
    if (options_.depth >= 1) MapRecords(buffer, reader, good_end);
    const uint64_t damage_end = damaged ? buffer.records.end() : good_end;
    Structure({{good_end, damage_end - good_end}, 1, "unreadable bytes", "", problem, true});
    Structure({{damage_end, buffer.extent.end() - damage_end}, 1, "unused"});
  }

  void MapRecords(const Buffer& buffer, BufferReader& reader, uint64_t good_end) {
    bool in_preamble = !log_.basic();
    bool in_body = false;
    reader.Start(buffer);
    for (auto batch = reader.Next(); !batch.empty(); batch = reader.Next()) {
      for (const Record& record : batch) {
        if (!in_preamble && !std::exchange(in_body, true)) {
          Structure({{record.offset, good_end - record.offset}, 1, "body"});
          if (options_.depth < 2) return;
        }
        if (Selects(record)) sink_(EntryFor(record, in_body ? 2 : 1, reader));
        if (record.kind == Kind::kNewCpu) in_preamble = false;
      }
    }
  }

  bool Selects(const Record& record) {
    if (options_.function == nullptr) return true;
    if (!IsFunction(record.kind)) return false;
    const auto [match, added] = matches_.try_emplace(record.id);
    if (added) {
      match->second = options_.function->MatchesHash(record.id) ||
                      options_.function->MatchesName(names_.Symbol(record.id));
    }
    return match->second;
  }

  MapEntry EntryFor(const Record& record, int depth, const BufferReader& reader) {
    MapEntry entry{
        {record.offset, reader.SizeOf(record)}, depth, std::string(KindName(record.kind))};
    if (IsEvent(record.kind)) entry.note = absl::StrCat("tsc ", record.tsc);
    if (IsFunction(record.kind)) {
      entry.value = names_.Name(record.id);
      absl::StrAppend(&entry.note, log_.basic() ? absl::StrCat(", cpu ", record.cpu)
                                                : absl::StrCat(", +", record.value));
    } else if (HasPayload(record.kind)) {
      entry.value = absl::StrCat("'", reader.Payload(record), "'");
      if (record.kind == Kind::kTypedEvent) absl::StrAppend(&entry.note, ", type ", record.id);
    } else {
      entry.value = MetadataText(record);
    }
    return entry;
  }

  static std::string MetadataText(const Record& record) {
    switch (record.kind) {
      case Kind::kArgument:
        return absl::StrCat(record.value);
      case Kind::kNewBuffer:
        return absl::StrCat("thread ", record.id);
      case Kind::kPid:
        return absl::StrCat(record.id);
      case Kind::kWallTime:
        return absl::StrCat(record.value, ".", absl::Dec(record.id, absl::kZeroPad6), " s");
      case Kind::kNewCpu:
        return absl::StrCat("cpu ", record.cpu, ", tsc ", record.tsc);
      case Kind::kTscWrap:
        return absl::StrCat("tsc ", record.tsc);
      default:
        return "";
    }
  }

  const Log& log_;
  const MapOptions& options_;
  FunctionNames& names_;
  MapSink sink_;
  absl::flat_hash_map<uint32_t, bool> matches_;
};

}  // namespace

void MapLog(const Log& log, const MapOptions& options, FunctionNames& names, MapSink sink,
            Findings& findings) {
  LogMapper(log, options, names, sink).Map();
  Verify(log, names, findings);
}

}  // namespace profvet::xray
