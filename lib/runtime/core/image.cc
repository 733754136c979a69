#include "runtime/core/image.h"

#include "runtime/core/value_blocks.h"

namespace profvet::runtime {
namespace {

using format::PaddingTo8;
using format::RawHeader;

constexpr char kCutShort[] = "it is cut short";

// The header's sizes must be those of the module, and its paddings small enough not to wrap.
Image PlaceParts(const Module& module, const RawHeader& header) {
  Image image{.header = header};
  image.binary_ids = format::RawHeaderSize(module.raw_version());
  image.records = image.binary_ids + header.binary_ids_size;
  image.counters = image.records + module.records.size() + header.padding_before_counters;
  image.bitmap = image.counters + module.counters.size() + header.padding_after_counters;
  image.names = image.bitmap + module.bitmap.size() + header.padding_after_bitmap;
  image.vtables = image.names + RoundUp(module.names.size(), 8);
  image.vtable_names = image.vtables + module.vtables.size();
  image.values = image.vtable_names + RoundUp(module.vtable_names.size(), 8);
  image.end = image.values;
  return image;
}

const char* CheckHeader(const RawHeader& found, const RawHeader& own, uint64_t size) {
  if (found.magic != own.magic) return "it is not a raw profile";
  if (found.version != own.version) return "it has another raw version or kind of instrumentation";
  for (const auto field :
       {&RawHeader::num_records, &RawHeader::num_counters, &RawHeader::num_bitmap_bytes,
        &RawHeader::num_uniform_counters, &RawHeader::padding_after_uniform, &RawHeader::names_size,
        &RawHeader::num_vtables, &RawHeader::vtable_names_size, &RawHeader::last_value_kind}) {
    if (found.*field != own.*field) return "its sections have other sizes than this program's";
  }
  for (const auto field : {&RawHeader::binary_ids_size, &RawHeader::padding_before_counters,
                           &RawHeader::padding_after_counters, &RawHeader::padding_after_bitmap}) {
    if (found.*field > size) return kCutShort;
  }
  return nullptr;
}

// Their values do not matter: linking the same objects with another runtime changes the build ID.
bool BinaryIdsAreWhole(View ids) {
  while (ids.size() >= 8) {
    const auto size = Load<uint64_t>(ids.data());
    if (size == 0 || size > ids.size() - 8 || 8 + RoundUp(size, 8) > ids.size()) return false;
    ids = ids.subspan(8 + RoundUp(size, 8));
  }
  return ids.empty();
}

bool RecordsMatch(const Module& module, const RawHeader& header, const char* found) {
  const uint64_t counters_delta = module.counters_delta();
  const uint64_t bitmap_delta = module.bitmap_delta();
  const char* own = module.records.data();
  for (uint64_t index = 0, end = module.num_records(); index < end; ++index) {
    // The hashes; then the number of counters with the first two kinds' numbers of sites.
    const uint32_t sizes = module.fields.num_counters;
    if (memcmp(found, own, 16) != 0 || memcmp(found + sizes, own + sizes, 8) != 0 ||
        module.NumSites(found, format::kVtableTarget) !=
            module.NumSites(own, format::kVtableTarget) ||
        module.NumBitmapBytes(found) != module.NumBitmapBytes(own) ||
        module.CounterOffset(found, index, header.counters_delta) !=
            module.CounterOffset(own, index, counters_delta)) {
      return false;
    }
    if (module.NumBitmapBytes(own) != 0 && module.BitmapOffset(found, index, header.bitmap_delta) !=
                                               module.BitmapOffset(own, index, bitmap_delta)) {
      return false;
    }
    found += module.fields.stride;
    own += module.fields.stride;
  }
  return true;
}

bool VtablesMatch(View own, const char* found) {
  for (size_t at = 0; at < own.size(); at += kVtableStride) {
    if (!Equal(found + at, own.subspan(at, 8))) return false;
    if (!Equal(found + at + 16, own.subspan(at + 16, 4))) return false;
  }
  return true;
}

// Out of line, so that the planned image leaves the stack before the deeper checks run.
[[gnu::noinline]] const char* CheckOwnHeader(const Module& module, const RawHeader& header,
                                             uint64_t file_size) {
  return CheckHeader(header, PlanImage(module, 0).header, file_size);
}

}  // namespace

Image PlanImage(const Module& module, uint64_t value_size, uint64_t page) {
  const auto padding = [page](uint64_t size) {
    return page == 0 ? PaddingTo8(size) : RoundUp(size, page) - size;
  };
  const uint32_t raw = module.raw_version();
  // Readers that take the records from the binary insist on zeros.
  const bool correlated = module.records.empty();
  const RawHeader header{
      .magic = format::kRawMagic64,
      .version = module.version,
      .binary_ids_size = module.binary_ids.size(),
      .num_records = module.num_records(),
      .padding_before_counters =
          padding(format::RawHeaderSize(raw) + module.binary_ids.size() + module.records.size()),
      .num_counters = module.num_counters(),
      .padding_after_counters = padding(module.counters.size()),
      .num_bitmap_bytes = module.bitmap.size(),
      .padding_after_bitmap = padding(module.bitmap.size()),
      .names_size = module.names.size(),
      .counters_delta = correlated ? 0 : module.counters_delta(),
      .bitmap_delta = correlated || module.bitmap.empty() ? 0 : module.bitmap_delta(),
      .names_delta = correlated ? 0 : AddressOf(module.names.data()),
      .num_vtables = module.vtables.size() / kVtableStride,
      .vtable_names_size = module.vtable_names.size(),
      .last_value_kind = format::RawValueKinds(raw) - 1,
  };
  Image image = PlaceParts(module, header);
  image.end += value_size;
  return image;
}

size_t EncodeHeader(const RawHeader& header, char* out) {
  size_t size = 0;
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (!field.IsIn(static_cast<uint32_t>(header.version))) continue;
    Store(out + size, header.*field.member);
    size += 8;
  }
  return size;
}

