#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "instr/check/map_writer.h"
#include "instr/check/vocabulary.h"
#include "instr/io/raw_header.h"

namespace profvet::check {
namespace {

class RawMapper {
 public:
  RawMapper(const RawPart& part, const NameMap& names, MapWriter& map)
      : part_(part),
        segment_(*part.segment),
        sections_(segment_.sections()),
        layout_(*part.layout),
        names_(names),
        options_(map.options()),
        map_(map) {}

  void MapSections() {
    const format::RawHeader& header = segment_.header();
    const auto section = [&](Extent extent, const char* name, std::string value = "") {
      return map_.Add({extent, 0, name, std::move(value)});
    };
    if (section(sections_.header, "header",
                absl::StrCat("raw profile, version ", segment_.version()))) {
      MapHeader();
    }
    if (section(sections_.binary_ids, "binary IDs"))
      map_.AddBinaryIds(sections_.binary_ids, layout_.table.binary_ids);
    if (section(
            sections_.records, "function records",
            absl::StrCat(header.num_records, " of ", segment_.record_fields().stride, " bytes"))) {
      for (size_t i = 0; i < layout_.sound.size(); ++i) MapRecord(i, 2);
    }
    if (section(
            sections_.counters, "counters",
            absl::StrCat(header.num_counters, " of ", Plural(segment_.counter_size(), "byte")))) {
      for (const size_t i : SoundRecordsBy(&instr::RawFunction::counters_offset)) MapCounters(i, 2);
      if (segment_.IsCorrelated()) {
        const uint32_t skew = part_.CounterSkew();
        map_.AddCounters(
            {sections_.counters.offset + skew, sections_.counters.size - (skew > 0 ? 8 : 0)},
            segment_.counter_size(), 2);
      }
    }
    if (section(sections_.bitmaps, "MC/DC bitmaps")) {
      for (const size_t i : SoundRecordsBy(&instr::RawFunction::bitmap_offset)) MapBitmap(i, 2);
    }
    section(sections_.uniform_counters, "uniform counters");
    if (section(sections_.names, "names")) MapNames(sections_.names);
    if (section(sections_.vtables, "vtable records", absl::StrCat(header.num_vtables))) {
      MapVtables();
    }
    if (section(sections_.vtable_names, "vtable names")) MapNames(sections_.vtable_names);
    if (part_.IsCut()) return;
    if (section({sections_.values_offset, part_.values.end - sections_.values_offset}, "value data",
                Plural(part_.values.blocks, "block"))) {
      MapValueBlocks(2, [](size_t) { return true; });
    }
    map_.FillTo(part_.values.end);
  }

  void MapFunction(const FunctionQuery& query) {
    std::vector<bool> wanted(layout_.sound.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      const uint64_t ref = layout_.name_refs[i];
      wanted[i] = query.MatchesNameHash(ref) ||
                  query.MatchesHash(layout_.table.functions[i].hash) ||
                  (names_.contains(ref) && query.MatchesName(NameIn(names_, ref)));
      if (wanted[i]) MapRecord(i, 0);
    }
    for (const size_t i : SoundRecordsBy(&instr::RawFunction::counters_offset)) {
      if (wanted[i]) MapCounters(i, 0);
    }
    for (const size_t i : SoundRecordsBy(&instr::RawFunction::bitmap_offset)) {
      if (wanted[i]) MapBitmap(i, 0);
    }
    if (!part_.IsCut()) MapValueBlocks(0, [&](size_t i) { return wanted[i]; });
  }

 private:
  std::string NameOfRecord(size_t index) const {
    const absl::string_view name = NameIn(names_, layout_.name_refs[index]);
    return name.empty() ? absl::StrCat("record ", index) : ShownName(name);
  }

  std::vector<size_t> SoundRecordsBy(uint64_t instr::RawFunction::* offset) const {
    std::vector<size_t> order;
    for (size_t i = 0; i < layout_.sound.size(); ++i) {
      if (layout_.sound[i]) order.push_back(i);
    }
    std::ranges::sort(order, {},
                      [&](size_t i) { return std::pair(layout_.table.functions[i].*offset, i); });
    return order;
  }

  void MapHeader() {
    using Header = format::RawHeader;
    uint64_t offset = sections_.header.offset;
    for (const auto& [name, since, member] : instr::RawHeaderFieldsOf(segment_.version())) {
      std::string note;
      if (member == &Header::magic) {
        note = absl::StrCat(8 * segment_.pointer_size(), "-bit, ",
                            segment_.order() == std::endian::big ? "big" : "little", "-endian");
      } else if (member == &Header::version) {
        note = absl::StrCat("version ", segment_.version(), ", ", DescribeFlags(segment_.flags()));
      } else if (member == &Header::counters_delta) {
        note = IsRelative() ? "address of the counters minus that of the records"
                            : "address of the counters";
      } else if (member == &Header::names_delta) {
        note = "address of the names";
      }
      const bool hex =
          !note.empty() || member == &Header::bitmap_delta || member == &Header::uniform_delta;
      map_.AddNumber({std::exchange(offset, offset + 8), 8}, 1, name, hex, note);
    }
  }

