#include "instr/io/raw_writer.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "instr/io/raw_header.h"
#include "instr/io/sections.h"

namespace profvet::instr {
namespace {

// The imaginary process: each region starts this far above the load address.
constexpr uint64_t kCountersAddress = 0x08000000;
constexpr uint64_t kRecordsAddress = 0x18000000;
constexpr uint64_t kBitmapsAddress = 0x28000000;
constexpr uint64_t kUniformAddress = 0x30000000;
constexpr uint64_t kNamesAddress = 0x38000000;
constexpr uint64_t kVtablesAddress = 0x40000000;
constexpr uint64_t kFunctionsAddress = 0x50000000;
constexpr uint32_t kObjectSize = 32;

class RawWriter {
 public:
  RawWriter(const Profile& profile, const RawFormat& target)
      : profile_(profile),
        target_(target),
        codec_(target.version, target.pointer_size, target.order),
        one_byte_((profile.flags & format::kOneByteCounters) != 0),
        temporal_((profile.flags & format::kTemporal) != 0),
        records_(target.order),
        counters_(target.order),
        uniform_(target.order),
        vtables_(target.order),
        values_(target.order) {}

  Result<std::string> Write() {
    RETURN_IF_ERROR(CheckProfile());
    AssignAddresses();
    RETURN_IF_ERROR(AssignTimestamps());
    for (size_t i = 0; i < profile_.records.size(); ++i) {
      RETURN_IF_ERROR(CheckRecord(profile_.records[i]));
      AddRecord(i);
      RETURN_IF_ERROR(AddValues(profile_.records[i]));
    }
    return Assemble();
  }

 private:
  Finding Lacks(absl::string_view what, const Record* record = nullptr) const {
    return CannotHold(absl::StrCat("raw version ", target_.version, " cannot hold ", what), record);
  }

  Status CheckProfile() const {
    if (!format::IsKnownRawVersion(target_.version)) return Lacks("anything: it does not exist");
    if ((profile_.flags & format::kKnownFlags & ~format::RawFlagsOf(target_.version)) != 0)
      return Lacks("these flags");
    if (!format::RawHasBinaryIds(target_.version) && !profile_.binary_ids.empty())
      return Lacks("binary IDs");
    if (!format::RawHasVtables(target_.version) && !profile_.vtable_names.empty())
      return Lacks("vtables");
    const std::vector<Trace>& traces = profile_.traces;
    if (traces.size() > (temporal_ ? 1 : 0) || profile_.trace_stream_size != traces.size() ||
        (!traces.empty() && (traces[0].weight != 1 || traces[0].name_refs.empty()))) {
      return Lacks("any trace but that of one run");
    }
    return {};
  }

  Status CheckRecord(const Record& record) const {
    if (!format::RawHasBitmaps(target_.version) && !record.bitmap.empty())
      return Lacks("MC/DC bitmaps", &record);
    if (!record.uniformity.empty()) return Lacks("uniformity bits", &record);
    if (!record.uniform_counters.empty() &&
        (!format::RawHasUniformCounters(target_.version) ||
         record.uniform_counters.size() != record.counters.size())) {
      return Lacks("these uniform counters", &record);
    }
    if (one_byte_ && std::ranges::max(record.counters) > 1) {
      return Lacks("counts above 1 in one-byte counters", &record);
    }
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      const size_t most = kind < format::RawValueKinds(target_.version) ? UINT16_MAX : 0;
      if (record.sites[kind].size() > most) return Lacks("these value sites", &record);
    }
    return {};
  }

  uint64_t Address(uint64_t region, uint64_t offset = 0) const {
    const uint64_t address = target_.load_address + region + offset;
    return target_.pointer_size == 8 ? address : static_cast<uint32_t>(address);
  }

  void AssignAddresses() {
    for (size_t i = 0; i < profile_.records.size(); ++i) {
      address_of_[format::kCallTarget].emplace(profile_.records[i].name.ref(),
                                               Address(kFunctionsAddress, i * kObjectSize));
    }
    for (size_t i = 0; i < profile_.vtable_names.size(); ++i) {
      const uint64_t ref = profile_.vtable_names[i].ref();
      const uint64_t address = Address(kVtablesAddress, i * kObjectSize);
      address_of_[format::kVtableTarget].emplace(ref, address + kObjectSize / 2);
      vtables_.U64(ref);
      target_.pointer_size == 8 ? vtables_.U64(address) : vtables_.U32(address);
      vtables_.U32(kObjectSize);
      vtables_.PadTo8();
    }
  }

  Status AssignTimestamps() {
    timestamps_.assign(profile_.records.size(), 0);
    if (profile_.traces.empty()) return {};
    absl::flat_hash_map<uint64_t, std::vector<size_t>> unstamped;
    for (size_t i = 0; i < profile_.records.size(); ++i) {
      unstamped[profile_.records[i].name.ref()].push_back(i);
    }
    uint64_t time = 0;
    for (const uint64_t ref : profile_.traces[0].name_refs) {
      std::vector<size_t>& records = unstamped[ref];
      if (records.empty()) return Lacks("a traced call without a record of its own");
      timestamps_[records.back()] = ++time;
      records.pop_back();
    }
    return {};
  }

