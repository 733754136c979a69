// A profile as labelled values: what `diff` compares and `blame` adds up.

#ifndef PROFVET_SAMPLE_IO_FIELDS_H_
#define PROFVET_SAMPLE_IO_FIELDS_H_

#include <vector>

#include "base/diagnosis.h"
#include "sample/io/profile.h"

namespace profvet::sample {

// "total", "head", "line 4.1", "line 4.1 calls foo" and so on, without those of inlinees.
std::vector<Share::Count> LabelledCounts(const Samples& samples, const Names& names);

// A function is the same whether it is known by name or by GUID.
void Diff(const Profile& left, const Profile& right, DifferenceSink sink);

// One share for each context of the function, and for each place where it is inlined.
std::vector<Share> SharesOf(const Profile& profile, const FunctionQuery& query);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_FIELDS_H_
