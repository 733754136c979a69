// Property: from valid mappings and a profile, libLLVM makes the same functions, decisions,
// segments, lines and groups as profvet. Each exception is a row of docs/coverage.md.

#include <algorithm>

#include "coverage/coverage.h"
#include "coverage/rules.h"
#include "fuzz/coverage/description.h"
#include "fuzz/coverage/errata.h"
#include "fuzz/coverage/generator.h"
#include "fuzz/harness/target.h"
#include "fuzz/oracle/coverage.h"

namespace profvet::fuzz::coverage_llvm {
namespace {

using coverage::CoverageMap;
using coverage::MappedFunction;

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const GeneratedCoverage generated = GenerateCoverage(random, {.leading_gaps = true});
  std::vector<CoverageMap> maps;
  for (const auto& [covmap, covfun] : generated.objects) {
    maps.push_back(RequireOk(
        coverage::ParseCoverageMap(covmap, covfun, generated.order, generated.compilation_folder),
        "a generated mapping decodes"));
    for (MappedFunction& function : maps.back().functions) {
      function.name =
          std::ranges::find(generated.names, function.name_hash, &instr::Name::ref)->text();
    }
  }
  const auto counts =
      RequireOk(coverage::ProfileCounts::FromIndexed(generated.profile), "it opens");
  Findings findings;
  const coverage::Coverage ours = coverage::Join(maps, counts, findings);
  Require(findings.Count(coverage::kUnreadableDecision) == 0, "every decision is worked out");
  const std::string description = DescribeCoverage(ours);
  if (findings.Count(coverage::kNegativeCount) > 0 || ZerosHideCounts(maps, counts, ours)) return;
  RequireSame(description, RequireOk(DescribeLlvmCoverage(generated), "LLVM accepts the mappings"),
              "LLVM gives the same coverage");
}

const Registration kTarget({
    .name = "coverage_llvm",
    .covers = "lib/coverage/(counts|coverage|evaluate|listing|mapping|mcdc|segments)",
    .run = Check,
    .generate = [](Random& random) { return random.String(2048); },
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::coverage_llvm
