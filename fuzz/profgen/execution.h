// A made-up program, a run of it, and samples of that run. The run knows the true stack of every
// range and branch, so it can say what an unwinder must find without unwinding anything.

#ifndef PROFVET_FUZZ_PROFGEN_EXECUTION_H_
#define PROFVET_FUZZ_PROFGEN_EXECUTION_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fuzz/harness/random.h"
#include "sample/profgen/script_reader.h"

namespace profvet::fuzz {

struct ProgramShape {
  bool recursive = true;  // Otherwise a function calls only those with higher numbers.
  bool inlining = false;
  // As for a real program, a stack is distrusted in the first two and the last two instructions.
  bool guesses_frames = false;
};

// Functions of 4-byte instructions that call, jump, return, tail-call and call into a library.
class MadeUpProgram final : public sample::profgen::Code {
 public:
  static constexpr uint64_t kStart = 0x1000;
  static constexpr uint64_t kInstructionSize = 4;
  static constexpr uint64_t kFunctionLength = 12;  // In instructions.
  static constexpr uint64_t kFunctionSize = kFunctionLength * kInstructionSize;

  static constexpr uint64_t kNames = 10;  // Those without a function of their own are only inlined.

  // A function, or a copy of one that was inlined. Such a copy may have no instructions left.
  struct Scope {
    uint64_t function = 0;
    uint64_t start = 0;
    uint64_t end = 0;
    std::vector<Scope> inlinees;

    const Scope& Innermost(uint64_t address) const;
  };

  explicit MadeUpProgram(Random& random, ProgramShape shape = {});

  const sample::profgen::Image& image() const { return image_; }
  const std::vector<Scope>& functions() const { return functions_; }
  // kExternal if there is no function that `from` may call.
  uint64_t AnyCallee(uint64_t from, Random& random) const;

  program::AddressRange extent() const override { return image_.code; }
  Point At(uint64_t address) const override;
  bool FallsThrough(uint64_t start, uint64_t end) const override;
  bool InPrologueOrEpilogue(uint64_t address) const override;

 private:
  bool recursive_;
  bool guesses_frames_;
  std::vector<Scope> functions_;
  std::vector<program::InstructionKind> kinds_;
  sample::profgen::Image image_;
};

// The counts of ranges (false) and branches (true), by the calls of their contexts.
using ContextCounts =
    std::map<std::tuple<std::vector<uint64_t>, bool, uint64_t, uint64_t>, uint64_t>;

struct RunShape {
  // One process without pids or damage, which llvm-profgen reads as profvet does.
  bool plain = false;
  bool stacks = true;
  std::string path = "/bin/app";
};

struct SampledRun {
  std::string script;
  sample::profgen::ScriptOptions options;  // The rest holds if it is read with these.
  ContextCounts counts;
  std::vector<std::string> remarks;  // A part of each line of ScriptOutcome::remarks.
};

// Samples of several processes and programs, with skid, interrupts, stacks that are cut short,
// samples that are lost or damaged, and counts.
SampledRun SampleRuns(const MadeUpProgram& program, Random& random, const RunShape& shape = {});

struct ScriptOutcome {
  ContextCounts counts;
  std::string remarks;  // The account of the samples and all findings, or the failure.
};

ScriptOutcome ReadMadeUpScript(Bytes script, const MadeUpProgram& program,
                               const sample::profgen::ScriptOptions& options);

std::string Listing(const ContextCounts& counts);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_PROFGEN_EXECUTION_H_
