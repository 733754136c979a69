// What the unwinder needs to know of a program. Addresses are as linked.

#ifndef PROFVET_SAMPLE_PROFGEN_CODE_H_
#define PROFVET_SAMPLE_PROFGEN_CODE_H_

#include <cstdint>

#include "program/instruction.h"
#include "program/object_file.h"

namespace profvet::sample::profgen {

// Stands for any address at which no instruction of the program starts. LLVM uses the same number.
inline constexpr uint64_t kExternal = 1;

// Offsets into the code have 32 bits, and the unwinder keeps a few values for itself.
inline constexpr uint64_t kLargestCode = 0xffff'ff00;

// Implementations are safe to share between threads.
class Code {
 public:
  struct Point {
    bool in_code = false;  // At an instruction, or inside one.
    bool starts_instruction = false;
    program::InstructionKind kind = program::InstructionKind::kOther;
    uint64_t call_before = 0;  // The instruction before this one, if that is a call.
  };

  virtual ~Code() = default;

  // Holds all instructions, and is at most kLargestCode long.
  virtual program::AddressRange extent() const = 0;
  virtual Point At(uint64_t address) const = 0;
  // Whether control can pass from one instruction to the other without taking a branch.
  virtual bool FallsThrough(uint64_t start, uint64_t end) const = 0;
  // Whether the function's frame may be missing here, so that a walk of the stack skips its caller.
  virtual bool InPrologueOrEpilogue(uint64_t address) const = 0;
};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_CODE_H_
