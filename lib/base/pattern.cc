#include "base/pattern.h"

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/allocation.h"
#include "base/lines.h"
#include "base/rules.h"

namespace profvet {

Result<Pattern> Pattern::Compile(const std::string& text) {
  auto compiled = std::make_unique<regex_t>();
  if (const int error = regcomp(compiled.get(), text.c_str(), REG_EXTENDED | REG_NOSUB)) {
    if (error == REG_ESPACE) FailAllocation();
    char reason[128];
    regerror(error, compiled.get(), reason, sizeof reason);
    return Finding(kUsage, absl::StrCat(Quoted(text), " is not a regular expression: ", reason));
  }
  Pattern pattern;
  pattern.compiled_.reset(compiled.release(), [](regex_t* regex) {
    regfree(regex);
    delete regex;
  });
  return pattern;
}

bool Pattern::FoundIn(const std::string& text) const {
  errno = 0;
  if (regexec(compiled_.get(), text.c_str(), 0, nullptr, 0) == 0) return true;
  // glibc reports a lack of memory as "no match".
  if (errno == ENOMEM) FailAllocation();
  return false;
}

}  // namespace profvet