  bool IsRelative() const { return segment_.codec().relative(); }

  // Where the records were in the process. The file tells only where the names were.
  std::optional<uint64_t> RecordsAddress() const {
    for (const program::Module& module : options_.modules) {
      const std::vector<std::string>& ids = layout_.table.binary_ids;
      if (module.records.size == 0 || module.names.size != sections_.names.size) continue;
      if (!ids.empty() && ids[0] != module.build_id) continue;
      return segment_.header().names_delta - module.names.address + module.records.address;
    }
    return std::nullopt;
  }

  std::string PointerArithmetic(const instr::RawRecord& record, uint64_t pointer, uint64_t delta,
                                const char* delta_name, Extent section) const {
    const uint64_t within = segment_.SectionOffset(record, pointer, delta);
    return absl::StrFormat(
        "minus %s 0x%x%s is %d; plus the section's start %d is byte %d", delta_name, delta,
        IsRelative()
            ? absl::StrCat(", plus ", record.index, " * ", segment_.record_fields().stride, ",")
            : "",
        static_cast<int64_t>(within), section.offset,
        static_cast<int64_t>(section.offset + within));
  }

  void MapRecord(size_t index, int depth) {
    const instr::RawRecord record = segment_.RecordAt(index);
    const format::RawRecordFields& fields = segment_.record_fields();
    const uint64_t within = index * fields.stride;
    const std::string address = records_address_
                                    ? absl::StrFormat("0x%x", *records_address_ + within)
                                    : absl::StrFormat("__llvm_prf_data + 0x%x", within);
    const bool deep =
        options_.depth >= depth || !layout_.findings.empty() || !part_.findings.empty();
    if (!deep || !map_.Add({{segment_.RecordOffset(record.index), fields.stride},
                            depth,
                            absl::StrCat("record ", index),
                            NameOfRecord(index),
                            "in memory at " + address})) {
      return;
    }
    const auto field = [&](uint32_t offset, uint32_t size, std::string name, bool hex,
                           std::string note = "") {
      map_.AddNumber({segment_.RecordOffset(record.index) + offset, size}, depth + 1,
                     std::move(name), hex, std::move(note));
    };
    const uint32_t pointer = segment_.pointer_size();
    const format::RawHeader& header = segment_.header();
    field(0, 8, "NameRef", true,
          names_.contains(record.name_ref) ? "MD5 of the name" : "no name has this MD5");
    field(8, 8, "FuncHash", true);
    field(fields.counter_ptr, pointer, "CounterPtr", true,
          PointerArithmetic(record, record.counter_ptr, header.counters_delta, "CountersDelta",
                            sections_.counters));
    if (fields.uniform_ptr != 0) field(fields.uniform_ptr, pointer, "UniformCounterPtr", true);
    if (fields.bitmap_ptr != 0) {
      field(fields.bitmap_ptr, pointer, "BitmapPtr", true,
            record.num_bitmap_bytes == 0
                ? ""
                : PointerArithmetic(record, record.bitmap_ptr, header.bitmap_delta, "BitmapDelta",
                                    sections_.bitmaps));
    }
    field(fields.function_ptr, pointer, "FunctionPointer", true);
    field(fields.values_ptr, pointer, "Values", true, "used only by the runtime");
    field(fields.num_counters, 4, "NumCounters", false);
    for (uint32_t kind = 0; kind < format::RawValueKinds(segment_.version()); ++kind) {
      field(fields.num_value_sites + 2 * kind, 2, absl::StrCat("NumValueSites[", kind, "]"), false,
            kValueKindNames[kind]);
    }
    if (fields.wave_size != 0) field(fields.wave_size, 2, "OffloadDeviceWaveSize", false);
    if (fields.num_bitmap_bytes != 0) field(fields.num_bitmap_bytes, 4, "NumBitmapBytes", false);
  }

