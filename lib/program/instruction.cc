#include "program/instruction.h"

#include "base/cursor.h"
#include "base/rules.h"
#include "program/zydis.h"

namespace profvet::program {
namespace {

struct Aarch64Pattern {
  uint32_t mask;
  uint32_t bits;
  InstructionKind kind;
};

// The register forms include those that authenticate their pointer, such as RETAA.
constexpr Aarch64Pattern kAarch64Patterns[] = {
    {0xfc000000, 0x94000000, InstructionKind::kCall},             // BL
    {0xfc000000, 0x14000000, InstructionKind::kJump},             // B
    {0xff000000, 0x54000000, InstructionKind::kConditionalJump},  // B.cond, BC.cond
    {0x7c000000, 0x34000000, InstructionKind::kConditionalJump},  // CBZ, CBNZ, TBZ, TBNZ
    {0xfefff000, 0xd61f0000, InstructionKind::kIndirectJump},     // BR
    {0xfefff000, 0xd63f0000, InstructionKind::kCall},             // BLR
    {0xfffff000, 0xd65f0000, InstructionKind::kReturn},           // RET
    {0xfffff000, 0xd69f0000, InstructionKind::kReturn},           // ERET
};

std::optional<Instruction> DecodeAarch64(Bytes bytes, uint64_t address) {
  // Instructions are little-endian even where data is not.
  Cursor cursor(bytes);
  if (address % 4 != 0 || cursor.remaining() < 4) return std::nullopt;
  const uint32_t word = cursor.U32();
  for (const Aarch64Pattern& pattern : kAarch64Patterns) {
    if ((word & pattern.mask) == pattern.bits) return Instruction{address, 4, pattern.kind};
  }
  return Instruction{address, 4, InstructionKind::kOther};
}

struct X86Decoder {
  X86Decoder() {
    if (!zydis.ok()) return;
    zydis->init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    zydis->enable_mode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  }

  static const X86Decoder& Get() {
    static const X86Decoder shared;
    return shared;
  }

  Result<ZydisFunctions> zydis = FindZydis();
  ZydisDecoder decoder{};
};

InstructionKind KindOfX86(const ZydisDecodedInstruction& decoded) {
  constexpr uint8_t kIndirectOpcode = 0xff;
  // Zydis files these two under jumps, though control goes on to the next instruction.
  if (decoded.mnemonic == ZYDIS_MNEMONIC_XABORT || decoded.mnemonic == ZYDIS_MNEMONIC_XEND) {
    return InstructionKind::kOther;
  }
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_CALL:
      return InstructionKind::kCall;
    case ZYDIS_CATEGORY_RET:
      return InstructionKind::kReturn;
    case ZYDIS_CATEGORY_COND_BR:
      return InstructionKind::kConditionalJump;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return decoded.opcode == kIndirectOpcode ? InstructionKind::kIndirectJump
                                               : InstructionKind::kJump;
    default:
      return InstructionKind::kOther;
  }
}

std::optional<Instruction> DecodeX86(Bytes bytes, uint64_t address) {
  // LLVM counts a leading LOCK prefix as an instruction, which shows in the totals of profiles.
  // Hand-written code also jumps past it.
  if (!bytes.empty() && bytes[0] == '\xf0') return Instruction{address, 1};
  const X86Decoder& x86 = X86Decoder::Get();
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(
          x86.zydis->decode(&x86.decoder, nullptr, bytes.data(), bytes.size(), &decoded))) {
    return std::nullopt;
  }
  return Instruction{address, decoded.length, KindOfX86(decoded)};
}

}  // namespace

Result<InstructionDecoder> DecoderFor(Processor processor) {
  if (processor == Processor::kAarch64) return &DecodeAarch64;
  if (processor == Processor::kX86_64) {
    const Result<ZydisFunctions>& zydis = X86Decoder::Get().zydis;
    if (!zydis.ok()) return zydis.finding();
    return &DecodeX86;
  }
  Finding finding(kUnsupported, "its code is for a processor other than x86-64 and AArch64");
  finding.remedy = "Use llvm-profgen for this program.";
  return finding;
}

}  // namespace profvet::program
