#include "ops/correlation.h"

#include <filesystem>
#include <set>
#include <utility>

#include "base/rules.h"
#include "instr/correlate/rules.h"
#include "instr/io/rules.h"
#include "program/libraries.h"

namespace profvet::ops {

Result<std::shared_ptr<const correlate::Correlator>> CorrelatorForPrograms(
    const std::vector<std::string>& paths) {
  std::vector<program::Module> correlated;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) continue;  // A pipe can be read only once.
    Result<std::vector<program::Module>> modules = program::LoadModules({path});
    if (!modules.ok()) {
      if (modules.finding().rule == &kOutOfResources) return modules.status();
      continue;
    }
    for (program::Module& module : *modules) {
      if (module.record_bytes.empty() &&
          seen.insert(std::filesystem::canonical(module.container, error)).second) {
        correlated.push_back(std::move(module));
      }
    }
  }
  const auto correlator =
      std::make_shared<correlate::Correlator>(std::vector<correlate::Program>());
  RETURN_IF_ERROR(correlator->AddModules(correlated));
  return correlator->empty() ? nullptr : correlator;
}

bool LacksItsProgram(const Finding& finding) {
  return finding.rule == &instr::kNeedsCorrelation || finding.rule == &correlate::kOtherProgram;
}

}  // namespace profvet::ops
