#include "base/pattern.h"

#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/rules.h"

namespace profvet {

Result<Pattern> Pattern::Compile(const std::string& text) {
  auto compiled = std::make_unique<regex_t>();
  if (const int error = regcomp(compiled.get(), text.c_str(), REG_EXTENDED | REG_NOSUB)) {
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
  return regexec(compiled_.get(), text.c_str(), 0, nullptr, 0) == 0;
}

}  // namespace profvet
