// Picks the command, parses its options and turns its outcome into an exit status.

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/input_file.h"
#include "base/lines.h"
#include "base/response_file.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/terminal.h"

namespace profvet {
namespace {

using Words = std::vector<std::string>;

Words NameOf(const Command& command) { return absl::StrSplit(command.name, ' '); }

bool HasSwitch(const Words& words, absl::string_view name) {
  const auto end = std::ranges::find(words, "--");
  return std::any_of(words.begin(), end, [&](const std::string& word) {
    return word == absl::StrCat("-", name) || word == absl::StrCat("--", name);
  });
}

const Command* FindCommand(const Words& words) {
  const Command* found = nullptr;
  for (const Command& command : Commands()) {
    const Words name = NameOf(command);
    if (std::ranges::mismatch(name, words).in1 != name.end()) continue;
    if (command.selector.empty() || HasSwitch(words, command.selector)) found = &command;
  }
  return found;
}

int Fail(const Finding& finding, int status) {
  PrintFindings({finding});
  return status;
}

int RunWithoutCommand(const Words& words) {
  if (HasSwitch(words, "version")) {
    Print("profvet " PROFVET_VERSION "\n");
    return kExitClean;
  }
  if (words.empty() || HasSwitch(words, "help") || HasSwitch(words, "h")) {
    Print(Overview());
    return words.empty() ? kExitFailed : kExitClean;
  }
  Finding finding(kUsage, "unknown or incomplete command " + Quoted(words[0]));
  finding.remedy = "`profvet --help` lists the commands.";
  return Fail(finding, kExitFailed);
}

Result<int> RunCommand(const Command& command, const Words& words) {
  const auto rest = absl::MakeSpan(words).subspan(NameOf(command).size());
  ASSIGN_OR_RETURN(const Arguments arguments, Arguments::Parse(command.options, rest));
  int status = kExitClean;
  if (arguments.Flag("help")) {
    Print(Help(command));
  } else {
    ASSIGN_OR_RETURN(status, command.run(arguments));
  }
  if (fflush(stdout) != 0 || ferror(stdout) != 0) return ErrnoFinding("standard output", "write");
  return status;
}

int Run(Words given) {
  if (!given.empty() && given[0] == "help") {
    given.erase(given.begin());
    given.emplace_back("--help");
  }
  const Result<Words> words = ExpandResponseFiles(given);
  const Command* command = FindCommand(words.ok() ? *words : given);
  const int failure = command != nullptr ? command->failure_status : kExitFailed;
  if (!words.ok()) return Fail(words.finding(), failure);
  if (command == nullptr) return RunWithoutCommand(*words);
  const Result<int> status = RunCommand(*command, *words);
  return status.ok() ? *status : Fail(status.finding(), failure);
}

}  // namespace
}  // namespace profvet

int main(int argc, char** argv) { return profvet::Run({argv + 1, argv + argc}); }
