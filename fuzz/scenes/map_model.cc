#include "fuzz/scenes/map_model.h"

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "format/indexed.h"
#include "instr/io/raw_segment.h"

namespace profvet::fuzz {

using instr::Record;

std::string Hex(uint64_t number) { return absl::StrCat("0x", absl::Hex(number)); }

std::string Shown(const Record& record) {
  const std::string name = Demangle(record.name.text());
  return name.size() <= 300 ? name : name.substr(0, 300) + "...";
}

std::string KindOf(uint64_t flags) {
  std::string kind = (flags >> 56) % 2 == 1 ? "IR level" : "front end";
  for (const auto& [bit, name] : {std::pair(57, "context-sensitive"),
                                  {58, "entry block first"},
                                  {55, "loop entries"},
                                  {60, "one-byte counters"},
                                  {61, "function entries only"},
                                  {63, "temporal"}}) {
    if ((flags >> bit) % 2 == 1) absl::StrAppend(&kind, ", ", name);
  }
  return kind;
}

namespace {

constexpr const char* kKinds[] = {"call target", "memop size", "vtable"};

std::string BitmapOf(const Record& record) {
  return absl::BytesToHexString(std::string(record.bitmap.begin(), record.bitmap.end()));
}

class MapModel {
 public:
  MapModel(Bytes file, const Program& program, std::optional<uint64_t> records_at)
      : file_(file), content_(program.profile), dialect_(program.dialect) {
    dialect_.encoding == instr::Encoding::kRaw ? WalkRaw(records_at) : WalkIndexed();
    Pad(file.size());
  }

  OwnedEntries entries;

 private:
  uint64_t Word(uint64_t at, uint64_t size = 8) const {
    std::string bytes(file_.substr(at, size));
    if (dialect_.order == std::endian::little) std::ranges::reverse(bytes);
    uint64_t word = 0;
    for (const char byte : bytes) word = word << 8 | static_cast<uint8_t>(byte);
    return word;
  }

  void Add(uint64_t at, uint64_t size, int depth, std::string field, std::string value = "",
           std::string note = "") {
    if (size == 0) return;
    if (depth == 0) {
      Pad(at);
      covered_ = at + size;
    }
    if (depth < 2) owner_ = nullptr;
    entries.emplace_back(
        MapEntry{{at, size}, depth, std::move(field), std::move(value), std::move(note)}, owner_);
  }
  void Section(Extent extent, const char* field, std::string value = "") {
    Add(extent.offset, extent.size, 0, field, std::move(value));
  }
  void Pad(uint64_t to) {
    if (to > covered_) Add(covered_, to - covered_, 0, "padding");
  }
  void Number(uint64_t at, uint64_t size, int depth, std::string field) {
    Add(at, size, depth, std::move(field), absl::StrCat(Word(at, size)));
  }
  void HexNumber(uint64_t at, uint64_t size, int depth, std::string field, std::string note = "") {
    Add(at, size, depth, std::move(field), Hex(Word(at, size)), std::move(note));
  }

  void BuildId(uint64_t at, uint64_t size) {
    if (size > 0) Add(at, size, 1, "build ID", absl::BytesToHexString(content_.binary_ids[0]));
  }

  void Values(uint64_t block, int depth) {
    uint64_t at = block + 8;
    for (uint64_t kinds = Word(block + 4, 4); kinds > 0; --kinds) {
      const uint64_t kind = Word(at, 4), sites = Word(at + 4, 4);
      at += 8 + (sites + 7) / 8 * 8;
      for (size_t site = 0; site < sites; ++site) {
        for (size_t left = owner_->sites[kind][site].size(); left > 0; --left, at += 16) {
          Add(at, 16, depth, absl::StrCat(kKinds[kind], " site ", site),
              absl::StrCat(kind == format::kMemopSize ? absl::StrCat(Word(at)) : Hex(Word(at)),
                           ", ", Plural(Word(at + 8), "time")),
              kind == format::kCallTarget ? callees_[Word(at)] : "");
        }
      }
    }
  }

  void Names(Extent section, const char* field) {
    Section(section, field);
    for (Cursor names(file_.substr(section.offset, section.size)); !names.AtEnd();
         names.SkipZeros()) {
      const uint64_t start = names.offset(), plain = names.Uleb(), packed = names.Uleb();
      names.Skip(packed > 0 ? packed : plain);
      Add(section.offset + start, names.offset() - start, 2, "one object's names",
          Plural(plain, "byte"), packed > 0 ? "compressed with zlib" : "");
    }
  }

