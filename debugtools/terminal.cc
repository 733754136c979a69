#include "debugtools/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/names.h"

namespace profvet {
namespace {

std::optional<bool> chosen_colour;

void Put(absl::string_view text, FILE* stream) {
  if (!text.empty()) fwrite(text.data(), 1, text.size(), stream);
}

bool IsCapableTerminal(FILE* stream) {
  return isatty(fileno(stream)) != 0 && absl::NullSafeStringView(getenv("TERM")) != "dumb";
}

std::string Label(Severity severity, FILE* stream) {
  if (!WantsColour(stream)) return absl::StrCat(SeverityName(severity), ": ");
  constexpr int kColours[] = {36, 35, 31};
  return absl::StrCat("\033[1;", kColours[static_cast<int>(severity)], "m", SeverityName(severity),
                      ":\033[0m ");
}

}  // namespace

void Print(absl::string_view text) { Put(text, stdout); }

void Say(absl::string_view text) { Put(absl::StrCat("profvet: ", Printable(text), "\n"), stderr); }

void ChooseColour(bool wanted) { chosen_colour = wanted; }

bool WantsColour(FILE* stream) {
  return chosen_colour.value_or(IsCapableTerminal(stream) &&
                                absl::NullSafeStringView(getenv("NO_COLOR")).empty());
}

void PrintFindings(const std::vector<Finding>& findings, FILE* stream) {
  // Findings with the same advice stand together, in order of first appearance, and share it.
  using Advice = std::pair<absl::string_view, absl::string_view>;
  std::map<Advice, size_t> group_of;
  std::vector<std::pair<Advice, std::string>> groups;
  for (const Finding& finding : findings) {
    const Advice advice(finding.Cause(), finding.Remedy());
    const auto [group, is_new] = group_of.emplace(advice, groups.size());
    if (is_new) groups.emplace_back(advice, "");
    absl::StrAppend(&groups[group->second].second, Label(finding.severity, stream),
                    Describe(finding), "\n");
  }
  for (auto& [advice, text] : groups) {
    if (!advice.first.empty()) absl::StrAppend(&text, "  cause: ", Printable(advice.first), "\n");
    if (!advice.second.empty()) absl::StrAppend(&text, "  next:  ", Printable(advice.second), "\n");
    Put(text, stream);
  }
}

Progress::Progress(absl::string_view verb, uint64_t total)
    : verb_(verb),
      total_(total),
      on_terminal_(IsCapableTerminal(stderr)),
      last_drawn_(std::chrono::steady_clock::now()) {}

Progress::~Progress() {
  if (shown_) Put("\r\033[K", stderr);
}

void Progress::Advance() {
  if (!on_terminal_) return;
  const std::scoped_lock lock(mutex_);
  done_ = std::min(done_ + 1, total_);  // A merge may have to start its sum again.
  Draw(absl::StrCat(verb_, " ", done_, "/", total_));
}

void Progress::Show(absl::string_view line) {
  if (!on_terminal_) return;
  const std::scoped_lock lock(mutex_);
  Draw(absl::StrCat(line, "\033[K"));
}

void Progress::Draw(absl::string_view line) {
  const auto now = std::chrono::steady_clock::now();
  if (shown_ && now - last_drawn_ < std::chrono::milliseconds(100)) return;
  last_drawn_ = now;
  shown_ = true;
  Put(absl::StrCat("\r", line), stderr);
}

}  // namespace profvet
