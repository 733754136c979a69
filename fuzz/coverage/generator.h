// Makes valid coverage mappings, with a profile that fits most of their functions.

#ifndef PROFVET_FUZZ_COVERAGE_GENERATOR_H_
#define PROFVET_FUZZ_COVERAGE_GENERATOR_H_

#include <bit>
#include <string>
#include <vector>

#include "fuzz/harness/random.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

struct GeneratedCoverage {
  struct Object {
    std::string covmap;
    std::string covfun;
  };

  std::vector<Object> objects;
  std::endian order = std::endian::little;
  std::vector<instr::Name> names;  // Of all functions.
  std::string compilation_folder;  // What a user might give; mostly empty.
  std::string profile;             // Indexed.
};

// Regions overlap in ways that no compiler's do, and there are few enough names, hashes and places
// that they often coincide.
GeneratedCoverage GenerateCoverage(Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_COVERAGE_GENERATOR_H_
