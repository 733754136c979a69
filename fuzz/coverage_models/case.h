// Generated programs and their profile, as `profvet cov` holds them, with generated options.

#ifndef PROFVET_FUZZ_COVERAGE_MODELS_CASE_H_
#define PROFVET_FUZZ_COVERAGE_MODELS_CASE_H_

#include <deque>
#include <string>
#include <vector>

#include "coverage/report.h"
#include "fuzz/coverage/generator.h"
#include "fuzz/harness/memory_file.h"

namespace profvet::fuzz {

struct CoverageCase {
  struct Source {
    bool exists = true;
    std::vector<std::string> lines;  // Now and then fewer than the mappings need.
    std::string text;
  };

  CoverageCase(Bytes input, CoverageStock stock);

  Random random;  // For further choices. Unlike the input, it does not run out.
  GeneratedCoverage generated;
  std::deque<MemoryFile> programs;
  std::vector<coverage::CoverageMap> maps;
  coverage::ProfileCounts counts;
  Findings findings{Findings::kUnlimited};
  coverage::Coverage joined;
  std::vector<Source> sources;  // One for each file. The target puts them somewhere.
  coverage::Report report{.coverage = joined};  // Of all files and functions.
};

// Enough bytes for the largest case.
std::string GenerateCaseInput(Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_COVERAGE_MODELS_CASE_H_
