// Plain twins of the tuned code for sample profiles.

#ifndef PROFVET_FUZZ_SAMPLE_PLAIN_H_
#define PROFVET_FUZZ_SAMPLE_PLAIN_H_

#include <string>
#include <vector>

#include "base/bytes.h"
#include "sample/io/profile.h"
#include "sample/io/writer.h"

namespace profvet::fuzz {

// Every value of the records, by GUID, one on each line.
std::string SampleFacts(const std::vector<sample::Record>& records);

struct WeightedRecords {
  std::vector<sample::Record> records;
  uint64_t weight = 1;
};

std::vector<sample::Record> PlainSampleMerge(const std::vector<WeightedRecords>& inputs);

// The records without what `options` have no place for.
std::vector<sample::Record> WhatSurvives(sample::Profile profile,
                                         const sample::WriteOptions& options);

// Requires that `text` has as many lines as there are `parts`, and that each line holds its part.
// A run of spaces counts as one, and a part that ends in a line feed must end its line.
void RequireLines(absl::string_view text, const std::vector<std::string>& parts,
                  absl::string_view property);

// Calls `edit` on each record's samples and on all that are inlined into them.
void EditSamples(std::vector<sample::Record>& records,
                 absl::FunctionRef<void(sample::Samples&)> edit);

// These two end the process on failure.
std::string MustWriteSamples(const sample::Profile& profile, const sample::WriteOptions& options);
sample::Profile MustReadSamples(Bytes file);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SAMPLE_PLAIN_H_
