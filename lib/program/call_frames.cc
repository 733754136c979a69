#include "program/call_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cerrno>
#include <cstdlib>
#include <new>

#include "program/elf_file.h"

namespace profvet::program {
namespace {

// Running out of memory must not pass for the end of a stack. libdw does not always name it as the
// reason of a failure, but errno does.
void ThrowIfOutOfMemory() {
  if (errno == ENOMEM) throw std::bad_alloc();
}

// The caller's value of a register that now holds `now`. DWARF gives places on the stack relative
// to `base`, the caller's stack pointer.
std::optional<uint64_t> SavedRegister(Dwarf_Frame* frame, int number, uint64_t now, uint64_t base,
                                      CallFrames::WordReader read) {
  Dwarf_Op storage[3];
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, number, storage, &steps, &count) != 0) return std::nullopt;
  if (steps == nullptr) return now;
  if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa || steps[1].atom != DW_OP_plus_uconst) {
    return std::nullopt;
  }
  return read(base + steps[1].number);
}

}  // namespace

CallFrames::CallFrames(int descriptor) {
  StartLibelf();
  errno = 0;
  elf_ = elf_begin(descriptor, ELF_C_READ, nullptr);
  const Elf64_Ehdr* header = elf64_getehdr(elf_);
  if (header != nullptr) {
    is_aarch64_ = header->e_machine == EM_AARCH64;
    tables_ = dwarf_getcfi_elf(elf_);
  }
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    code_.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz, true});
  }
  elf_cntl(elf_, ELF_C_FDDONE);
  if (tables_ == nullptr || code_.empty()) ThrowIfOutOfMemory();
}

CallFrames::~CallFrames() {
  dwarf_cfi_end(tables_);
  elf_end(elf_);
}

std::optional<uint64_t> CallFrames::AddressOf(uint64_t offset) const {
  for (const Segment& segment : code_) {
    if (offset - segment.offset < segment.file_size)
      return segment.address + offset - segment.offset;
  }
  return std::nullopt;
}

std::optional<FrameRegisters> CallFrames::CallerOf(uint64_t address, const FrameRegisters& callee,
                                                   WordReader read) const {
  const uint64_t frame_number = is_aarch64_ ? 29 : 6;
  const uint64_t stack_number = is_aarch64_ ? 31 : 7;
  Dwarf_Frame* frame = nullptr;
  errno = 0;
  if (dwarf_cfi_addrframe(tables_, address, &frame) != 0) {
    ThrowIfOutOfMemory();
    return std::nullopt;
  }
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, free);
  Dwarf_Op* rule = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &rule, &count) != 0 || count != 1 || rule->atom != DW_OP_bregx ||
      (rule->number != frame_number && rule->number != stack_number)) {
    return std::nullopt;
  }
  const uint64_t base =
      (rule->number == frame_number ? callee.frame : callee.stack) + rule->number2;
  const std::optional<uint64_t> returns_to = SavedRegister(
      frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr), callee.link, base, read);
  if (returns_to.value_or(0) == 0) return std::nullopt;
  // Pointer authentication keeps a signature in the high bits.
  return FrameRegisters{
      is_aarch64_ ? *returns_to << 16 >> 16 : *returns_to, base,
      SavedRegister(frame, frame_number, callee.frame, base, read).value_or(callee.frame)};
}

}  // namespace profvet::program
