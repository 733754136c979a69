// The inputs of a merge, from the command line and from list files.

#ifndef PROFVET_OS_INPUT_LIST_H_
#define PROFVET_OS_INPUT_LIST_H_

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet {

struct WeightedInput {
  std::string path;
  uint64_t weight = 1;

  auto operator<=>(const WeightedInput&) const = default;
};

// "WEIGHT,PATH", with a weight of at least 1.
Result<WeightedInput> ParseWeightedInput(absl::string_view text);

// Each line is "PATH" or "WEIGHT,PATH". A path with a comma in it needs a weight.
Result<std::vector<WeightedInput>> ParseInputList(Bytes file);

// Replaces each folder with the files below it, and sorts, so that nothing after this depends on
// the order in which inputs were named. Fails if a path does not exist. For `warnings`, see
// ListFiles.
Result<std::vector<WeightedInput>> ExpandFolders(const std::vector<WeightedInput>& inputs,
                                                 Findings* warnings = nullptr);

}  // namespace profvet

#endif  // PROFVET_OS_INPUT_LIST_H_
