// Makes valid coverage mappings, with a profile that fits most of their functions.

#ifndef PROFVET_FUZZ_COVERAGE_GENERATOR_H_
#define PROFVET_FUZZ_COVERAGE_GENERATOR_H_

#include <bit>
#include <string>
#include <vector>

#include "fuzz/harness/random.h"
#include "fuzz/objects/object_files.h"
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

// What a generator draws from.
struct CoverageStock {
  std::vector<std::string> names = {"main", "f", "g", "a.c:f", "/src/a.c:f"};
  std::vector<std::string> paths = {"/src/a.c", "a.c", "b.h", "./x/../b.h", "../c.h"};
  bool big_endian_too = true;
  bool early_branches = true;  // Above all code of their view, as no compiler puts them.
  uint64_t profile_flags = 0;
  bool unsound = false;       // Many counts are negative, and some bitmaps are missing.
  bool leading_gaps = false;  // A view may start with a gap, and so have no code at all.
};

// Regions overlap in ways that no compiler's do, and there are few enough names, hashes and places
// that they often coincide.
GeneratedCoverage GenerateCoverage(Random& random, const CoverageStock& stock = {});

MadeSections SectionsOf(const GeneratedCoverage::Object& object,
                        const std::vector<instr::Name>& names);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_COVERAGE_GENERATOR_H_
