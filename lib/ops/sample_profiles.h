// The family of sample profiles.

#ifndef PROFVET_OPS_SAMPLE_PROFILES_H_
#define PROFVET_OPS_SAMPLE_PROFILES_H_

#include "ops/family.h"
#include "sample/io/names.h"

namespace profvet::ops {

extern const Family kSampleFamily;

// The functions of these programs or objects, as a profile may spell them.
Result<std::vector<std::string>> FunctionsOfBinaries(const std::vector<std::string>& paths);
Result<sample::Names> NamesOfBinaries(const std::vector<std::string>& paths);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_SAMPLE_PROFILES_H_