  void RawHeader(const instr::RawSegment& raw) {
    Section(raw.sections().header, "header",
            absl::StrCat("raw profile, version ", dialect_.version));
    std::map<std::string, std::string> notes = {
        {"Magic", absl::StrCat(8 * dialect_.pointer_size,
                               dialect_.order == std::endian::big ? "-bit, big" : "-bit, little",
                               "-endian")},
        {"Version", absl::StrCat("version ", dialect_.version, ", ", KindOf(content_.flags))},
        {"CountersDelta", absl::StrCat("address of the counters",
                                       raw.codec().relative() ? " minus that of the records" : "")},
        {"NamesDelta", "address of the names"},
        {"BitmapDelta", ""},
        {"UniformCountersDelta", ""}};
    for (uint64_t at = 0; const format::RawHeaderField& field : format::kRawHeaderFields) {
      if (!field.IsIn(dialect_.version)) continue;
      notes.contains(field.name) ? HexNumber(at, 8, 1, field.name, notes[field.name])
                                 : Number(at, 8, 1, field.name);
      at += 8;
    }
  }

  void RawRecord(const instr::RawSegment& raw, size_t i, std::optional<uint64_t> records_at) {
    const format::RawRecordFields& fields = raw.record_fields();
    const uint64_t at = raw.RecordOffset(i), pointer = dialect_.pointer_size;
    const auto arithmetic = [&](const char* name, uint64_t delta, Extent section,
                                const Result<Extent>& data) {
      if (data->size == 0) return std::string();
      return absl::StrCat(
          "minus ", name, " ", Hex(delta),
          raw.codec().relative() ? absl::StrCat(", plus ", i, " * ", fields.stride, ",") : "",
          " is ", data->offset - section.offset, "; plus the section's start ", section.offset,
          " is byte ", data->offset);
    };
    owner_ = &content_.records[i];
    callees_[Word(at + fields.function_ptr, pointer)] = Shown(*owner_);
    Add(at, fields.stride, 2, absl::StrCat("record ", i), Shown(*owner_),
        (records_at ? "in memory at " : "in memory at __llvm_prf_data + ") +
            Hex(records_at.value_or(0) + i * fields.stride));
    HexNumber(at, 8, 3, "NameRef", "MD5 of the name");
    HexNumber(at + 8, 8, 3, "FuncHash");
    HexNumber(at + 16, pointer, 3, "CounterPtr",
              arithmetic("CountersDelta", raw.header().counters_delta, raw.sections().counters,
                         raw.CountersOf(raw.RecordAt(i))));
    if (dialect_.version >= 11) HexNumber(at + fields.uniform_ptr, pointer, 3, "UniformCounterPtr");
    if (dialect_.version >= 9) {
      HexNumber(at + fields.bitmap_ptr, pointer, 3, "BitmapPtr",
                arithmetic("BitmapDelta", raw.header().bitmap_delta, raw.sections().bitmaps,
                           raw.BitmapOf(raw.RecordAt(i))));
    }
    HexNumber(at + fields.function_ptr, pointer, 3, "FunctionPointer");
    HexNumber(at + fields.values_ptr, pointer, 3, "Values", "used only by the runtime");
    Number(at + fields.num_counters, 4, 3, "NumCounters");
    for (uint64_t kind = 0; kind < (dialect_.version >= 10 ? 3U : 2U); ++kind) {
      Add(at + fields.num_value_sites + 2 * kind, 2, 3, absl::StrCat("NumValueSites[", kind, "]"),
          absl::StrCat(owner_->sites[kind].size()), kKinds[kind]);
    }
    if (dialect_.version >= 11) Number(at + fields.wave_size, 2, 3, "OffloadDeviceWaveSize");
    if (dialect_.version >= 9) Number(at + fields.num_bitmap_bytes, 4, 3, "NumBitmapBytes");
  }

  // Returns where they end.
  uint64_t Counters(uint64_t at, uint64_t size) {
    for (size_t i = 0; const uint64_t count : owner_->counters) {
      const std::string field = absl::StrCat("counter ", i++);
      size == 8 ? Add(at, 8, 3, field, absl::StrCat(count))
                : HexNumber(at, 1, 3, field, count > 0 ? "reached" : "not reached");
      at += size;
    }
    return at;
  }

