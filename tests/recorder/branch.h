// Carrying out an x86-64 branch instruction on behalf of a stopped process.

#ifndef PROFVET_TESTS_RECORDER_BRANCH_H_
#define PROFVET_TESTS_RECORDER_BRANCH_H_

#include <Zydis/Zydis.h>

#include "program/instruction.h"
#include "tests/recorder/tracee.h"

namespace profvet::recorder {

class Branch {
 public:
  // `instruction` has its address in the process, and `bytes` are its own.
  Branch(const program::Instruction& instruction, Bytes bytes);

  const program::Instruction& instruction() const { return instruction_; }
  // Changes the registers and the stack as the processor would. Gives whether it was taken.
  bool Execute(Tracee& tracee) const;

 private:
  uint64_t Target(const Tracee& tracee) const;

  program::Instruction instruction_;
  uint8_t opcode_ = 0;
  ZydisDecodedOperand operand_{};  // The first.
};

}  // namespace profvet::recorder

#endif  // PROFVET_TESTS_RECORDER_BRANCH_H_
