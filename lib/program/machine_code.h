// Where a program's instructions start, how long they are, and how they pass control on.
//
// Code is decoded linearly from one symbol to the next, as llvm-profgen does. Such a stretch is
// decoded when it is first asked for, so the cost follows the code that was sampled.

#ifndef PROFVET_PROGRAM_MACHINE_CODE_H_
#define PROFVET_PROGRAM_MACHINE_CODE_H_

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "program/instruction.h"
#include "program/object_file.h"

namespace profvet::program {

// Safe to share between threads. It does not refer to the file, and what it returns lives as long
// as it does. Linkage stubs (.plt) and bytes before a section's first symbol are not code.
class MachineCode {
 public:
  // Symbols come from `file` or, if that is stripped, from `debug_file`, which may be null.
  static Result<std::unique_ptr<MachineCode>> Read(const ObjectFile& file,
                                                   const ObjectFile* debug_file = nullptr);

  MachineCode(const MachineCode&) = delete;
  MachineCode& operator=(const MachineCode&) = delete;
  ~MachineCode();

  // The instructions of the stretch that holds `address`, in order. Empty outside the code.
  absl::Span<const Instruction> StretchAt(uint64_t address) const;
  // Null unless an instruction starts at `address`.
  const Instruction* At(uint64_t address) const;
  // The last instruction that starts before `address`, in whichever stretch; or null.
  const Instruction* Before(uint64_t address) const;
  // The instructions from the first at or after `address` to the end of its stretch. Empty only if
  // there is no more code.
  absl::Span<const Instruction> From(uint64_t address) const;

  // Visits the instructions that start in [start, end), in order.
  template <typename Visitor>
  void ForEach(uint64_t start, uint64_t end, Visitor visit) const {
    for (auto run = From(start); !run.empty(); run = From(run.back().end())) {
      for (const Instruction& instruction : run) {
        if (instruction.address >= end) return;
        visit(instruction);
      }
      if (run.back().end() >= end) return;
    }
  }

 private:
  struct Stretch {
    uint64_t address = 0;
    Bytes bytes;
  };
  using Instructions = std::vector<Instruction>;

  explicit MachineCode(InstructionDecoder decoder) : decoder_(decoder) {}

  size_t CountStartingUpTo(uint64_t address) const;
  absl::Span<const Instruction> Decoded(size_t stretch) const;

  InstructionDecoder decoder_;
  std::vector<std::string> sections_;
  std::vector<Stretch> stretches_;                                 // Sorted, and disjoint.
  mutable std::vector<std::atomic<const Instructions*>> decoded_;  // One for each stretch.
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_MACHINE_CODE_H_