  void WalkRaw(std::optional<uint64_t> records_at) {
    const instr::RawSegment raw = *instr::RawSegment::Open(file_);
    const instr::RawSections& at = raw.sections();
    RawHeader(raw);
    Section(at.binary_ids, "binary IDs");
    BuildId(at.binary_ids.offset, at.binary_ids.size);
    Section(at.records, "function records",
            absl::StrCat(content_.records.size(), " of ", raw.record_fields().stride, " bytes"));
    std::map<uint64_t, const Record*> counters, bitmaps, blocks;
    uint64_t end = at.values_offset;
    for (size_t i = 0; i < content_.records.size(); ++i) {
      RawRecord(raw, i, records_at);
      counters[raw.CountersOf(raw.RecordAt(i))->offset] = owner_;
      if (!owner_->bitmap.empty()) bitmaps[raw.BitmapOf(raw.RecordAt(i))->offset] = owner_;
      if (raw.RecordAt(i).HasValueBlock()) blocks[std::exchange(end, end + Word(end, 4))] = owner_;
    }
    const uint64_t size = raw.counter_size(),
                   stamp = (content_.flags & format::kTemporal) != 0 ? 8 : 0;
    Section(at.counters, "counters",
            absl::StrCat(at.counters.size / size, size == 8 ? " of 8 bytes" : " of 1 byte"));
    const std::optional<uint64_t> base = raw.codec().relative() ? records_at : 0;
    for (const auto& [start, record] : counters) {
      owner_ = record;
      uint64_t address =
          base.value_or(0) + raw.header().counters_delta + start - at.counters.offset;
      if (dialect_.pointer_size == 4) address %= uint64_t{1} << 32;
      Add(start, stamp + size * record->counters.size(), 2, "counters", Shown(*record),
          base ? "in memory at " + Hex(address) : "");
      Number(start, stamp, 3, "order of first call");
      Counters(start + stamp, size);
    }
    Section(at.bitmaps, "MC/DC bitmaps");
    for (const auto& [start, record] : bitmaps) {
      owner_ = record;
      Add(start, record->bitmap.size(), 2, "bitmap", BitmapOf(*record), Shown(*record));
    }
    Section(at.uniform_counters, "uniform counters");
    Names(at.names, "names");
    Section(at.vtables, "vtable records", absl::StrCat(content_.vtable_names.size()));
    for (uint64_t i = 0, pointer = dialect_.pointer_size; i < content_.vtable_names.size(); ++i) {
      const uint64_t stride = 8 + 2 * pointer, start = at.vtables.offset + i * stride;
      Add(start, stride, 2, absl::StrCat("vtable ", i),
          absl::StrCat("name hash ", Hex(Word(start)), ", ", Word(start + 8 + pointer, 4),
                       " bytes at ", Hex(Word(start + 8, pointer))));
    }
    Names(at.vtable_names, "vtable names");
    Section({at.values_offset, end - at.values_offset}, "value data",
            Plural(blocks.size(), "block"));
    for (const auto& [start, record] : blocks) {
      owner_ = record;
      Add(start, Word(start, 4), 2, "value block", Shown(*record));
      Values(start, 3);
    }
    Pad(end);
  }

  // Each of these returns where its part of an indexed file ends.
  uint64_t Summary(uint64_t at, const char* name) {
    const uint64_t end = at + 64 + 24 * Word(at + 8);
    Section({at, end - at}, name);
    for (const char* field : {"NumSummaryFields", "NumCutoffEntries", "NumFunctions", "NumCounters",
                              "MaxFunctionCount", "MaxCount", "MaxInternalCount", "TotalCount"}) {
      Number(std::exchange(at, at + 8), 8, 1, field);
    }
    for (; at < end; at += 24) {
      Add(at, 24, 2, absl::StrCat("cutoff ", Word(at)),
          absl::StrCat(Plural(Word(at + 16), "counter"), " of at least ", Word(at + 8)));
    }
    return end;
  }