bool DecodeHeader(uint32_t raw_version, View bytes, RawHeader& header) {
  if (bytes.size() < format::RawHeaderSize(raw_version)) return false;
  header = {};
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (!field.IsIn(raw_version)) continue;
    header.*field.member = Load<uint64_t>(bytes.data());
    bytes = bytes.subspan(8);
  }
  return true;
}

void WriteImage(const Module& module, const Image& image, const Counts& counts, char* out) {
  uint64_t written = EncodeHeader(image.header, out);
  ForEachPiece(module, image, counts, [&](uint64_t offset, View bytes) {
    if (offset != written) memset(out + written, 0, offset - written);
    Copy(out + offset, bytes);
    written = offset + bytes.size();
  });
}

const char* CheckImage(const Module& module, View bytes, Leniency leniency, Image& image) {
  const RawHeader& header = image.header;
  if (!DecodeHeader(module.raw_version(), bytes, image.header)) return kCutShort;
  if (const char* problem = CheckOwnHeader(module, header, bytes.size())) return problem;
  image = PlaceParts(module, header);
  if (image.values > bytes.size()) return kCutShort;
  if (image.counters % 8 != 0) return "its counters are not aligned";
  if (!BinaryIdsAreWhole(bytes.subspan(image.binary_ids, header.binary_ids_size))) {
    return "its build IDs are damaged";
  }
  const char* start = bytes.data();
  if (!(leniency.records_known || RecordsMatch(module, header, start + image.records)) ||
      !VtablesMatch(module.vtables, start + image.vtables)) {
    return "its functions are not this program's";
  }
  if (!Equal(start + image.names, module.names) ||
      !Equal(start + image.vtable_names, module.vtable_names)) {
    return "its names are not this program's";
  }
  if (leniency.values_optional && image.values == bytes.size()) return nullptr;
  uint64_t value_size = 0;
  if (!MeasureValueData(module, bytes.subspan(image.values), value_size)) {
    return "its value data is damaged or missing";
  }
  image.end += value_size;
  return nullptr;
}

}  // namespace profvet::runtime
