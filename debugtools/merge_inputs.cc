#include "debugtools/merge_inputs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/output_guards.h"
#include "debugtools/terminal.h"
#include "debugtools/text_output.h"
#include "os/input_file.h"
#include "os/parallel.h"

namespace profvet {
namespace {

constexpr Option kInputFilesOption =
    Reads({"input-files", "LIST", "Read lines of FILE or WEIGHT,FILE; - is stdin", "f"});
constexpr Option kWeightedInputOption =
    Reads({"weighted-input", "W,FILE", "Count FILE W times (repeatable)"});
constexpr Option kFailureModeOption{
    "failure-mode", "MODE", "Fail if `any` (default) or `all` inputs are bad, or just `warn`"};

}  // namespace

std::vector<Option> WithMergeOptions(std::vector<Option> own) {
  own.insert(own.begin(), {Writes(kOutputOption, PathUse::kUpdated), kInputFilesOption,
                           kWeightedInputOption, kThreadsOption, kFailureModeOption});
  return own;
}

Result<std::vector<WeightedInput>> GatherInputs(const Arguments& arguments,
                                                Findings* folder_warnings) {
  std::vector<WeightedInput> named;
  for (const std::string& text : arguments.Values(kWeightedInputOption)) {
    ASSIGN_OR_RETURN(named.emplace_back(), ParseWeightedInput(text));
  }
  for (const std::string& path : arguments.Values(kInputFilesOption)) {
    ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
    ASSIGN_OR_RETURN(const std::vector<WeightedInput> listed, ParseInputList(file).In(path));
    named.insert(named.end(), listed.begin(), listed.end());
  }
  std::vector<std::string> listed_paths(named.size());
  std::ranges::transform(named, listed_paths.begin(), &WeightedInput::path);
  RETURN_IF_ERROR(GuardListedProfiles(arguments, listed_paths));
  for (std::string& path : arguments.Paths()) named.push_back({std::move(path)});
  ASSIGN_OR_RETURN(std::vector<WeightedInput> files, ExpandFolders(named, folder_warnings));
  if (!files.empty()) return files;
  return Finding(kUsage,
                 named.empty() ? "no input files" : "no input files: the folders are empty");
}

Result<int> ListMergeInputs(const std::vector<WeightedInput>& files) {
  std::string list;
  for (const auto& [path, weight] : files) absl::StrAppend(&list, weight, ",", path, "\n");
  RETURN_IF_ERROR(WriteTextOutput("-", list));
  return kExitClean;
}

Result<unsigned> ThreadCount(const Arguments& arguments) {
  constexpr unsigned kMostThreads = 1024;
  ASSIGN_OR_RETURN(const uint64_t threads, arguments.Number(kThreadsOption, 0, kMostThreads));
  return threads == 0 ? AvailableThreads() : threads;
}

Result<FailureMode> ParseFailureMode(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const size_t mode, arguments.Choice(kFailureModeOption, {"any", "all", "warn"}));
  return static_cast<FailureMode>(mode);
}

void SayOutcome(FailureMode mode, const InputTally& tally) {
  const std::string total = Plural(tally.merged + tally.empty + tally.invalid, "input");
  if (MergeFails(mode, tally)) {
    Say(absl::StrCat("merged 0 of ", total, " and wrote nothing: ", tally.invalid, " invalid",
                     tally.merged > 0 ? "; --failure-mode=all merges the rest" : ""));
    return;
  }
  std::string line = absl::StrCat("merged ", tally.merged, " of ", total);
  if (tally.empty > 0) absl::StrAppend(&line, "; ", tally.empty, " empty");
  if (tally.invalid > 0) absl::StrAppend(&line, "; ", tally.invalid, " invalid and left out");
  Say(line);
}

}  // namespace profvet
