#include "debugtools/stand_in.h"

#include "base/rules.h"

namespace profvet {
namespace {

constexpr Option kBinaryFileOption =
    Reads({"binary-file", "EXE", "A program built with -profile-correlate=binary (repeatable)"});
constexpr Option kBuildIdFolderOption =
    Reads({"debug-file-directory", "DIR", "Find such programs in DIR/.build-id (repeatable)"});
constexpr Option kCorrelateOption{"correlate", "HOW",
                                  "Read those as `binary` or `debug-info` (default: either)"};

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

std::vector<Option> WithCorrelatorOptions(std::vector<Option> own) {
  own = WithCorrelationOptions(std::move(own));
  own.insert(own.end(), {kBuildIdFolderOption, kCorrelateOption});
  return own;
}

Result<std::shared_ptr<const correlate::Correlator>> CorrelatorOf(
    const Arguments& arguments, const std::vector<program::Module>& modules) {
  correlate::Correlator::ProgramReader read = correlate::Program::FromEither;
  if (!arguments.Value(kCorrelateOption).value_or("").empty()) {
    ASSIGN_OR_RETURN(const size_t how,
                     arguments.Choice(kCorrelateOption, {"binary", "debug-info"}));
    if (!arguments.Has(kBuildIdFolderOption)) {
      return Finding(kUsage, "--correlate needs --debug-file-directory; profvet fetches nothing");
    }
    read = how == 0 ? correlate::Program::FromSections : correlate::Program::FromDebugInfo;
  }
  ASSIGN_OR_RETURN(std::vector<correlate::Program> named, CorrelatedPrograms(arguments));
  const auto correlator = std::make_shared<correlate::Correlator>(
      std::move(named), arguments.Values(kBuildIdFolderOption), read);
  RETURN_IF_ERROR(correlator->AddModules(modules));
  return correlator->empty() ? nullptr : correlator;
}

Finding AsFatal(Finding finding) {
  finding.severity = Severity::kError;
  return finding;
}

}  // namespace profvet
