#include <algorithm>
#include <numeric>
#include <utility>

#include "fuzz/generate/encode.h"

namespace profvet::fuzz {
namespace {

// The records' counters, bitmaps and uniform counters lie in an order of their own, with gaps.
class RawEncoder {
 public:
  RawEncoder(const instr::Profile& profile, const Dialect& dialect, Random& choices, uint32_t base)
      : profile_(profile),
        dialect_(dialect),
        choices_(choices),
        fields_(format::RecordFieldsOf(dialect.version, dialect.pointer_size)),
        counter_size_((profile.flags & format::kOneByteCounters) != 0 ? 1 : 8),
        // Before pointers became relative, the Windows markers were whole counters.
        has_markers_(dialect.producer == Producer::kWindows &&
                     format::RawHasRelativePointers(dialect.version)),
        functions_(0x100000 + uint64_t{base} % 0x10000000),
        vtables_(functions_ + 0x100000),
        places_(profile.records.size()),
        counters_(dialect.order),
        uniform_(dialect.order) {
    for (uint64_t* delta :
         {&header_.counters_delta, &header_.bitmap_delta, &header_.uniform_delta}) {
      const uint64_t distance = 0x100000 + 8 * choices.Below(1 << 20);
      *delta = !format::RawHasRelativePointers(dialect.version) ? functions_ + distance
               : choices.OneIn(2)                               ? -distance
                                                                : distance;
      if (has_markers_) ++*delta;
      if (dialect.pointer_size == 4 || has_markers_) *delta = static_cast<uint32_t>(*delta);
    }
  }

  std::string Encode() {
    PlaceData();
    ByteWriter out(dialect_.order);
    const size_t header_size = format::RawHeaderSize(dialect_.version);
    out.Zeros(header_size);
    const bool unpadded = dialect_.producer == Producer::kUnpadded;
    EncodeIds(profile_.binary_ids, out, !unpadded || format::RawPadsBinaryIds(dialect_.version));
    header_.binary_ids_size = out.size() - header_size;
    for (size_t i = 0; i < places_.size(); ++i) AppendRecord(i, out);
    header_.padding_before_counters = Pad(out, 5, 0);
    out.Append(counters_.bytes());
    if (!unpadded || format::RawAlwaysPadsCounters(dialect_.version))
      header_.padding_after_counters = Pad(out, 5, counters_.size());
    out.Append(bitmaps_.bytes());
    header_.padding_after_bitmap = Pad(out, 9, bitmaps_.size());
    out.Append(uniform_.bytes());
    header_.padding_after_uniform = Pad(out, 11, uniform_.size());
    AppendNames(out);
    for (const instr::Record& record : profile_.records) AppendValues(record, out);
    if (dialect_.producer == Producer::kPaged) out.Zeros(-out.size() % kPageSize);

    header_.magic = dialect_.pointer_size == 8 ? format::kRawMagic64 : format::kRawMagic32;
    header_.version = dialect_.version | profile_.flags;
    header_.num_records = places_.size();
    header_.num_counters = counters_.size() / counter_size_;
    header_.num_bitmap_bytes = bitmaps_.size();
    header_.num_uniform_counters = uniform_.size() / 8;
    header_.names_delta = vtables_ + 0x100000;
    header_.num_vtables = profile_.vtable_names.size();
    header_.last_value_kind = format::RawValueKinds(dialect_.version) - 1;
    for (size_t at = 0; const auto& field : format::kRawHeaderFields) {
      if (field.since <= dialect_.version) out.Patch(8 * at++, header_.*field.member);
    }
    return out.Take();
  }

 private:
  static constexpr uint32_t kSpacing = 64;  // Of functions and of vtables.
  static constexpr uint32_t kVtableSize = 40;
  static constexpr uint32_t kPageSize = 128;  // Real pages would only make the files slow to fuzz.

  struct Place {
    uint64_t counters = 0, num_counters = 0, bitmap = 0, uniform = 0, timestamp = 0;
  };

