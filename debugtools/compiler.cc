#include "debugtools/compiler.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/rules.h"
#include "os/child.h"

namespace profvet {

Result<std::string> AskCompiler(const std::string& compiler,
                                const std::vector<std::string>& options) {
  std::vector<std::string> words = {compiler};
  if (access(compiler.c_str(), X_OK) != 0) {
    words = absl::StrSplit(compiler, absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
  }
  words.insert(words.end(), options.begin(), options.end());
  const Result<Ending> ending = RunProgram(words);
  if (ending.ok() && ending->succeeded()) return ending->out + ending->err;
  const std::string reason =
      ending.ok() ? ending->err + ending->out : ending.status().finding().message;
  return Finding(kUsage, absl::StrCat("`", absl::StrJoin(words, " "),
                                      "` failed: ", reason.substr(0, reason.find('\n'))));
}

}  // namespace profvet
