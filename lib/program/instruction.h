// The length and the kind of one machine instruction.

#ifndef PROFVET_PROGRAM_INSTRUCTION_H_
#define PROFVET_PROGRAM_INSTRUCTION_H_

#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "base/status.h"
#include "program/object_file.h"

namespace profvet::program {

enum class InstructionKind : uint8_t {
  kOther,
  kCall,  // Direct or indirect.
  kReturn,
  kJump,  // Direct and unconditional.
  kConditionalJump,
  kIndirectJump,
};

struct Instruction {
  uint64_t end() const { return address + length; }

  uint64_t address = 0;
  uint8_t length = 0;
  InstructionKind kind = InstructionKind::kOther;
};

// Decodes the start of `bytes`, which lie at `address`. Nothing if they are no instruction.
using InstructionDecoder = std::optional<Instruction> (*)(Bytes bytes, uint64_t address);

// Fails for a processor other than x86-64 and AArch64. The first call for x86-64 loads Zydis.
Result<InstructionDecoder> DecoderFor(Processor processor);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_INSTRUCTION_H_
