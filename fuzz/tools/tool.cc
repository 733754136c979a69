#include "fuzz/tools/tool.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/rules.h"
#include "fuzz/tools/crashes.h"
#include "fuzz/tools/exercise.h"
#include "ops/family.h"
#include "os/input_file.h"

namespace profvet::fuzz {
namespace {

constexpr char kCheckThatItRuns[] =
    "Check that it runs. A build with a sanitizer needs --max-memory=0.";
constexpr char kBeforeRelease[] = "LLVM version ";

// Processor time finds an endless loop sooner than the clock, and whatever the machine's load is.
int64_t ProcessorSeconds(const RunLimits& limits) {
  return std::max<int64_t>(1, std::chrono::ceil<std::chrono::seconds>(limits.time).count() / 5);
}

std::string CommandFor(const std::string& tool, const ToolCase& tool_case) {
  std::string command = absl::StrCat(tool, " ", tool_case.arguments);
  if (!tool_case.lists_inputs) return command;
  // Weighted inputs are merged after the others, so one weight makes them all weighted.
  const bool weighted =
      std::ranges::any_of(tool_case.inputs, [](const ToolInput& it) { return it.weight != 1; });
  for (const ToolInput& input : tool_case.inputs) {
    absl::StrAppend(&command,
                    weighted ? absl::StrCat(" --weighted-input=", input.weight, ",") : " ",
                    input.name);
  }
  return command;
}

Result<ToolAnswer> Ask(const std::string& tool, const ToolCase& tool_case, const Scratch& scratch) {
  RETURN_IF_ERROR(scratch.Clear());
  for (const ToolInput& input : tool_case.inputs) {
    RETURN_IF_ERROR(scratch.Write(input.name, input.content));
  }
  // Starting llvm-symbolizer would take longer than ten runs do.
  const std::string command = absl::StrCat(
      "{ ulimit -S -t ", ProcessorSeconds(scratch.limits()),
      "; ulimit -S -f 131072; } 2>/dev/null; export LLVM_DISABLE_SYMBOLIZATION=1; exec ",
      CommandFor(tool, tool_case));
  ToolAnswer answer;
  ASSIGN_OR_RETURN(answer.ending, scratch.Run(command));
  // The machine may have stood still, and not the tool.
  if (answer.ending.kind == Ending::Kind::kTimedOut) {
    ASSIGN_OR_RETURN(answer.ending, scratch.Run(command));
  }
  // These are the statuses of a shell or a loader that could not start the program.
  if (const Ending& ending = answer.ending;
      ending.kind == Ending::Kind::kExited && (ending.code == 126 || ending.code == 127)) {
    Finding finding(kUsage, absl::StrCat("could not run ", tool, " (exit status ", ending.code, ")",
                                         ending.err.empty() ? "" : ": ",
                                         ending.err.substr(0, ending.err.find('\n'))));
    finding.remedy = kCheckThatItRuns;
    return finding;
  }
  if (Result<std::string> output = ReadFile(scratch.Path("out")); output.ok()) {
    answer.output = *std::move(output);
  }
  return answer;
}

// Enough for a stack trace, without the warnings that may come before it.
std::string LastLines(absl::string_view text) {
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  std::string last;
  for (size_t i = lines.size() - std::min<size_t>(lines.size(), 30); i < lines.size(); ++i) {
    absl::StrAppend(&last, absl::StrReplaceAll(lines[i].substr(0, 200), {{"\t", " "}}), "\n");
  }
  return last;
}

// A case with its verdict, which can be made smaller.
class ToolTrial {
 public:
  ToolTrial(std::string tool, const Exercise& exercise, ToolCase tool_case)
      : tool_(std::move(tool)), exercise_(&exercise), case_(std::move(tool_case)) {}

  const Verdict& verdict() const { return verdict_; }

  Status Run(const Scratch& scratch) {
    ASSIGN_OR_RETURN(verdict_, Try(case_, scratch));
    // A cause describes the inputs, so those that have no part in it must go first.
    if (!verdict_.kind.empty() && verdict_.erratum.empty()) {
      DropInputs(
          scratch, [&](const Verdict& it) { return it.erratum.empty(); }, reduce::NeverGiveUp);
    }
    return {};
  }

