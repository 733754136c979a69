// Rules about programs and libraries.

#ifndef PROFVET_PROGRAM_RULES_H_
#define PROFVET_PROGRAM_RULES_H_

#include <string>
#include <utility>

#include "base/finding.h"

namespace profvet::program {

inline constexpr Rule kBadBinary{"bad-binary", Severity::kError,
                                 "A program or library cannot be read.",
                                 "It is a script, or was cut short or damaged.",
                                 "Name the linked program or shared library itself."};

inline constexpr const Rule* kBinaryRules[] = {&kBadBinary};

inline Finding BadBinary(const std::string& path, std::string message) {
  Finding finding(kBadBinary, std::move(message));
  finding.file = path;
  return finding;
}

inline Finding OnlyDebugInfo(const std::string& path, const std::string& missing) {
  Finding finding = BadBinary(path, "is a separate debug file, which lacks the " + missing);
  finding.cause = "objcopy --only-keep-debug leaves out everything that a process loads.";
  finding.remedy = "Name the program itself, even if it is stripped.";
  return finding;
}

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_RULES_H_
