#include "debugtools/stand_in.h"

namespace profvet {
namespace {

constexpr Option kBinaryFileOption =
    Reads({"binary-file", "EXE", "A program built with -profile-correlate=binary (repeatable)"});

}  // namespace

std::vector<Option> WithCorrelationOptions(std::vector<Option> own) {
  own.insert(own.end(),
             {kBinaryFileOption,
              kDebugInfoOption,
              {"max-debug-info-correlation-warnings", "N", "Has no effect: there are none"}});
  return own;
}

Result<std::vector<correlate::Program>> CorrelatedPrograms(const Arguments& arguments) {
  std::vector<correlate::Program> programs;
  for (const std::string& path : arguments.Values(kBinaryFileOption)) {
    ASSIGN_OR_RETURN(programs.emplace_back(), correlate::Program::FromSections(path));
  }
  for (const std::string& path : arguments.Values(kDebugInfoOption)) {
    ASSIGN_OR_RETURN(programs.emplace_back(), correlate::Program::FromDebugInfo(path));
  }
  return programs;
}

Finding AsFatal(Finding finding) {
  finding.severity = Severity::kError;
  return finding;
}

}  // namespace profvet
