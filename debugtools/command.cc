#include "debugtools/command.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "debugtools/llvm_options.h"

namespace profvet {
namespace {

std::vector<Command>& Registry() {
  static std::vector<Command> commands;
  return commands;
}

}  // namespace

std::string FullName(const Command& command) {
  return absl::StrCat(command.name, command.selector.empty() ? "" : " --", command.selector);
}

std::string Spelling(const Option& option) {
  return absl::StrCat(option.alias.empty() ? "" : Dashed(option.alias) + ", ", Dashed(option.name),
                      option.value.empty() ? "" : "=", option.value);
}

Registration::Registration(Command command) {
  command.options.push_back(kHelpOption);
  if (FollowsLlvm(command)) AddLlvmOptions(command);
  const auto key = [](const Command& c) { return std::tie(c.name, c.selector); };
  const auto place = std::ranges::upper_bound(Registry(), key(command), {}, key);
  Registry().insert(place, std::move(command));
}

const std::vector<Command>& Commands() { return Registry(); }

std::string Help(const Command& command) {
  std::string text = absl::StrCat(command.summary, "\n\nUsage: profvet ", FullName(command), " ",
                                  command.usage, "\n\nOptions:\n");
  constexpr size_t kColumn = 30;
  for (const Option& option : command.options) {
    if (option.support != Support::kFull) continue;
    std::string spelling = Spelling(option);
    if (spelling.size() > kColumn) spelling += "\n" + std::string(kColumn + 2, ' ');
    absl::StrAppendFormat(&text, "  %-*s %s\n", kColumn, spelling, option.help);
  }
  if (!command.details.empty()) absl::StrAppend(&text, "\n", command.details);
  return text;
}

std::string Overview() {
  std::string text =
      "profvet verifies, debugs and merges LLVM profile data.\n\n"
      "Usage: profvet COMMAND [options]\n\nCommands:\n";
  for (const Command& command : Commands()) {
    absl::StrAppendFormat(&text, "  %-18s %s\n", FullName(command), command.summary);
  }
  return text + "\nRun `profvet COMMAND --help` for options and examples.\n";
}

}  // namespace profvet
