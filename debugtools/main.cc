// Picks the command, parses its options and turns its outcome into an exit status.

#include <algorithm>
#include <cstdio>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/llvm_options.h"
#include "debugtools/options/response_file.h"
#include "debugtools/output_guards.h"
#include "debugtools/sudden_end.h"
#include "debugtools/terminal.h"
#include "os/input_file.h"
#include "os/process.h"

namespace profvet {
namespace {

using Words = std::vector<std::string>;

Words NameOf(const Command& command) { return absl::StrSplit(command.name, ' '); }

// The last of these switches that is given, or nothing.
absl::string_view LastSwitch(const Words& words, absl::Span<const absl::string_view> names) {
  absl::string_view last;
  for (absl::string_view word : words) {
    if (word == "--") break;
    if (!absl::ConsumePrefix(&word, "--") && !absl::ConsumePrefix(&word, "-")) continue;
    if (std::ranges::find(names, word) != names.end()) last = word;
  }
  return last;
}

const Command* FindCommand(const Words& words) {
  const absl::string_view kind = LastSwitch(words, {"instr", "memory", "sample"});
  const Command* found = nullptr;
  for (const Command& command : Commands()) {
    const Words name = NameOf(command);
    if (std::ranges::mismatch(name, words).in1 != name.end()) continue;
    if (command.selector.empty() || command.selector == kind) found = &command;
  }
  return found;
}

int Fail(const Finding& finding, int status) {
  PrintFindings({finding});
  return status;
}

// The tool of LLVM's under whose name the program was started, or nothing.
absl::string_view LlvmToolNamed(absl::string_view program) {
  for (const absl::string_view tool : {"llvm-profdata", "llvm-cov", "llvm-profgen"}) {
    if (absl::StartsWith(program.substr(program.rfind('/') + 1), tool)) return tool;
  }
  return "";
}

// Scripts that probe LLVM's tools look for "LLVM version X.Y.Z", some of them in the first line.
void PrintVersion(absl::string_view tool) {
  const absl::string_view own = "profvet " PROFVET_VERSION "\n";
  const std::string llvm = absl::StrCat("Stands in for ", tool.empty() ? "llvm-profdata" : tool,
                                        " of LLVM version 22.1.0\n");
  Print(tool.empty() ? absl::StrCat(own, llvm) : absl::StrCat(llvm, own));
}

int RunWithoutCommand(const Words& words, absl::string_view tool) {
  const int failure = tool.empty() ? kExitFailed : kExitFindings;
  if (!LastSwitch(words, {"version"}).empty()) {
    PrintVersion(tool);
    return kExitClean;
  }
  if (const std::optional<Finding> refusal = RefuseLlvmCommand(words)) {
    return Fail(*refusal, words[0] == "xray" ? failure : kExitFindings);
  }
  if (words.empty() ||
      !LastSwitch(words, {"h", "help", "help-hidden", "help-list", "help-list-hidden"}).empty()) {
    Print(Overview());
    return words.empty() ? failure : kExitClean;
  }
  Finding finding(kUsage, "unknown or incomplete command " + Quoted(words[0]));
  finding.remedy = "`profvet --help` lists the commands.";
  return Fail(finding, failure);
}

void SayIgnoredOptions(const Arguments& arguments) {
  for (const GivenOption& given : arguments.given()) {
    const Option& option = given.option;
    if (option.support != Support::kIgnored || option.help.empty() || given.IsOff()) continue;
    Say(absl::StrCat(Dashed(option.name), " has no effect: ", option.help));
  }
}

Result<int> RunCommand(const Command& command, const Words& words, const Words& response_files,
                       absl::string_view tool) {
  const auto rest = absl::MakeSpan(words).subspan(NameOf(command).size());
  ASSIGN_OR_RETURN(const Arguments arguments,
                   Arguments::Parse(command.options, rest,
                                    FollowsLlvm(command) ? FindLlvmLibraryOption : nullptr));
  if (arguments.Has(kColourOption)) ChooseColour(arguments.Flag(kColourOption));
  if (arguments.after_dashes().empty()) EndWhenStandardOutputCloses();
  int status = kExitClean;
  if (AsksForHelp(arguments)) {
    Print(Help(command));
  } else if (arguments.Flag(kVersionOption)) {
    PrintVersion(tool);
  } else {
    SayIgnoredOptions(arguments);
    RETURN_IF_ERROR(GuardOutputs(command, arguments, response_files));
    ASSIGN_OR_RETURN(status, command.run(arguments));
  }
  if (fflush(stdout) != 0 || ferror(stdout) != 0) return ErrnoFinding("standard output", "write");
  return status;
}

int Run(absl::string_view program, Words given) {
  const absl::string_view tool = LlvmToolNamed(program);
  if (!given.empty() && given[0] == "help") {
    given.erase(given.begin());
    given.emplace_back("--help");
  }
  if (tool == "llvm-cov" && !given.empty()) given.insert(given.begin(), "cov");
  if (tool == "llvm-profgen") given.insert(given.begin(), "profgen");
  Words response_files;
  const Result<Words> words = ExpandResponseFiles(
      given, [&](const std::string& path) { return ReadFile(response_files.emplace_back(path)); });
  const Command* command = FindCommand(words.ok() ? *words : given);
  const int failure = !tool.empty()        ? kExitFindings
                      : command != nullptr ? command->failure_status
                                           : kExitFailed;
  SetOutOfMemoryStatus(failure);
  if (!words.ok()) return Fail(words.finding(), failure);
  if (command == nullptr) return RunWithoutCommand(*words, tool);
  const Result<int> status = RunCommand(*command, *words, response_files, tool);
  return status.ok() ? *status : Fail(status.finding(), failure);
}

}  // namespace
}  // namespace profvet

int main(int argc, char** argv) {
  profvet::PrepareProcess();
  const profvet::KeepPipedInputs keep_pipes;
  return profvet::Run(argv[0], {argv + 1, argv + argc});
}
