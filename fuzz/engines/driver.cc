// profvet-fuzz: everything that is done with a target outside an engine.

#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/rules.h"
#include "base/shrink.h"
#include "debugtools/options/options.h"
#include "fuzz/engines/frames.h"
#include "fuzz/harness/run.h"
#include "os/child.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::fuzz {
namespace {

constexpr char kDriverUsage[] = R"(usage: profvet-fuzz COMMAND [TARGET] [options] [PATH...]
  list                      Each target's name, largest input and sources
  replay TARGET [PATH...]   Run files and folders
      --corpus FOLDER       Also FOLDER/fuzz/TARGET and FOLDER/regressions/TARGET
      --generated N         Also N generated inputs, and a few mutations of each
  generate TARGET FOLDER    Write --generated N inputs
  minimize TARGET IN OUT    Shrink a failing input, for at most --seconds N (default 20)
  dictionary TARGET         Print the dictionary, in the syntax of both engines
  mutate TARGET             Serve the AFL++ plug-in on standard input
      --seed N              For everything random (default 1)
)";

constexpr Option kCorpusOption{"corpus", "FOLDER"};
constexpr Option kGeneratedOption{"generated", "N"};
constexpr Option kSeedOption{"seed", "N"};
constexpr Option kSecondsOption{"seconds", "N"};
constexpr Option kDriverOptions[] = {kCorpusOption, kGeneratedOption, kSeedOption, kSecondsOption};

struct Job {
  const Target& target;
  const Arguments& arguments;
  std::vector<std::string> paths;
  uint64_t generated;
  Random random;
};

Status Replay(Job& job) {
  if (const auto corpus = job.arguments.Value(kCorpusOption)) {
    for (const char* part : {"/fuzz/", "/regressions/"}) {
      const std::string folder = absl::StrCat(*corpus, part, job.target.name);
      if (access(folder.c_str(), F_OK) == 0) job.paths.push_back(folder);
    }
  }
  for (const std::string& path : job.paths) {
    ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(path));
    for (const std::string& file : files) {
      ASSIGN_OR_RETURN(const std::string input, ReadFile(file));
      absl::FPrintF(stderr, "Running %s\n", file);
      Run(job.target, input);
    }
  }
  for (uint64_t i = 0; i < job.generated; ++i) {
    std::string input = Generate(job.target, job.random);
    Run(job.target, input);
    for (int step = 0; step < 4; ++step) {
      auto mutated = Mutate(job.target, input, job.random);
      if (mutated) Run(job.target, input = *std::move(mutated));
    }
  }
  return {};
}

Status WriteGenerated(Job& job) {
  if (job.paths.size() != 1) return Finding(kUsage, "generate takes one folder");
  for (uint64_t i = 0; i < job.generated; ++i) {
    RETURN_IF_ERROR(
        WriteFile(absl::StrCat(job.paths[0], "/generated-", i), Generate(job.target, job.random)));
  }
  return {};
}

// The violated property or the sanitizer's summary, if the input fails.
std::optional<std::string> CauseOfFailure(const Target& target, Bytes input) {
  const auto ending = RunInChild([&] { Run(target, input); }, {.time = std::chrono::seconds(10)});
  if (!ending.ok() || ending->succeeded()) return std::nullopt;
  for (const absl::string_view mark : {kViolationMark, absl::string_view("SUMMARY: ")}) {
    const size_t start = ending->err.find(mark.data());
    if (start != std::string::npos) {
      return ending->err.substr(start, ending->err.find('\n', start) - start);
    }
  }
  return absl::StrCat("status ", ending->code);
}

Status Minimize(Job& job) {
  if (job.paths.size() != 2) return Finding(kUsage, "minimize takes an input and an output");
  ASSIGN_OR_RETURN(const uint64_t seconds, job.arguments.Number(kSecondsOption, 20, 1 << 30));
  ASSIGN_OR_RETURN(const std::string input, ReadFile(job.paths[0]));
  const auto deadline = Clock::now() + std::chrono::seconds(seconds);
  const std::optional<std::string> cause = CauseOfFailure(job.target, input);
  const auto same_cause = [&](Bytes smaller) {
    return CauseOfFailure(job.target, smaller) == cause;
  };
  const auto give_up = [&] { return !cause || Clock::now() >= deadline; };
  return WriteFile(job.paths[1], reduce::ShrinkBytes(input, same_cause, give_up));
}

Status PrintDictionary(Job& job) {
  for (const std::string& word : job.target.dictionary) {
    std::string escaped;
    for (const uint8_t byte : word) absl::StrAppendFormat(&escaped, "\\x%02x", byte);
    absl::PrintF("\"%s\"\n", escaped);
  }
  return {};
}

Status ServeMutations(Job& job) {
  for (std::string input; ReceiveFrame(STDIN_FILENO, input);) {
    // AFL++ takes its own turns between calls, so try harder than under libFuzzer.
    std::optional<std::string> mutated;
    for (int i = 0; i < 32 && !mutated; ++i) mutated = Mutate(job.target, input, job.random);
    if (mutated) input = *std::move(mutated);
    if (!SendFrame(STDIN_FILENO, input.data(), input.size())) break;
  }
  return {};
}

Status Drive(const std::vector<std::string>& words) {
  ASSIGN_OR_RETURN(const Arguments arguments, Arguments::Parse(kDriverOptions, words));
  const std::vector<std::string> given = arguments.Paths();
  if (given.size() == 1 && given[0] == "list") {
    for (const Target& target : Targets()) {
      absl::PrintF("%s %d %s\n", target.name, target.largest_input, target.covers);
    }
    return {};
  }
  if (given.size() < 2) return Finding(kUsage, "expected a command and a target");
  const Target* target = FindTarget(given[1]);
  if (target == nullptr) return Finding(kUsage, "there is no target " + given[1]);
  ASSIGN_OR_RETURN(const uint64_t generated, arguments.Number(kGeneratedOption, 0));
  ASSIGN_OR_RETURN(const uint64_t seed, arguments.Number(kSeedOption, 1));
  Job job{*target, arguments, {given.begin() + 2, given.end()}, generated, Random(seed)};
  if (given[0] == "replay") return Replay(job);
  if (given[0] == "generate") return WriteGenerated(job);
  if (given[0] == "minimize") return Minimize(job);
  if (given[0] == "dictionary") return PrintDictionary(job);
  if (given[0] == "mutate") return ServeMutations(job);
  return Finding(kUsage, "there is no command " + given[0]);
}

}  // namespace
}  // namespace profvet::fuzz

int main(int argc, char** argv) {
  const profvet::Status status = profvet::fuzz::Drive({argv + 1, argv + argc});
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "profvet-fuzz: %s\n", Describe(status.finding()));
  if (status.finding().rule == &profvet::kUsage) std::fputs(profvet::fuzz::kDriverUsage, stderr);
  return 2;
}
