// The options by which `audit` and `collect` write a test index.

#ifndef PROFVET_DEBUGTOOLS_INDEX_OPTIONS_H_
#define PROFVET_DEBUGTOOLS_INDEX_OPTIONS_H_

#include <string>

#include "absl/strings/match.h"
#include "base/rules.h"
#include "debugtools/options/options.h"

namespace profvet {

inline constexpr Option kIndexOption =
    Writes({"index", "FILE", "Write the lines that each test reached, for `blame --line`"});
inline constexpr Option kLabelOption{
    "label", "NAME", "The environment variable that names a test (default: PROFVET_TEST)"};

// Empty if no index is wanted.
inline Result<std::string> LabelVariable(const Arguments& arguments) {
  if (!arguments.Has(kIndexOption)) {
    if (arguments.Has(kLabelOption)) return Finding(kUsage, "--label needs --index");
    return "";
  }
  std::string name = arguments.Value(kLabelOption).value_or("PROFVET_TEST");
  if (!name.empty() && !absl::StrContains(name, '=')) return name;
  return Finding(kUsage, "--label takes the name of an environment variable");
}

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_INDEX_OPTIONS_H_
