#include "debugtools/output_guards.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/rules.h"

namespace profvet {

Status RefuseToReplaceInput(const std::string& output, const std::vector<std::string>& inputs) {
  if (output == "-") return {};
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (!std::filesystem::equivalent(input, output, absent)) continue;
    Finding finding(kUsage, "the output is one of the inputs");
    finding.remedy = "Write to another file.";
    return Status(finding).In(output);
  }
  return {};
}

Status RefuseBinaryOnTerminal(const std::string& output, absl::string_view instead) {
  if (output != "-" || isatty(STDOUT_FILENO) == 0) return {};
  return Finding(kUsage, absl::StrCat("will not write binary data to a terminal; give ", instead));
}

}  // namespace profvet
