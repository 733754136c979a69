// Damages real profiles in every way of fuzz/faults, and prints how profvet and llvm-profdata fare.
//
//   fault_table TRIALS LLVM_PROFDATA VICTIM.profraw OTHER_RUN.profraw MERGED.profdata

#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/lines.h"
#include "base/names.h"
#include "fuzz/faults/faults.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"
#include "os/input_file.h"

namespace profvet::fuzz {
namespace {

struct Tally {
  int detected = 0;
  int wrong = 0;
  double share = 0;

  void Add(bool complained, const Recovery& recovery) {
    detected += complained ? 1 : 0;
    wrong += recovery.wrong ? 1 : 0;
    share += recovery.share;
  }
};

// LLVM's most lenient mode, which keeps the records that it read before an error.
std::pair<bool, std::vector<instr::Record>> MergeWithLlvm(const std::string& tool, Bytes file) {
  const MemoryFile input(file);
  const MemoryFile output;
  const MemoryFile errors;
  const std::string command =
      absl::StrCat(ShellQuote(tool), " merge --failure-mode=warn ", input.path(), " -o - >",
                   output.path(), " 2>", errors.path());
  const bool failed = std::system(command.c_str()) != 0;  // NOLINT(bugprone-command-processor)
  Result<instr::Profile> merged = instr::ReadProfile(output.Read());
  return {failed || !errors.Read().empty(),
          merged.ok() ? std::move(merged->records) : std::vector<instr::Record>()};
}

void PrintTable(int trials, const std::string& tool, const Specimens& specimens) {
  Require(!MergeWithLlvm(tool, specimens.raw).first, "llvm-profdata merges the intact file");
  FaultTrial trial(specimens);
  absl::PrintF(
      "| Fault | Detected alone | Detected | Located | Salvaged | Wrong "
      "| LLVM detected | LLVM kept | LLVM wrong |\n"
      "|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  for (const Fault& fault : Faults()) {
    Tally ours;
    Tally theirs;
    int alone = 0;
    int located = 0;
    for (int seed = 0; seed < trials; ++seed) {
      Random random(seed);
      const Injury injury = fault.inject(specimens, random);
      const Verdict verdict = trial.Judge(fault, injury);
      ours.Add(verdict.detected, verdict.recovery);
      alone += verdict.detected_alone ? 1 : 0;
      located += verdict.located ? 1 : 0;
      const auto [complained, records] = MergeWithLlvm(tool, injury.file);
      theirs.Add(complained, trial.Compare(fault, injury, records));
    }
    absl::PrintF("| %s | %d | %d | %d | %.0f%% | %d | %d | %.0f%% | %d |\n", fault.name, alone,
                 ours.detected, located, 100 * ours.share / trials, ours.wrong, theirs.detected,
                 100 * theirs.share / trials, theirs.wrong);
    fflush(stdout);
  }
}

}  // namespace
}  // namespace profvet::fuzz

int main(int argc, char** argv) {
  using namespace profvet;
  const auto trials = argc == 6 ? ParseDecimal(argv[1]) : std::nullopt;
  if (trials.value_or(0) == 0) {
    fputs("usage: fault_table TRIALS LLVM_PROFDATA VICTIM.profraw OTHER.profraw MERGED.profdata\n",
          stderr);
    return 2;
  }
  const auto read = [&](int i) {
    return fuzz::RequireOk(ReadFile(argv[i]), "the input is readable");
  };
  fuzz::PrintTable(*trials, argv[2], {read(3), read(4), read(5)});
}