  Reproducer Minimise(const Scratch& scratch, reduce::GiveUp give_up) {
    const auto same_cause = [&](const Verdict& it) {
      return !give_up() && it.cause == verdict_.cause;
    };
    if (!Adopt(case_, scratch, same_cause) && !give_up()) {
      verdict_.observed += "\nA second run did not end in the same way.";
      return Reproduce(scratch.limits());
    }
    DropInputs(scratch, same_cause, give_up);
    for (size_t i = 0; i < case_.inputs.size() && !give_up(); ++i) {
      ToolCase candidate = case_;
      if (std::exchange(candidate.inputs[i].weight, 1) > 1) Adopt(candidate, scratch, same_cause);
      std::map<std::string, bool> tried;
      ShrinkInput(case_.inputs[i], give_up, [&](Bytes content) {
        const auto [known, is_new] = tried.try_emplace(std::string(content), false);
        if (!is_new) return known->second;
        candidate = case_;
        candidate.inputs[i].content = known->first;
        // A reducer may pass through a larger file on its way, but only smaller ones are kept.
        if (content.size() <= case_.inputs[i].content.size()) {
          return known->second = Adopt(candidate, scratch, same_cause);
        }
        return known->second = ToolTrial(*this).Adopt(candidate, scratch, same_cause);
      });
    }
    return Reproduce(scratch.limits());
  }

  Reproducer Reproduce(const RunLimits& limits) const {
    Reproducer reproducer{{}, CommandFor(tool_, case_), verdict_.expected, verdict_.observed};
    for (const ToolInput& input : case_.inputs) reproducer.files[input.name] = input.content;
    if (limits.memory &&
        (verdict_.kind == kHang || absl::StartsWith(verdict_.cause, kOutOfMemoryCause))) {
      reproducer.command.insert(0, absl::StrCat("ulimit -v ", *limits.memory >> 10, "; "));
    }
    if (verdict_.kind == kWrongContent) {
      reproducer.command +=
          case_.viewer.empty() ? " && cat out" : absl::StrCat(" && ", tool_, " ", case_.viewer);
    }
    return reproducer;
  }

 private:
  using Wanted = absl::FunctionRef<bool(const Verdict&)>;

  Result<Verdict> Try(const ToolCase& tool_case, const Scratch& scratch) const {
    ASSIGN_OR_RETURN(const ToolAnswer answer, Ask(tool_, tool_case, scratch));
    const Ending& ending = answer.ending;
    if (ending.kind == Ending::Kind::kInterrupted) return Verdict();
    const std::string what = exercise_->Describe(tool_case);
    const std::string first_word = tool_case.arguments.substr(0, tool_case.arguments.find(' '));
    const std::string command = first_word[0] == '-' ? "the tool" : "`" + first_word + "`";
    if (HasHung(ending)) {
      return Verdict{kHang, absl::StrCat(command, ", on ", what), "A result or an error, at once.",
                     absl::StrCat("Stopped at a limit: ", ProcessorSeconds(scratch.limits()),
                                  " s of processor time, the timeout, or 64 MiB of output.")};
    }
    if (const std::optional<std::string> cause = CrashCause(ending, command)) {
      return Verdict{kCrash, absl::StrCat(*cause, ", on ", what), "A result or an error message.",
                     absl::StrCat(*cause, "\n", LastLines(ending.err))};
    }
    return tool_case.judged ? exercise_->Judge(tool_case, answer, scratch) : Verdict();
  }

  // Takes the candidate if it gives a wanted verdict of the same kind.
  bool Adopt(const ToolCase& candidate, const Scratch& scratch, Wanted wanted) {
    Result<Verdict> verdict = Try(candidate, scratch);
    if (!verdict.ok() || verdict->kind != verdict_.kind || !wanted(*verdict)) return false;
    verdict_ = *std::move(verdict);
    case_ = candidate;
    return true;
  }

  void DropInputs(const Scratch& scratch, Wanted wanted, reduce::GiveUp give_up) {
    ToolCase candidate = case_;
    if (!candidate.lists_inputs) return;
    reduce::DropItems(
        candidate.inputs,
        [&] { return !candidate.inputs.empty() && Adopt(candidate, scratch, wanted); }, give_up);
  }

  // `input` is a copy, since `still_fails` replaces the case.
  void ShrinkInput(ToolInput input, reduce::GiveUp give_up, reduce::StillFails still_fails) const {
    if (exercise_->Shrink(input, still_fails, give_up)) return;
    std::string& file = input.content;
    const ops::Family* family = ops::Sniff(input.name, file);
    if (family != nullptr && family->reduce != nullptr) {
      file = family->reduce(file, still_fails, give_up);
      if (!case_.damaged) return;
    }
    // Byte by byte, a binary file takes thousands of runs and seldom gets smaller.
    if (!TextContent(file).ok()) {
      std::vector<std::string> words = absl::StrSplit(file, absl::ByLength(8));
      reduce::DropItems(words, [&] { return still_fails(absl::StrJoin(words, "")); }, give_up);
      file = absl::StrJoin(words, "");
      if (file.size() > 64) return;
    }
    reduce::ShrinkBytes(file, still_fails, give_up);
  }

  std::string tool_;
  const Exercise* exercise_;
  ToolCase case_;
  Verdict verdict_;
};

class Tool final : public Subject {
 public:
  Tool(std::string word, std::string name, Curriculum curriculum)
      : word_(std::move(word)), name_(std::move(name)), curriculum_(std::move(curriculum)) {}

