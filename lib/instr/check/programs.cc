#include "instr/check/programs.h"

#include <algorithm>

#include "format/raw_record.h"
#include "instr/io/raw_header.h"
#include "instr/io/sections.h"
#include "os/input_file.h"
#include "program/rules.h"

namespace profvet::check {

Result<std::string> BlankProfileOf(const program::Module& module, uint64_t version_word) {
  const uint32_t version = version_word;
  const format::RawRecordCodec codec(version, module.pointer_size, module.order);
  const program::AddressRange counters = module.counters;
  const program::AddressRange bitmaps =
      format::RawHasBitmaps(version) ? module.bitmaps : program::AddressRange();
  const Bytes records = module.record_bytes;
  const Bytes names = module.name_bytes;
  const Bytes vtables = format::RawHasVtables(version) ? module.vtable_bytes : Bytes();
  const Bytes vtable_names = format::RawHasVtables(version) ? module.vtable_name_bytes : Bytes();
  // No function has anywhere near this many counters for each byte of its record.
  const uint64_t most =
      std::min(kLargestInputFile / 4, (uint64_t{1} << 24) + 1024 * records.size());
  if (counters.size > most || bitmaps.size > most) {
    return program::BadBinary(module.path, "the counter section is impossibly large");
  }

  std::vector<std::string> id_list;
  if (format::RawPadsBinaryIds(version) && !module.build_id.empty()) id_list = {module.build_id};
  const std::string ids = instr::EncodeBinaryIds(id_list, module.order);
  const uint32_t vtable_stride = format::VtableStride(module.pointer_size);
  const format::RawHeader header{
      .magic = module.pointer_size == 8 ? format::kRawMagic64 : format::kRawMagic32,
      .version = version_word,
      .binary_ids_size = ids.size(),
      .num_records = codec.CountIn(records.size()),
      .num_counters = counters.size / format::CounterSize(version_word),
      .padding_after_counters = format::PaddingTo8(counters.size),
      .num_bitmap_bytes = bitmaps.size,
      .padding_after_bitmap = format::PaddingTo8(bitmaps.size),
      .names_size = names.size(),
      .counters_delta = codec.DeltaOf(counters.address, module.records.address),
      .bitmap_delta = codec.DeltaOf(bitmaps.address, module.records.address),
      .num_vtables = (vtables.size() + vtable_stride - 1) / vtable_stride,
      .vtable_names_size = vtable_names.size(),
      .last_value_kind = format::RawValueKinds(version) - 1};

  ByteWriter out(module.order);
  instr::AppendRawHeader(header, out);
  const auto append = [&](Bytes bytes, uint64_t size) {
    out.Append(bytes);
    out.Zeros(size - bytes.size());
    out.PadTo8();
  };
  out.Append(ids);
  append(records, header.num_records * codec.stride());
  append({}, counters.size);
  append({}, bitmaps.size);
  append(names, names.size());
  append(vtables, header.num_vtables * vtable_stride);
  append(vtable_names, vtable_names.size());
  return out.Take();
}

}  // namespace profvet::check
