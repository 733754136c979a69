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

// Functions of 4-byte instructions that call, jump, return, tail-call and call into a library.
class MadeUpProgram final : public sample::profgen::Code {
 public:
  static constexpr uint64_t kStart = 0x1000;
  static constexpr uint64_t kInstructionSize = 4;
  static constexpr uint64_t kFunctionLength = 8;  // In instructions.
  static constexpr uint64_t kFunctionSize = kFunctionLength * kInstructionSize;

  explicit MadeUpProgram(Random& random);

  const sample::profgen::Image& image() const { return image_; }
  uint64_t AnyEntry(Random& random) const;

  program::AddressRange extent() const override { return image_.code; }
  Point At(uint64_t address) const override;
  bool FallsThrough(uint64_t start, uint64_t end) const override;
  bool InPrologueOrEpilogue(uint64_t address) const override;

 private:
  std::vector<program::InstructionKind> kinds_;
  sample::profgen::Image image_;
};

// The counts of ranges (false) and branches (true), by the calls of their contexts.
using ContextCounts =
    std::map<std::tuple<std::vector<uint64_t>, bool, uint64_t, uint64_t>, uint64_t>;

struct SampledRun {
  std::string script;  // With stacks.
  ContextCounts counts;
  uint64_t used = 0;
  uint64_t samples = 0;
};

// Several processes' samples, with skid, stacks that are cut short, samples that are lost or
// damaged, and counts.
SampledRun SampleRuns(const MadeUpProgram& program, Random& random);

struct ScriptOutcome {
  ContextCounts counts;
  std::string remarks;  // The account of the samples and all findings, or the failure.
  uint64_t used = 0;
  uint64_t samples = 0;
};

ScriptOutcome ReadMadeUpScript(Bytes script, const MadeUpProgram& program,
                               const sample::profgen::ScriptOptions& options);

std::string Listing(const ContextCounts& counts);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_PROFGEN_EXECUTION_H_
