// Reading the mappings of the programs that a user names.

#ifndef PROFVET_COVERAGE_LOAD_H_
#define PROFVET_COVERAGE_LOAD_H_

#include <string>
#include <vector>

#include "coverage/mapping.h"

namespace profvet::coverage {

struct LoadOptions {
  std::string compilation_folder;  // See ParseCoverageMap.
  // As for llvm-cov's -arch: none, one for all files, or one for each.
  std::vector<std::string> architectures;
  unsigned threads = 1;
};

// The mapping of `file`, with the names of its functions.
Result<CoverageMap> LoadMap(const program::ObjectFile& file, const LoadOptions& options = {});

// One for each object in these files, in order. That of an object without a mapping has no
// functions.
Result<std::vector<CoverageMap>> LoadMaps(const std::vector<std::string>& paths,
                                          const LoadOptions& options = {});

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_LOAD_H_
