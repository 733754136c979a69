// What it means for a command to fail "in the same way".

#ifndef PROFVET_OPS_SYMPTOM_H_
#define PROFVET_OPS_SYMPTOM_H_

#include <optional>
#include <string>

#include "os/child.h"

namespace profvet::reduce {

// Writes N for each word that starts with a digit: 12, 0x7f3a.
std::string MaskNumbers(absl::string_view text);

// The way in which a command ended, and one message that it printed.
class Symptom {
 public:
  // The message is `wanted`, if given. Otherwise it is the first line that speaks of an error or a
  // warning, or else the first line of standard error; its numbers may change, since offsets and
  // sizes do.
  Symptom(const Ending& first, std::optional<std::string> wanted);

  bool Matches(const Ending& ending) const;
  // "exit status 1 and 'bad counter at byte N'"
  std::string Describe() const;

 private:
  Ending::Kind kind_;
  int code_;
  bool literal_;
  std::string message_;
};

}  // namespace profvet::reduce

#endif  // PROFVET_OPS_SYMPTOM_H_
