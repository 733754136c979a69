// Generators, mutators and dictionaries for targets whose input is an instrumentation profile.

#ifndef PROFVET_FUZZ_GENERATE_INPUTS_H_
#define PROFVET_FUZZ_GENERATE_INPUTS_H_

#include <string>
#include <vector>

#include "fuzz/harness/random.h"

namespace profvet::fuzz {

std::string GenerateRawFile(Random& random);
std::string GenerateIndexedFile(Random& random);
std::string GenerateTextFile(Random& random);
std::string GenerateProfileFile(Random& random);  // Any of the three.

// Changes a field that the format gives a meaning to; or decodes the file, changes the content and
// encodes it again, so that offsets, sizes and compressed names stay valid.
std::string MutateProfileFile(Bytes file, Random& random);

std::vector<std::string> ProfileDictionary();

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_GENERATE_INPUTS_H_
