#include "tests/recorder/branch.h"

#include <stdexcept>

namespace profvet::recorder {
namespace {

using program::InstructionKind;

uint64_t RegisterValue(ZydisRegister name, const user_regs_struct& r) {
  if (name == ZYDIS_REGISTER_NONE) return 0;
  if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15) {
    throw std::runtime_error("a branch goes through a register that is not 64 bits wide");
  }
  const uint64_t values[] = {r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                             r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
  return values[name - ZYDIS_REGISTER_RAX];
}

// Bits 1 to 3 of a Jcc opcode choose the condition, and bit 0 negates it.
bool ConditionHolds(uint8_t opcode, uint64_t flags) {
  if (opcode < 0x70 || opcode > 0x8f) {
    throw std::runtime_error("LOOP, JRCXZ and XBEGIN cannot be recorded");
  }
  const auto flag = [&](int bit) { return (flags >> bit & 1) != 0; };
  const bool carry = flag(0);
  const bool parity = flag(2);
  const bool zero = flag(6);
  const bool sign = flag(7);
  const bool overflow = flag(11);
  const bool less = sign != overflow;
  const bool conditions[] = {overflow, carry,  zero, carry || zero,
                             sign,     parity, less, less || zero};
  return conditions[opcode >> 1 & 7] != ((opcode & 1) != 0);
}

}  // namespace

Branch::Branch(const program::Instruction& instruction, Bytes bytes) : instruction_(instruction) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (!ZYAN_SUCCESS(
          ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &decoded, operands))) {
    throw std::runtime_error("a branch cannot be decoded");
  }
  opcode_ = decoded.opcode;
  operand_ = operands[0];
}

uint64_t Branch::Target(const Tracee& tracee) const {
  const user_regs_struct& registers = tracee.registers;
  const uint64_t next = instruction_.end();
  if (operand_.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return next + operand_.imm.value.u;
  if (operand_.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    return RegisterValue(operand_.reg.value, registers);
  }
  const auto& memory = operand_.mem;
  const uint64_t base =
      memory.base == ZYDIS_REGISTER_RIP ? next : RegisterValue(memory.base, registers);
  const uint64_t segment = memory.segment == ZYDIS_REGISTER_FS ? registers.fs_base : 0;
  return tracee.ReadWord(segment + base + RegisterValue(memory.index, registers) * memory.scale +
                         memory.disp.value);
}

bool Branch::Execute(Tracee& tracee) const {
  user_regs_struct& registers = tracee.registers;
  if (instruction_.kind == InstructionKind::kReturn) {
    registers.rip = tracee.ReadWord(registers.rsp);
    registers.rsp += 8 + (operand_.type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? operand_.imm.value.u : 0);
    return true;
  }
  const bool taken = instruction_.kind != InstructionKind::kConditionalJump ||
                     ConditionHolds(opcode_, registers.eflags);
  registers.rip = taken ? Target(tracee) : instruction_.end();
  if (instruction_.kind == InstructionKind::kCall) {
    registers.rsp -= 8;
    tracee.WriteWord(registers.rsp, instruction_.end());
  }
  return taken;
}

}  // namespace profvet::recorder