  uint64_t Item(const uint64_t item) {
    const uint32_t version = dialect_.version;
    const uint64_t data = item + 24 + Word(item + 8), end = data + Word(item + 16);
    for (uint64_t at = data, start = item; at < end; start = at) {
      owner_ = &*std::ranges::find_if(content_.records, [&](const Record& record) {
        return record.name.ref() == Word(item) && record.hash == Word(at);
      });
      const uint64_t counters = at + (version >= format::kIndexedCounterCount ? 16 : 8);
      const uint64_t rest = counters + 8 * owner_->counters.size();
      const uint64_t bitmap =
          owner_->bitmap.size() * (version >= format::kIndexedPackedBitmaps ? 1 : 8);
      uint64_t values = rest + (version >= format::kIndexedBitmaps ? 8 + (bitmap + 7) / 8 * 8 : 0);
      if (version >= format::kIndexedUniformity) values += 8 + (Word(values) + 7) / 8 * 8;
      const uint64_t next = values + (version >= format::kIndexedValueData ? Word(values, 4) : 0);
      Add(start, next - start, 2, "function", Shown(*owner_));
      if (start == item) {
        HexNumber(item, 8, 3, "NameRef", "MD5 of the name; its low bits choose the bucket");
        Number(item + 8, 8, 3, "KeyLength");
        Number(item + 16, 8, 3, "DataLength");
        Add(item + 24, Word(item + 8), 3, "name", std::string(owner_->name.text()));
      }
      HexNumber(at, 8, 3, "FuncHash");
      Number(at + 8, counters - at - 8, 3, "NumCounters");
      Counters(counters, 8);
      Add(rest, next - rest, 3, "bitmap and value data");
      Add(rest + 8, bitmap, 4, "bitmap", BitmapOf(*owner_));
      if (next > values) Values(values, 4);
      at = next;
    }
    return end;
  }

  void WalkIndexed() {
    for (const Record& record : content_.records) callees_[record.name.ref()] = Shown(record);
    const auto is_there = [&](const auto& field) { return field.IsIn(dialect_.version); };
    Add(0, 8 * std::ranges::count_if(format::kIndexedHeaderFields, is_there), 0, "header",
        absl::StrCat("indexed profile, version ", dialect_.version));
    format::IndexedHeader header;
    uint64_t at = 0;
    for (const format::IndexedHeaderField& field : format::kIndexedHeaderFields) {
      if (!is_there(field)) continue;
      at < 16 ? HexNumber(at, 8, 1, field.name, at == 0 ? "" : KindOf(Word(8)))
              : Number(at, 8, 1, field.name);
      header.*field.member = Word(std::exchange(at, at + 8));
    }
    if (dialect_.version >= format::kIndexedSummary) at = Summary(at, "summary");
    if ((content_.flags & format::kContextSensitive) != 0)
      at = Summary(at, "context-sensitive summary");
    const uint64_t table = header.directory_offset;
    Section({at, table - at}, "function records",
            Plural(content_.records.size(), "readable record"));
    for (uint64_t items = Word(table + 8); items > 0;) {
      owner_ = nullptr;
      Number(at, 2, 2, "items in this bucket");
      for (uint64_t left = Word(std::exchange(at, at + 2), 2); left > 0; --left, --items)
        at = Item(at);
    }
    Add(table, 16 + 8 * Word(table), 0, "hash table");
    Number(table, 8, 1, "NumBuckets");
    Number(table + 8, 8, 1, "NumEntries");
    for (uint64_t i = 0; i < Word(table); ++i)
      Number(table + 16 + 8 * i, 8, 2, absl::StrCat("offset of bucket ", i));
    if (const uint64_t ids = header.binary_ids_offset) {
      Add(ids, 8 + Word(ids), 0, "binary IDs");
      BuildId(ids + 8, Word(ids));
    }
    if (const uint64_t names = header.vtable_names_offset)
      Add(names, 8 + Word(names), 0, "vtable names");
    if (const uint64_t traces = header.traces_offset)
      Add(traces, file_.size() - traces, 0, "temporal traces");
  }

  const Bytes file_;
  const instr::Profile& content_;
  const Dialect dialect_;
  std::map<uint64_t, std::string> callees_;  // By address, or by the hash of the name.
  const Record* owner_ = nullptr;
  uint64_t covered_ = 0;
};

}  // namespace

OwnedEntries ModelMap(Bytes file, const Program& program, std::optional<uint64_t> records_at) {
  return MapModel(file, program, records_at).entries;
}

}  // namespace profvet::fuzz
