#include "instr/io/raw_header.h"

namespace profvet::instr {

std::vector<format::RawHeaderField> RawHeaderFieldsOf(uint32_t version) {
  std::vector<format::RawHeaderField> fields;
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (field.IsIn(version)) fields.push_back(field);
  }
  return fields;
}

void AppendRawHeader(const format::RawHeader& header, ByteWriter& out) {
  for (const auto& field : RawHeaderFieldsOf(static_cast<uint32_t>(header.version))) {
    out.U64(header.*field.member);
  }
}

void AppendRawRecord(const format::RawRecordCodec& codec, const format::RawRecord& record,
                     ByteWriter& out) {
  std::string bytes(codec.stride(), '\0');
  codec.Encode(record, bytes.data());
  out.Append(bytes);
}

void PatchPointer(ByteWriter& out, size_t offset, uint32_t pointer_size, uint64_t value) {
  if (pointer_size == 8) {
    out.Patch(offset, value);
  } else {
    out.Patch(offset, static_cast<uint32_t>(value));
  }
}

}  // namespace profvet::instr
