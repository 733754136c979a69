#include "os/input_list.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/lines.h"
#include "base/rules.h"
#include "os/input_file.h"

namespace profvet {

Result<WeightedInput> ParseWeightedInput(absl::string_view text) {
  const size_t comma = text.find(',');
  const auto weight = ParseDecimal(absl::StripAsciiWhitespace(text.substr(0, comma)));
  const auto path = absl::StripAsciiWhitespace(text.substr(comma + 1));
  if (comma == absl::string_view::npos || weight.value_or(0) == 0 || path.empty()) {
    return Finding(kUsage, "expected WEIGHT,FILE with a weight of at least 1, not " + Quoted(text));
  }
  return WeightedInput{std::string(path), *weight};
}

Result<std::vector<WeightedInput>> ParseInputList(Bytes file) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  std::vector<WeightedInput> inputs;
  while (const auto line = lines.Next()) {
    if (!absl::StrContains(*line, ',')) {
      inputs.push_back({std::string(absl::StripLeadingAsciiWhitespace(*line))});
      continue;
    }
    Result<WeightedInput> input = ParseWeightedInput(*line);
    if (!input.ok()) {
      Finding finding = lines.Error(input.finding().message);
      finding.remedy = "A path with a comma in it needs a weight in front: 1,PATH.";
      return finding;
    }
    inputs.push_back(*std::move(input));
  }
  return inputs;
}

Result<std::vector<WeightedInput>> ExpandFolders(const std::vector<WeightedInput>& inputs,
                                                 Findings* warnings) {
  std::vector<WeightedInput> files;
  for (const WeightedInput& input : inputs) {
    ASSIGN_OR_RETURN(std::vector<std::string> paths, ListFiles(input.path, warnings));
    for (std::string& path : paths) files.push_back({std::move(path), input.weight});
  }
  // 9 before 10, which keeps the numbered files of one program together.
  std::ranges::sort(files, [](const WeightedInput& a, const WeightedInput& b) {
    const int order = strverscmp(a.path.c_str(), b.path.c_str());
    return order != 0 ? order < 0 : a.weight < b.weight;
  });
  return files;
}

}  // namespace profvet