  std::string Name() const override { return name_; }
  std::vector<std::string> Notes() const override { return curriculum_.notes; }
  std::vector<std::string> Errata() const override { return curriculum_.errata; }
  std::vector<std::string> Kinds() const override {
    return {kCrash, kHang, kWrongContent, kValidRefused, kCorruptAccepted};
  }

  Result<RunResult> Run(Random& random, const Scratch& scratch) const override {
    const Exercise& exercise = *random.Pick(curriculum_.exercises);
    ToolCase tool_case = exercise.Generate(random);
    RunResult result{tool_case.activity};
    ToolTrial trial(word_, exercise, std::move(tool_case));
    RETURN_IF_ERROR(trial.Run(scratch));
    const Verdict& verdict = trial.verdict();
    if (verdict.kind.empty()) return result;
    result.defects.push_back(
        {verdict.kind, verdict.cause, verdict.erratum, trial.Reproduce(scratch.limits()),
         [trial](const Scratch& place, reduce::GiveUp give_up) mutable -> Result<Reproducer> {
           return trial.Minimise(place, give_up);
         }});
    return result;
  }

 private:
  std::string word_;
  std::string name_;
  Curriculum curriculum_;
};

Finding UnfitTool(const std::string& program, std::string message, std::string remedy) {
  Finding finding = FileFinding(kUsage, program, std::move(message));
  finding.remedy = std::move(remedy);
  return finding;
}

// Before LLVM 17, llvm-profdata has --version only after a command.
Result<std::string> VersionOf(const std::string& word, const Scratch& scratch) {
  ASSIGN_OR_RETURN(const Ending ending,
                   scratch.Run(absl::StrCat(word, " --version || ", word, " merge --version")));
  for (const absl::string_view line : absl::StrSplit(ending.out, '\n')) {
    if (absl::StrContains(line, kBeforeRelease))
      return std::string(absl::StripAsciiWhitespace(line));
  }
  return std::string("of unknown version");
}

}  // namespace

Result<std::unique_ptr<Subject>> ProbeTool(const std::string& program, const RunLimits& limits) {
  const std::string word = ProgramWord(program);
  const std::string file_name = program.substr(program.rfind('/') + 1);
  ASSIGN_OR_RETURN(const Scratch scratch, Scratch::Make(limits));
  std::string first_complaint;
  bool ever_succeeded = false;
  const auto probe = [&](const ToolCase& tool_case) -> Result<bool> {
    ASSIGN_OR_RETURN(const ToolAnswer answer, Ask(word, tool_case, scratch));
    const Ending& ending = answer.ending;
    if (ending.kind == Ending::Kind::kInterrupted) return Finding(kUsage, "interrupted");
    if (HasHung(ending)) {
      return UnfitTool(program, "it does not finish with a small valid file", "Raise --timeout.");
    }
    if (first_complaint.empty()) first_complaint = ending.err.substr(0, ending.err.find('\n'));
    const bool answered = ending.succeeded() && !answer.output.empty();
    if (first_complaint.empty() && ending.succeeded()) first_complaint = "it wrote no output";
    ever_succeeded |= answered;
    return answered || CrashCause(ending, "").has_value();
  };
  ASSIGN_OR_RETURN(const std::string version, VersionOf(word, scratch));
  Curriculum curriculum;
  if (absl::StrContains(file_name, "profdata")) {
    ASSIGN_OR_RETURN(const uint32_t release, AddInstrExercise(probe, curriculum));
    RETURN_IF_ERROR(AddSampleExercise(probe, release, curriculum));
  } else if (absl::StrContains(file_name, "xray")) {
    RETURN_IF_ERROR(AddXrayExercise(probe, curriculum));
  } else if (absl::StrContains(file_name, "profgen")) {
    const std::pair<std::string, std::string> around = absl::StrSplit(version, kBeforeRelease);
    const int64_t release = std::strtol(around.second.c_str(), nullptr, 10);
    RETURN_IF_ERROR(AddProfgenExercise(probe, release, curriculum));
  } else if (absl::StrContains(file_name, "cov")) {
    RETURN_IF_ERROR(AddCovExercise(probe, curriculum));
  } else {
    return UnfitTool(
        program, "its name does not say which tool it is",
        "Give a program, or a link to it, whose name holds profdata, xray, cov or profgen.");
  }
  if (!ever_succeeded) {
    return UnfitTool(program,
                     "it takes none of the valid files that were tried: " + first_complaint,
                     kCheckThatItRuns);
  }

  return std::make_unique<Tool>(word, absl::StrCat(program, " (", version, ")"),
                                std::move(curriculum));
}

}  // namespace profvet::fuzz
