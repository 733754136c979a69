// The tables in .eh_frame, which lead from a function to its caller on a stack.

#ifndef PROFVET_PROGRAM_CALL_FRAMES_H_
#define PROFVET_PROGRAM_CALL_FRAMES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "program/object_file.h"

struct Elf;
struct Dwarf_CFI_s;

namespace profvet::program {

// The registers that it takes to find a caller.
struct FrameRegisters {
  uint64_t instruction = 0;
  uint64_t stack = 0;
  uint64_t frame = 0;
  uint64_t link = 0;  // Only on aarch64.
};

// Throws std::bad_alloc if libdw runs out of memory.
class CallFrames {
 public:
  using WordReader = absl::FunctionRef<std::optional<uint64_t>(uint64_t address)>;

  // Reads the tables of an ELF file now, and does not use `descriptor` afterwards.
  explicit CallFrames(int descriptor);
  CallFrames(const CallFrames&) = delete;
  ~CallFrames();

  // The linked address of the code at an offset in the file.
  std::optional<uint64_t> AddressOf(uint64_t offset) const;
  // `address` is the linked address of the instruction that `callee` is in. Nothing at the end of
  // the stack, at a signal handler's frame, and for code without tables.
  std::optional<FrameRegisters> CallerOf(uint64_t address, const FrameRegisters& callee,
                                         WordReader read) const;

 private:
  Elf* elf_ = nullptr;
  Dwarf_CFI_s* tables_ = nullptr;
  std::vector<Segment> code_;
  bool is_aarch64_ = false;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_CALL_FRAMES_H_
