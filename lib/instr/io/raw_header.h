// For the tools that put a raw profile together, or take one apart, field by field.

#ifndef PROFVET_INSTR_IO_RAW_HEADER_H_
#define PROFVET_INSTR_IO_RAW_HEADER_H_

#include <vector>

#include "base/bytes.h"
#include "format/raw.h"
#include "format/raw_record.h"

namespace profvet::instr {

// The fields that a version has. Field i lies at byte 8 * i.
std::vector<format::RawHeaderField> RawHeaderFieldsOf(uint32_t version);

// Writes the fields that the header's own version has.
void AppendRawHeader(const format::RawHeader& header, ByteWriter& out);

void AppendRawRecord(const format::RawRecordCodec& codec, const format::RawRecord& record,
                     ByteWriter& out);

// Overwrites a pointer of 4 or 8 bytes.
void PatchPointer(ByteWriter& out, size_t offset, uint32_t pointer_size, uint64_t value);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RAW_HEADER_H_
