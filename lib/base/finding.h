// A finding is the one way in which profvet says that something is wrong.

#ifndef PROFVET_BASE_FINDING_H_
#define PROFVET_BASE_FINDING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace profvet {

enum class Severity { kNote, kWarning, kError };

absl::string_view SeverityName(Severity severity);

// A named invariant. Each library keeps its rules as constants in its own rules.h.
struct Rule {
  absl::string_view name;  // Public: scripts match on it, so it never changes.
  Severity severity;
  absl::string_view meaning;
  absl::string_view cause;
  absl::string_view remedy;
};

// Strings hold raw bytes; they are escaped where they are written.
struct Finding {
  Finding(const Rule& broken, std::string what, std::optional<uint64_t> at = std::nullopt)
      : rule(&broken), severity(broken.severity), message(std::move(what)), offset(at) {}

  const Rule* rule;
  Severity severity;
  std::string message;
  std::string file;
  std::optional<uint64_t> offset;
  std::optional<uint64_t> line;  // In text files, from 1.
  std::string function;          // As the profile spells it.
  std::optional<int64_t> pid;
  std::string cause;   // Replaces the rule's usual cause, if not empty.
  std::string remedy;  // Likewise.
  uint64_t count = 1;  // How many findings this one stands for.

  absl::string_view Cause() const { return cause.empty() ? rule->cause : cause; }
  absl::string_view Remedy() const { return remedy.empty() ? rule->remedy : remedy; }
};

// One line, safe for a terminal: "FILE: byte 8: FUNCTION: MESSAGE [rule]".
std::string Describe(const Finding& finding);

// Collects findings. Past `most_per_rule` of one rule and severity, the rest fold into a single
// finding with a count, so memory stays bounded however damaged the input is.
class Findings {
 public:
  static constexpr size_t kUnlimited = SIZE_MAX;

  explicit Findings(size_t most_per_rule = 10) : most_per_rule_(most_per_rule) {}

  void Add(Finding finding);

  const std::vector<Finding>& list() const { return list_; }
  bool empty() const { return list_.empty(); }
  // Both include the folded ones.
  uint64_t Count(Severity severity) const;
  uint64_t Count(const Rule& rule) const;

 private:
  struct Tally {
    const Rule* rule;
    Severity severity;
    size_t listed = 0;
    std::optional<size_t> fold;  // Index into list_.
  };

  size_t most_per_rule_;
  std::vector<Finding> list_;
  std::vector<Tally> tallies_;
};

}  // namespace profvet

#endif  // PROFVET_BASE_FINDING_H_
