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

// These two end the process on failure.
std::string MustWriteSamples(const sample::Profile& profile, const sample::WriteOptions& options);
sample::Profile MustReadSamples(Bytes file);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SAMPLE_PLAIN_H_
