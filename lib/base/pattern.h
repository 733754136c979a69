// POSIX extended regular expressions, which llvm-profdata's --function filters take.

#ifndef PROFVET_BASE_PATTERN_H_
#define PROFVET_BASE_PATTERN_H_

#include <regex.h>

#include <memory>
#include <string>

#include "base/status.h"

namespace profvet {

class Pattern {
 public:
  static Result<Pattern> Compile(const std::string& text);

  // Whether it matches somewhere in `text`.
  bool FoundIn(const std::string& text) const;

 private:
  Pattern() = default;

  std::shared_ptr<regex_t> compiled_;
};

}  // namespace profvet

#endif  // PROFVET_BASE_PATTERN_H_
