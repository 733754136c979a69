// record_branches: what `perf record -b [-g]` and `perf script` give, on a machine that has no
// branch records. It needs only ptrace, and an x86-64 program that has symbols and one thread.
//
// Every branch instruction of the program becomes a breakpoint, and the recorder carries it out.
// The dynamic loader and the libraries run unobserved, at full speed. When the program stops again
// after a visit to a library, it came back at the start of the straight run of code that ends at
// that breakpoint: after a call, or at a function's entry. Only a landing pad can lie within a run.

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <unordered_map>

#include "absl/strings/numbers.h"
#include "program/machine_code.h"
#include "tests/recorder/branch.h"
#include "tests/recorder/sampler.h"
#include "tests/support/results.h"

namespace profvet::recorder {
namespace {

using program::Instruction;

constexpr char kUsageText[] =
    "usage: record_branches [--depth N] [--period N] [--branches FILE] [--hybrid FILE] -- COMMAND";

class Recorder {
 public:
  Recorder(const SamplerOptions& options, char** command) : tracee_(command), sampler_(options) {
    const auto file = Must(program::OpenObject(tracee_.ProgramPath()));
    const std::vector<Mapping> mappings = tracee_.CodeMappings();
    const auto segment = std::ranges::find(file->segments(), true, &program::Segment::executable);
    if (mappings.empty() || segment == file->segments().end()) {
      throw std::runtime_error("the program has no code");
    }
    bias_ = mappings[0].start + (segment->offset - mappings[0].offset) - segment->address;
    for (const Mapping& mapping : mappings) sampler_.AddMapping(tracee_.pid(), mapping);
    code_ = Must(program::MachineCode::Read(*file));
    for (const program::Section& section : file->sections()) {
      if (section.executable) SetBreakpoints(section.address, Must(file->Read(&section)));
    }
    if (stops_.empty()) throw std::runtime_error("the program has no symbols");
  }

  int Run() {
    while (tracee_.RunToBreakpoint()) {
      const auto stop = stops_.find(tracee_.registers.rip - 1);
      if (stop == stops_.end()) throw std::runtime_error("the program raised a SIGTRAP of its own");
      if (outside_) ComeBack(stop->second);
      if (stop->second.branch.Execute(tracee_)) Take(stop->second.branch.instruction());
    }
    sampler_.Finish();
    return tracee_.exit_status();
  }

 private:
  struct Stop {
    Branch branch;
    uint64_t run_start;
    bool run_starts_at_symbol;
  };

  void SetBreakpoints(uint64_t address, std::string bytes) {
    uint64_t run_start = 0;
    code_->ForEach(address, address + bytes.size(), [&](Instruction instruction) {
      const uint64_t symbol = code_->StretchAt(instruction.address)[0].address;
      if (instruction.kind == program::InstructionKind::kOther) return;
      run_start = std::max(run_start, symbol);
      const uint64_t offset = instruction.address - address;
      const uint64_t end = instruction.end();
      instruction.address += bias_;
      const Branch branch(instruction, Bytes(bytes).substr(offset));
      stops_.emplace(instruction.address, Stop{branch, run_start + bias_, run_start == symbol});
      bytes[offset] = '\xcc';
      run_start = end;
    });
    tracee_.Write(address + bias_, bytes);
  }

  void ComeBack(const Stop& stop) {
    std::vector<CallFrame>& stack = sampler_.stack;
    if (stop.run_starts_at_symbol) {
      stack.push_back({kOutside});
    } else if (!stack.empty() && stack.back().return_address == stop.run_start) {
      stack.pop_back();
    } else {
      // An exception or a longjmp has left several frames at once.
      const auto gone = [&](const CallFrame& frame) { return frame.slot < tracee_.registers.rsp; };
      stack.erase(std::ranges::find_if(stack, gone), stack.end());
    }
    sampler_.AddBranch(kOutside, stop.run_start);
    outside_ = false;
  }

  void Take(const Instruction& instruction) {
    using enum program::InstructionKind;
    std::vector<CallFrame>& stack = sampler_.stack;
    const uint64_t target = tracee_.registers.rip;
    outside_ = code_->StretchAt(target - bias_).empty();
    if (instruction.kind == kCall) {
      stack.push_back({instruction.end(), tracee_.registers.rsp});
    } else if (!stack.empty()) {
      // After a callback's tail call into a library, no return of the program will end its frame.
      const bool leaves_callback = outside_ && stack.back().return_address == kOutside;
      if (instruction.kind == kReturn || leaves_callback) stack.pop_back();
    }
    sampler_.AddBranch(instruction.address, target);
  }

  Tracee tracee_;
  Sampler sampler_;
  std::unique_ptr<program::MachineCode> code_;
  uint64_t bias_ = 0;
  std::unordered_map<uint64_t, Stop> stops_;  // By address in the process.
  bool outside_ = true;
};

bool SetOption(absl::string_view name, const char* value, SamplerOptions& options) {
  if (name == "--depth") return absl::SimpleAtoi(value, &options.depth) && options.depth > 0;
  if (name == "--period") return absl::SimpleAtoi(value, &options.period) && options.period > 0;
  if (name != "--branches" && name != "--hybrid") return false;
  (name == "--hybrid" ? options.hybrid_path : options.branches_path) = value;
  return true;
}

int Record(char** words) {
  SamplerOptions options;
  for (; words[0] != nullptr && words[1] != nullptr; words += 2) {
    if (absl::string_view(words[0]) == "--") return Recorder(options, words + 1).Run();
    if (!SetOption(words[0], words[1], options)) break;
  }
  throw std::runtime_error(kUsageText);
}

}  // namespace
}  // namespace profvet::recorder

// The exit status is the command's, or 125 if it could not be recorded.
int main(int, char** argv) {
  try {
    return profvet::recorder::Record(argv + 1);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "record_branches: %s\n", failure.what());
    return 125;
  }
}