  void MapCounters(size_t index, int depth) {
    if (options_.depth < depth && part_.findings.empty()) return;
    const instr::RawFunction& function = layout_.table.functions[index];
    const Extent counters{sections_.counters.offset + function.counters_offset,
                          uint64_t{function.num_counters} * segment_.counter_size()};
    const uint64_t timestamp = segment_.timestamp_counters() > 0 ? 8 : 0;
    std::string note;
    if (!IsRelative() || records_address_) {
      const uint64_t base =
          segment_.header().counters_delta + (IsRelative() ? *records_address_ : 0);
      note = absl::StrFormat("in memory at 0x%x",
                             (base + function.counters_offset - timestamp) &
                                 (segment_.pointer_size() == 8 ? UINT64_MAX : UINT32_MAX));
    }
    if (!map_.Add({{counters.offset - timestamp, counters.size + timestamp},
                   depth,
                   "counters",
                   NameOfRecord(index),
                   note})) {
      return;
    }
    if (timestamp > 0) map_.AddNumber({counters.offset - 8, 8}, depth + 1, "order of first call");
    map_.AddCounters(counters, segment_.counter_size(), depth + 1);
  }

  void MapBitmap(size_t index, int depth) {
    const instr::RawFunction& function = layout_.table.functions[index];
    const Extent bitmap{sections_.bitmaps.offset + function.bitmap_offset,
                        function.num_bitmap_bytes};
    if (bitmap.size > 0) {
      map_.Add({bitmap, depth, "bitmap", absl::BytesToHexString(segment_.BytesOf(bitmap)),
                NameOfRecord(index)});
    }
  }

  void MapNames(Extent section) {
    for (const NameChunk& chunk : SplitNameChunks(segment_.BytesOf(section))) {
      map_.Add({{section.offset + chunk.extent.offset, chunk.extent.size},
                2,
                "one object's names",
                Plural(chunk.plain_size, "byte"),
                chunk.compressed ? "compressed with zlib" : "",
                !chunk.whole});
    }
  }

  void MapVtables() {
    const uint32_t stride = format::VtableStride(segment_.pointer_size());
    for (uint64_t i = 0; i < segment_.BytesOf(sections_.vtables).size() / stride; ++i) {
      const instr::RawVtable vtable = segment_.VtableAt(i);
      map_.Add({{sections_.vtables.offset + i * stride, stride},
                2,
                absl::StrCat("vtable ", i),
                absl::StrFormat("name hash 0x%x, %d bytes at 0x%x", vtable.name_ref, vtable.size,
                                vtable.address)});
    }
  }

  void MapValueBlocks(int depth, absl::FunctionRef<bool(size_t)> wanted) {
    if (options_.depth < depth && part_.findings.empty()) return;
    absl::flat_hash_map<uint64_t, size_t> record_at;
    for (size_t i = 0; i < layout_.sound.size(); ++i) {
      record_at.emplace(segment_.RecordAt(i).function_ptr, i);
    }
    const auto target_name = [&](uint32_t kind, uint64_t address) {
      const auto found = record_at.find(address);
      return kind == format::kCallTarget && address != 0 && found != record_at.end()
                 ? NameOfRecord(found->second)
                 : "";
    };
    Cursor cursor(segment_.file(), segment_.order());
    cursor.Seek(sections_.values_offset);
    for (const size_t index :
         absl::MakeSpan(layout_.table.with_values).first(part_.values.blocks)) {
      const uint64_t start = cursor.offset();
      const instr::ValueBlock block = instr::ReadValueBlock(cursor);
      if (wanted(index) &&
          map_.Add({{start, cursor.offset() - start}, depth, "value block", NameOfRecord(index)})) {
        map_.AddValues(block, segment_.file(), depth + 1, target_name);
      }
    }
  }

  const RawPart& part_;
  const instr::RawSegment& segment_;
  const instr::RawSections& sections_;
  const ExaminedLayout& layout_;
  const NameMap& names_;
  const MapOptions& options_;
  MapWriter& map_;
  const std::optional<uint64_t> records_address_ = RecordsAddress();
};

// With the header unreadable, its words are still worth seeing.
void MapBrokenHeader(const RawPart& part, MapWriter& map) {
  const uint64_t size =
      std::min<uint64_t>(part.extent.size, format::RawHeaderSize(format::kNewestRawVersion));
  if (map.function() ||
      !map.Add({{part.extent.offset, size}, 0, "header", "unreadable", "", true})) {
    return;
  }
  for (uint64_t at = 0; at + 8 <= size; at += 8) {
    map.AddNumber({part.extent.offset + at, 8}, 1,
                  at < 16 ? format::kRawHeaderFields[at / 8].name : absl::StrCat("word ", at / 8),
                  true);
  }
}

}  // namespace

void ExplainRawPart(const RawPart& part, const NameMap& names, MapWriter& map) {
  map.Begin(part.findings, part.extent.end(),
            part.segment ? part.segment->order() : std::endian::little);
  if (!part.segment) {
    MapBrokenHeader(part, map);
  } else if (map.function()) {
    RawMapper(part, names, map).MapFunction(*map.function());
  } else {
    RawMapper(part, names, map).MapSections();
  }
  map.FillTo(part.extent.end(), part.junk.size > 0 ? "trailing data" : "unreadable");
}

}  // namespace profvet::check
