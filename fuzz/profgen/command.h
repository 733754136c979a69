// The options of a profgen job, as profvet's fields and as llvm-profgen's words.

#ifndef PROFVET_FUZZ_PROFGEN_COMMAND_H_
#define PROFVET_FUZZ_PROFGEN_COMMAND_H_

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/random.h"
#include "sample/profgen/profgen.h"

namespace profvet::fuzz {

// One job, for both tools.
struct ProfgenCommand {
  template <typename Field, typename Value>
  void Set(const char* option, Field& field, const Value& value) {
    field = value;
    words.push_back(absl::StrCat("--", option, "=", value));
  }

  sample::profgen::Job job;
  std::vector<std::string> words = {"llvm-profgen-22", "--format=text", "--output=-"};
};

// With `recursive`, only those under which the two tools agree on a program with cycles.
inline void ChooseOptions(ProfgenCommand& command, bool recursive, Random& random) {
  sample::profgen::Job& job = command.job;
  const auto sometimes = [&](int one_in, const char* option, auto& field, auto value) {
    if (random.OneIn(one_in)) command.Set(option, field, value);
  };
  sometimes(8, "ignore-stack-samples", job.script.ignore_stacks, true);
  sometimes(8, "use-dwarf-correlation", job.program.ignore_probes, true);
  sometimes(4, "load-function-from-symbol", job.program.functions_from_symbols, false);
  sometimes(3, "compress-recursion", job.counting.limits.longest_repeat, random.Below(3));
  sometimes(5, "csprof-max-context-depth", job.counting.limits.callers, random.Below(4));
  sometimes(5, "csprof-max-unsymbolized-context-depth", job.unsymbolized_callers, random.Below(3));
  sometimes(3, "fill-zero-for-all-funcs", job.counting.zeros_for_all_functions, true);
  sometimes(3, "update-total-samples", job.counting.totals_from_lines, true);
  sample::profgen::FinishOptions& finish = job.finish;
  // In a cycle, LLVM loses samples by promotion, and its tail calls follow a hash table's order.
  sometimes(recursive ? 1 : 3, "csspgo-preinliner", finish.preinline, false);
  sometimes(recursive ? 1 : 8, "infer-missing-frames", job.counting.longest_tail_calls, 0);
  sometimes(4, "use-context-cost-for-preinliner", job.sizes_from_code, false);
  sometimes(2, "sample-profile-hot-inline-threshold", finish.preinliner.hot_threshold,
            random.Below(3));
  sometimes(2, "csprof-merge-cold-context", finish.merge_cold, random.OneIn(3));
  sometimes(3, "csprof-max-cold-context-depth", finish.cold_frames, random.Between(1, 3));
  sometimes(4, "trim-cold-profile", finish.trim_cold, true);
  sometimes(2, "gen-cs-nested-profile", finish.nest, false);
  sometimes(3, "generate-merged-base-profiles", finish.copy_to_base, true);
  sometimes(8, "mark-all-context-preinlined", finish.mark_all_preinlined, true);
  sometimes(3, "profile-summary-hot-count", finish.hot_count, random.Below(40));
  sometimes(3, "profile-summary-cold-count", finish.cold_count,
            random.Below(random.Pick({4, 200})));
  sometimes(4, "profile-summary-cutoff-hot", finish.hot_cutoff, random.Below(999999));
  sometimes(4, "profile-summary-cutoff-cold", finish.cold_cutoff, random.Between(900000, 999999));
  job.list_symbols = random.OneIn(2);
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_PROFGEN_COMMAND_H_
