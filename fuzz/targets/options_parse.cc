// Property: any bytes, taken as a list file or as response files, give a result or a finding. What
// is accepted means the same when it is written out again in another spelling.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/options/options.h"
#include "debugtools/options/response_file.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "os/input_list.h"

namespace profvet::fuzz::options_parse {
namespace {

using Words = std::vector<std::string>;

constexpr Option kThreads{"num-threads", "N", "", "j"};
constexpr Option kFailureMode{"failure-mode", "MODE"};
constexpr Option kOptions[] = {
    {"output", "FILE", "", "o"},
    kThreads,
    kFailureMode,
    {"sparse"},
    {"weighted-input", "W,F"},
    {.name = "gcc", .help = "a reason", .support = Support::kRefused},
};

const Words kVocabulary = {"-o",
                           "--output=",
                           "-j",
                           "-j2",
                           "--num-threads",
                           "0x10",
                           "--sparse",
                           "-sparse=false",
                           "--gcc",
                           "--",
                           "@1",
                           "@2",
                           "'a b'",
                           "\"c\\\"\"",
                           "3,a,b",
                           "any",
                           "-failure-mode",
                           "# note",
                           "a.profraw",
                           "-weighted-input=2,x",
                           "\xef\xbb\xbf",
                           "\r\n"};

void CheckList(Bytes file) {
  const auto inputs = ParseInputList(file);
  if (!inputs.ok()) return Require(!inputs.finding().remedy.empty(), "a bad list has a remedy");
  std::string again = "\xef\xbb\xbf# saved on Windows\r\n";
  for (const WeightedInput& input : *inputs) {
    Require(input.weight > 0 && !input.path.empty(), "a listed input has a path and a weight");
    absl::StrAppend(&again, input.weight, ",", input.path, " \r\n\r\n");
  }
  Require(RequireOk(ParseInputList(again), "a rewritten list is accepted") == *inputs,
          "a rewritten list names the same inputs");
}

void CheckQuoting(const Words& words) {
  std::string file;
  for (const std::string& word : words) {
    file += " \"";
    for (const char c : word) file += {'\\', c};
    file += '"';
  }
  Require(RequireOk(SplitResponseFile(file), "quoted words are accepted") == words,
          "quoted words come back unchanged");
}

void CheckArguments(const Words& words) {
  const auto parsed = Arguments::Parse(kOptions, words);
  if (!parsed.ok()) return;
  const auto threads = parsed->Number(kThreads, 0, 1024);
  Require(!threads.ok() || *threads <= 1024, "a number stays within its limit");
  const auto mode = parsed->Choice(kFailureMode, {"any", "all"});
  Require(!mode.ok() || *mode < 2, "a choice is one of those offered");

  Words plain;
  for (const Option& option : kOptions) {
    for (const std::string& value : parsed->Values(option)) {
      plain.push_back(absl::StrCat("--", option.name, "=", value));
    }
  }
  plain.emplace_back("--");
  for (std::string& path : parsed->Paths()) plain.push_back(std::move(path));
  const Arguments again = RequireOk(Arguments::Parse(kOptions, plain), "--name=value is accepted");
  Require(again.Paths() == parsed->Paths(), "respelling keeps the paths");
  for (const Option& option : kOptions) {
    Require(again.Values(option) == parsed->Values(option), "respelling keeps the values");
  }
}

// Form feeds divide the input into the files "0", "1" and so on.
void Check(Bytes input) {
  CheckList(input);
  const std::vector<Bytes> files = absl::StrSplit(input, '\f');
  const auto words =
      ExpandResponseFiles({"@0"}, [&](const std::string& path) -> Result<std::string> {
        const uint64_t index = ParseDecimal(path).value_or(files.size());
        if (index >= files.size()) return Finding(kIoError, "no such file");
        return std::string(files[index]);
      });
  if (!words.ok()) return;
  CheckQuoting(*words);
  CheckArguments(*words);
}

std::string GenerateWords(Random& random) {
  std::string text;
  for (uint64_t left = random.Between(1, 12); left > 0; --left) {
    text += random.Pick(kVocabulary);
    text += random.Pick({' ', ' ', '\n', '\n', '\f'});
  }
  return text;
}

const Registration kTarget({
    .name = "options_parse",
    .covers = "debugtools/options/|lib/(base|os)/(input_list|lines)",
    .run = Check,
    .generate = GenerateWords,
    .mutate = MutateLines,
    .dictionary = kVocabulary,
    .largest_input = 256,
    // A file may be named kMostResponseFiles times.
    .memory_per_byte = size_t{256} * kMostResponseFiles,
});

}  // namespace
}  // namespace profvet::fuzz::options_parse
