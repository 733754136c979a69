// A plain model of what `check --binary` says about known programs and profiles.

#ifndef PROFVET_FUZZ_COVERAGE_MODELS_FIT_MODEL_H_
#define PROFVET_FUZZ_COVERAGE_MODELS_FIT_MODEL_H_

#include <algorithm>
#include <string>
#include <vector>

#include "fuzz/coverage_models/builds.h"
#include "ops/comparison.h"

namespace profvet::fuzz::coverage_fit {

struct Module : Build {
  const BuiltFunction* Find(absl::string_view name) const {
    const auto found = functions.find(std::string(name));
    return found == functions.end() || !tells() ? nullptr : &found->second;
  }
  bool tells() const { return kind != kWithoutRecords || mapped; }
  // Only the records of a program say how many counters a function has.
  bool Takes(const instr::Record& record) const {
    const BuiltFunction* it = Find(record.name.text());
    return it && it->hash == record.hash &&
           (kind != kProgram || it->counters == record.counters.size());
  }
  bool IsIn(const instr::Profile& profile) const {
    return std::ranges::count(profile.binary_ids, id) > 0;
  }

  std::string path;
};

struct Input {
  std::string path;
  instr::Profile profile;
  bool raw = false;
  bool only_counters = false;
};

// Counters without their records can be compared only if they bear the ID of one of the modules.
bool IsComparable(const std::vector<Module>& modules, const Input& input);

struct Prediction {
  ops::Comparison comparison;
  std::vector<std::string> findings;  // A pattern for each, for fnmatch.
};

// `sum` is the merge of the comparable inputs.
Prediction Predict(const std::vector<Module>& modules, const std::vector<Input>& inputs,
                   instr::Profile sum);

}  // namespace profvet::fuzz::coverage_fit

#endif  // PROFVET_FUZZ_COVERAGE_MODELS_FIT_MODEL_H_
