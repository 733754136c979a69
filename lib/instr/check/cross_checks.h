// The checks that need the other inputs: kinds, builds, duplicates and emptiness.

#ifndef PROFVET_INSTR_CHECK_CROSS_CHECKS_H_
#define PROFVET_INSTR_CHECK_CROSS_CHECKS_H_

#include "instr/check/donors.h"

namespace profvet::check {

// Adds each finding to the file that it is about.
void CrossCheck(const std::vector<std::string>& paths, const Donors& donors,
                std::vector<Examination>& files);

// "build ID 1f0c...", or "no build ID".
std::string DescribeBuild(const std::vector<std::string>& binary_ids);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_CROSS_CHECKS_H_
