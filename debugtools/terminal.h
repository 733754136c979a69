// Everything that the commands print: results to stdout, diagnostics to stderr.

#ifndef PROFVET_DEBUGTOOLS_TERMINAL_H_
#define PROFVET_DEBUGTOOLS_TERMINAL_H_

#include <chrono>
#include <cstdio>
#include <mutex>
#include <string>

#include "base/finding.h"

namespace profvet {

// To stdout, as it is: escape names first. main reports a failed write.
void Print(absl::string_view text);

// One escaped line on stderr: "profvet: TEXT".
void Say(absl::string_view text);

// Overrides what the terminal and NO_COLOR say.
void ChooseColour(bool wanted);
bool WantsColour(FILE* stream);

// Each finding on a line; the cause and remedy follow the last of each rule.
void PrintFindings(const std::vector<Finding>& findings, FILE* stream = stderr);

// A line such as "merging 120/500" on stderr, if that is a terminal. Safe to call from any thread.
class Progress {
 public:
  Progress(absl::string_view verb, uint64_t total);
  ~Progress();

  void Advance();
  // For work that has no total: shows `line` in place of the count.
  void Show(absl::string_view line);

 private:
  void Draw(absl::string_view line);

  absl::string_view verb_;
  uint64_t total_;
  bool on_terminal_;
  std::mutex mutex_;
  uint64_t done_ = 0;
  bool shown_ = false;
  std::chrono::steady_clock::time_point last_drawn_;
};

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_TERMINAL_H_