  void StampTrace() {
    if (profile_.traces.empty()) return;
    for (uint64_t time = 0; const uint64_t ref : profile_.traces[0].name_refs) {
      size_t i = 0;
      while (profile_.records[i].name.ref() != ref || places_[i].timestamp != 0) ++i;
      places_[i].timestamp = time += 3;
    }
  }

  void PlaceData() {
    StampTrace();
    std::vector<size_t> order(places_.size());
    std::iota(order.begin(), order.end(), 0);
    if (choices_.OneIn(3)) choices_.Shuffle(order);
    const bool gaps = choices_.OneIn(4);
    const uint64_t never_called = choices_.OneIn(2) ? UINT64_MAX : 0;
    const bool temporal = (profile_.flags & format::kTemporal) != 0;
    // The linker aligns the first counter after the marker, so without one there is no gap.
    const bool aligned = !order.empty() && (counter_size_ == 8 || temporal);
    const size_t skew = has_markers_ && aligned ? 7 : 0;
    counters_.Zeros(skew);
    for (const size_t i : order) {
      const instr::Record& record = profile_.records[i];
      Place& place = places_[i];
      if (gaps && choices_.OneIn(2)) counters_.U64(0x0102030405060708);
      if (gaps && dialect_.version >= 9 && choices_.OneIn(2)) bitmaps_.U8(0xa5);
      if (temporal) counters_.Zeros((skew - counters_.size()) % 8);
      place.counters = counters_.size();
      if (temporal) counters_.U64(place.timestamp != 0 ? place.timestamp : never_called);
      for (const uint64_t count : record.counters) {
        counter_size_ == 8 ? counters_.U64(count) : counters_.U8(count - 1);
      }
      place.num_counters = (counters_.size() - place.counters) / counter_size_;
      place.bitmap = bitmaps_.size();
      for (const uint8_t byte : record.bitmap) bitmaps_.U8(byte);
      place.uniform = uniform_.size();
      for (const uint64_t count : record.uniform_counters) uniform_.U64(count);
    }
    counters_.Zeros(-counters_.size() % counter_size_);
    if (!temporal) ShareWithWeakCopy();
  }

  // A last record that repeats an earlier one points at that one's data, and its own stays unused.
  void ShareWithWeakCopy() {
    const std::vector<instr::Record>& records = profile_.records;
    if (records.empty()) return;
    const size_t first = std::ranges::find(records, records.back()) - records.begin();
    if (first + 1 == records.size()) return;
    const Place unused = std::exchange(places_.back(), places_[first]);
    for (uint64_t at = 0; at < unused.num_counters * counter_size_; ++at) {
      counters_.Patch<uint8_t>(unused.counters + at, counter_size_ == 1 ? 0xff : 0);
    }
  }

  void PatchPointer(ByteWriter& out, size_t at, uint64_t pointer) const {
    dialect_.pointer_size == 8 ? out.Patch(at, pointer) : out.Patch<uint32_t>(at, pointer);
  }

  void AppendRecord(size_t index, ByteWriter& out) const {
    const instr::Record& record = profile_.records[index];
    const Place& place = places_[index];
    const uint64_t back =
        format::RawHasRelativePointers(dialect_.version) ? index * fields_.stride : 0;
    const size_t at = out.size();
    out.Zeros(fields_.stride);
    out.Patch(at, record.name.ref());
    out.Patch(at + 8, record.hash);
    PatchPointer(out, at + fields_.counter_ptr, header_.counters_delta + place.counters - back);
    PatchPointer(out, at + fields_.function_ptr, functions_ + index * kSpacing);
    out.Patch<uint32_t>(at + fields_.num_counters, place.num_counters);
    for (uint32_t kind = 0; kind < format::RawValueKinds(dialect_.version); ++kind) {
      out.Patch<uint16_t>(at + fields_.num_value_sites + 2 * kind, record.sites[kind].size());
    }
    if (!record.bitmap.empty()) {
      PatchPointer(out, at + fields_.bitmap_ptr, header_.bitmap_delta + place.bitmap - back);
      out.Patch<uint32_t>(at + fields_.num_bitmap_bytes, record.bitmap.size());
    }
    if (!record.uniform_counters.empty()) {
      PatchPointer(out, at + fields_.uniform_ptr, header_.uniform_delta + place.uniform - back);
    }
  }