  uint64_t DeltaOf(uint64_t region) const {
    return codec_.DeltaOf(Address(region), Address(kRecordsAddress));
  }

  void AddRecord(size_t index) {
    const Record& record = profile_.records[index];
    if (temporal_) counters_.PadTo8();
    const uint64_t counters_start = counters_.size();
    if (temporal_) counters_.U64(timestamps_[index]);
    for (const uint64_t count : record.counters) {
      one_byte_ ? counters_.U8(count != 0 ? 0 : 0xff) : counters_.U64(count);
    }

    const auto point = [&](uint64_t region, uint64_t offset) {
      return codec_.PointerTo(index, offset, DeltaOf(region));
    };
    format::RawRecord stored{
        .name_ref = record.name.ref(),
        .hash = record.hash,
        .counter_ptr = point(kCountersAddress, counters_start),
        .uniform_ptr =
            record.uniform_counters.empty() ? 0 : point(kUniformAddress, uniform_.size()),
        .bitmap_ptr = record.bitmap.empty() ? 0 : point(kBitmapsAddress, bitmaps_.size()),
        .function_ptr = Address(kFunctionsAddress, index * kObjectSize),
        .num_counters =
            static_cast<uint32_t>((counters_.size() - counters_start) / (one_byte_ ? 1 : 8)),
        .num_bitmap_bytes = static_cast<uint32_t>(record.bitmap.size())};
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind)
      stored.num_sites[kind] = record.sites[kind].size();
    AppendRawRecord(codec_, stored, records_);
    for (const uint8_t byte : record.bitmap) bitmaps_.U8(byte);
    for (const uint64_t count : record.uniform_counters) uniform_.U64(count);
  }

  Status AddValues(const Record& record) {
    if (std::ranges::all_of(record.sites, [](const auto& sites) { return sites.empty(); })) {
      return {};
    }
    Record stored{.name = record.name, .sites = record.sites};
    for (const uint32_t kind : {format::kCallTarget, format::kVtableTarget}) {
      for (ValueSite& site : stored.sites[kind]) {
        for (ValueCount& entry : site) {
          const auto found = address_of_[kind].find(entry.value);
          if (found != address_of_[kind].end()) {
            entry.value = found->second;
          } else if (entry.value != 0) {
            return Lacks("a target that is not in the profile", &record);
          }
        }
      }
    }
    return WriteValueBlock(stored, values_);
  }

  Result<std::string> Assemble() {
    std::vector<Name> function_names;
    function_names.reserve(profile_.records.size());
    for (const Record& record : profile_.records) function_names.push_back(record.name);
    ASSIGN_OR_RETURN(const std::string names, EncodeNames(function_names, target_.compress_names));
    ASSIGN_OR_RETURN(const std::string vtable_names,
                     EncodeNames(profile_.vtable_names, target_.compress_names));
    const std::string ids = EncodeBinaryIds(profile_.binary_ids, target_.order);
    const format::RawHeader header{
        .magic = target_.pointer_size == 8 ? format::kRawMagic64 : format::kRawMagic32,
        .version = target_.version | profile_.flags,
        .binary_ids_size = ids.size(),
        .num_records = profile_.records.size(),
        .num_counters = counters_.size() / (one_byte_ ? 1 : 8),
        .padding_after_counters = format::PaddingTo8(counters_.size()),
        .num_bitmap_bytes = bitmaps_.size(),
        .padding_after_bitmap = format::PaddingTo8(bitmaps_.size()),
        .num_uniform_counters = uniform_.size() / 8,
        .uniform_delta = uniform_.size() != 0 ? DeltaOf(kUniformAddress) : 0,
        .names_size = names.size(),
        .counters_delta = DeltaOf(kCountersAddress),
        .bitmap_delta = DeltaOf(kBitmapsAddress),
        .names_delta = Address(kNamesAddress),
        .num_vtables = profile_.vtable_names.size(),
        .vtable_names_size = vtable_names.size(),
        .last_value_kind = format::RawValueKinds(target_.version) - 1};
    ByteWriter out(target_.order);
    AppendRawHeader(header, out);
    for (const Bytes section :
         {Bytes(ids), records_.bytes(), counters_.bytes(), bitmaps_.bytes(), uniform_.bytes(),
          Bytes(names), vtables_.bytes(), Bytes(vtable_names), values_.bytes()}) {
      out.Append(section);
      out.PadTo8();
    }
    return out.Take();
  }

  const Profile& profile_;
  const RawFormat target_;
  const format::RawRecordCodec codec_;
  const bool one_byte_;
  const bool temporal_;
  std::array<absl::flat_hash_map<uint64_t, uint64_t>, format::kValueKinds> address_of_;
  std::vector<uint64_t> timestamps_;
  ByteWriter records_, counters_, bitmaps_, uniform_, vtables_, values_;
};

}  // namespace

Result<std::string> WriteRaw(const Profile& profile, const RawFormat& format) {
  return RawWriter(profile, format).Write();
}

}  // namespace profvet::instr
