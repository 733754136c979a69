// profvet reduce: shrinks a file while a command keeps failing in the same way.

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "base/shrink.h"
#include "debugtools/command.h"
#include "debugtools/interrupts.h"
#include "debugtools/terminal.h"
#include "ops/family.h"
#include "ops/trials.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::reduce_command {
namespace {

constexpr Option kMatchOption{"match", "TEXT",
                              "Keep this text in the output instead; '' keeps only the status"};
constexpr Option kTimeoutOption{"timeout", "SECONDS",
                                "For one run (default: 5, plus ten times the first run)"};
constexpr Option kMaxSecondsOption{"max-seconds", "N",
                                   "Stop after this long (default: 600; 0 for never)"};
constexpr Option kStructureOnlyOption{"structure-only", "",
                                      "Do not go on to remove lines and bytes"};

StopFlag reduce_interrupted = 0;

Result<reduce::TrialOptions> ParseTrialOptions(const Arguments& arguments) {
  constexpr uint64_t kYear = 365 * 24 * 3600;
  ASSIGN_OR_RETURN(const uint64_t timeout, arguments.Number(kTimeoutOption, 0, kYear));
  ASSIGN_OR_RETURN(const uint64_t budget, arguments.Number(kMaxSecondsOption, 600, kYear));
  const std::string& input = arguments.positional()[0];
  reduce::TrialOptions options{
      .command = arguments.after_dashes(),
      .file_name = input == "-" ? "input" : input.substr(input.rfind('/') + 1),
      .match = arguments.Value(kMatchOption),
      .budget = std::chrono::seconds(budget == 0 ? kYear : budget),
      .stop = &reduce_interrupted};
  if (timeout > 0) options.timeout = std::chrono::seconds(timeout);
  return options;
}

Result<int> RunReduce(const Arguments& arguments) {
  if (arguments.positional().size() != 1 || !arguments.Has(kOutputOption)) {
    return Finding(kUsage, "reduce takes one file, -o OUT, and a command after --");
  }
  const std::string& input = arguments.positional()[0];
  const std::string output = *arguments.Value(kOutputOption);
  ASSIGN_OR_RETURN(reduce::TrialOptions options, ParseTrialOptions(arguments));
  ASSIGN_OR_RETURN(std::string file, ReadFile(input));
  ASSIGN_OR_RETURN(OutputFile result, OutputFile::Create(output));
  const size_t original_size = file.size();

  CatchInterrupts([](int) { reduce_interrupted = 1; });
  reduce::Trials trials(std::move(options));
  RETURN_IF_ERROR(trials.Start(file));
  Say("keeping " + trials.DescribeSymptom());

  const auto still_fails = [&](Bytes candidate) { return trials.StillFails(candidate); };
  const auto give_up = [&] { return trials.over(); };
  const ops::Family* family = ops::Sniff(input, Bytes(file).substr(0, ops::kSniffedBytes));
  if (family != nullptr && family->reduce != nullptr) {
    std::string smaller = family->reduce(file, still_fails, give_up);
    if (smaller.size() <= file.size()) file = std::move(smaller);
    Say(absl::StrCat("by structure: ", Plural(file.size(), "byte"), " left"));
  }
  if (!arguments.Flag(kStructureOnlyOption)) {
    file = reduce::ShrinkBytes(std::move(file), still_fails, give_up);
  }

  RETURN_IF_ERROR(result.Write(file));
  RETURN_IF_ERROR(result.Commit());
  Say(absl::StrCat("reduced ", Plural(original_size, "byte"), " to ", file.size(), " in ",
                   Plural(trials.runs(), "run"),
                   trials.over() ? "; stopped early, so reducing the output may get further" : ""));
  RETURN_IF_ERROR(trials.status());
  return kExitClean;
}

const Registration kReduceCommand({
    .name = "reduce",
    .usage = "[options] FILE -o OUT -- COMMAND...",
    .summary = "Shrink a file while a command keeps failing in the same way",
    .details =
        R"(COMMAND runs on each candidate, with {} standing for its path. It fails in the same way if it
ends with the same status or signal and prints the same first error or warning, numbers aside.
Profiles shrink by structure, then any file by lines and bytes. Ctrl-C writes the smallest so far.

Examples:
  profvet reduce big.profraw -o small.profraw -- llvm-profdata merge {} -o /dev/null
  profvet reduce big.profraw -o small.profraw -- profvet check {}
  profvet reduce app.profdata -o small.profdata --match 'hash mismatch' -- \
    clang -c -fprofile-use={} app.c
)",
    .options = {kOutputOption.WithHelp("Write here"), kMatchOption, kTimeoutOption,
                kMaxSecondsOption, kStructureOnlyOption},
    .operands = Operands::kPathsAndCommand,
    .run = RunReduce,
});

}  // namespace
}  // namespace profvet::reduce_command