  // After a section of `size` bytes: to a multiple of 8 of those, and at times beyond.
  uint64_t Pad(ByteWriter& out, uint32_t since, uint64_t size) {
    if (dialect_.version < since) return 0;
    uint64_t padding = -size % 8 + (choices_.OneIn(6) ? 8 * choices_.Between(1, 4) : 0);
    if (dialect_.producer == Producer::kPaged) padding = -out.size() % kPageSize;
    out.Zeros(padding);
    return padding;
  }

  void AppendNames(ByteWriter& out) {
    std::vector<instr::Name> names;
    names.reserve(places_.size());
    for (const instr::Record& record : profile_.records) names.push_back(record.name);
    if (!names.empty() && choices_.OneIn(4)) names.emplace_back("never_emitted");
    const std::string function_names = EncodeNameChunks(names, choices_);
    header_.names_size = function_names.size();
    out.Append(function_names);
    out.Zeros(-function_names.size() % 8);
    for (size_t i = 0; i < profile_.vtable_names.size(); ++i) {
      const size_t at = out.size();
      out.Zeros(format::VtableStride(dialect_.pointer_size));
      out.Patch(at, profile_.vtable_names[i].ref());
      PatchPointer(out, at + 8, vtables_ + i * kSpacing);
      out.Patch(at + 8 + dialect_.pointer_size, kVtableSize);
    }
    const std::string vtable_names = EncodeNameChunks(profile_.vtable_names, choices_);
    header_.vtable_names_size = vtable_names.size();
    out.Append(vtable_names);
    out.Zeros(-vtable_names.size() % 8);
  }

  // An unknown target gets an address just outside something known.
  uint64_t AddressOf(uint32_t kind, uint64_t ref) {
    if (kind == format::kCallTarget) {
      for (size_t i = 0; i < places_.size(); ++i) {
        if (profile_.records[i].name.ref() == ref) return functions_ + i * kSpacing;
      }
      return functions_ + choices_.Pick({1, -1, 65, 0x8000});
    }
    for (size_t i = 0; i < profile_.vtable_names.size(); ++i) {
      if (profile_.vtable_names[i].ref() != ref) continue;
      return vtables_ + i * kSpacing + choices_.Pick<uint32_t>({16, 0, kVtableSize - 8});
    }
    return vtables_ + choices_.Pick<int>({-8, kVtableSize, kVtableSize + 8});
  }

  void AppendValues(instr::Record record, ByteWriter& out) {
    if (ShuffledKinds(record, choices_).empty()) return;
    for (const uint32_t kind : {format::kCallTarget, format::kVtableTarget}) {
      for (instr::ValueSite& site : record.sites[kind]) {
        for (instr::ValueCount& entry : site) entry.value = AddressOf(kind, entry.value);
      }
    }
    EncodeValueBlock(record, choices_, out);
  }

  const instr::Profile& profile_;
  const Dialect dialect_;
  Random& choices_;
  const format::RawRecordFields fields_;
  const uint32_t counter_size_;
  const bool has_markers_;
  const uint64_t functions_;
  const uint64_t vtables_;
  format::RawHeader header_;
  std::vector<Place> places_;
  ByteWriter counters_, bitmaps_, uniform_;
};

}  // namespace

std::string EncodeRaw(const instr::Profile& profile, const Dialect& dialect, Random& choices,
                      uint32_t load_address) {
  return RawEncoder(profile, dialect, choices, load_address).Encode();
}

}  // namespace profvet::fuzz
