#include "ops/trials.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/lines.h"
#include "base/md5.h"
#include "base/rules.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::reduce {
namespace {

Finding CannotReduce(std::string message, std::string remedy) {
  Finding finding(kUsage, std::move(message));
  finding.remedy = std::move(remedy);
  return finding;
}

}  // namespace

Trials::~Trials() {
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

Status Trials::Start(Bytes file) {
  if (std::ranges::none_of(options_.command,
                           [](const std::string& word) { return absl::StrContains(word, "{}"); })) {
    return CannotReduce("the command does not name the file",
                        "Write the command after --, with {} where the file goes.");
  }
  const char* temporary = std::getenv("TMPDIR");
  std::string folder = absl::StrCat(temporary && *temporary ? temporary : "/tmp", "/reduce.XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) return ErrnoFinding(folder, "make a folder");
  folder_ = std::move(folder);

  const Clock::time_point started = Clock::now();
  ASSIGN_OR_RETURN(const Ending first, Try(file));
  const Clock::duration took = Clock::now() - started;
  if (first.kind == Ending::Kind::kInterrupted) return CannotReduce("interrupted", "Run it again.");
  if (first.succeeded() && options_.match.value_or("").empty()) {
    return CannotReduce("the command succeeds on the file, so there is no failure to keep",
                        "To keep a message from a command that succeeds, give it with --match.");
  }
  symptom_.emplace(first, options_.match);
  if (!symptom_->Matches(first)) {
    return CannotReduce("the command does not print " + Quoted(options_.match.value_or("")),
                        "--match takes plain text, in the same letter case.");
  }
  if (!options_.timeout) {
    options_.timeout =
        first.kind == Ending::Kind::kTimedOut ? took : 10 * took + std::chrono::seconds(5);
  }
  ASSIGN_OR_RETURN(const Ending second, Try(file));
  if (!symptom_->Matches(second)) {
    return CannotReduce(
        absl::StrCat("the command does not fail in the same way twice: first ", DescribeSymptom(),
                     ", then ", Symptom(second, std::nullopt).Describe()),
        "Give a part of the message that does not change with --match.");
  }
  verdicts_[Md5Hash(file)] = true;
  deadline_ = Clock::now() + options_.budget;
  return {};
}

bool Trials::StillFails(Bytes candidate) {
  if (over()) return false;
  const auto [verdict, is_new] = verdicts_.try_emplace(Md5Hash(candidate), false);
  if (!is_new) return verdict->second;
  const Result<Ending> ending = Try(candidate);
  status_ = ending.status();
  return verdict->second = ending.ok() && symptom_->Matches(*ending);
}

bool Trials::over() const {
  return !status_.ok() || (options_.stop && *options_.stop) || Clock::now() >= deadline_;
}

std::string Trials::DescribeSymptom() const { return symptom_->Describe(); }

Result<Ending> Trials::Try(Bytes candidate) {
  const std::string path = absl::StrCat(folder_, "/", options_.file_name);
  RETURN_IF_ERROR(WriteFile(path, candidate));
  std::vector<std::string> words = options_.command;
  for (std::string& word : words) absl::StrReplaceAll({{"{}", path}}, &word);
  ++runs_;
  ASSIGN_OR_RETURN(Ending ending,
                   RunProgram(words, {.time = options_.timeout.value_or(std::chrono::minutes(1)),
                                      .stop = options_.stop}));
  // The scratch folder means nothing to the user, and its random name is no part of a message.
  for (std::string* stream : {&ending.out, &ending.err}) {
    absl::StrReplaceAll({{folder_ + "/", ""}}, stream);
  }
  return ending;
}

}  // namespace profvet::reduce
