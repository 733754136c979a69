// Sample profiles to and from text, for tests.

#ifndef PROFVET_TESTS_UNIT_SAMPLE_PROFILES_H_
#define PROFVET_TESTS_UNIT_SAMPLE_PROFILES_H_

#include <string>

#include "sample/io/reader.h"
#include "sample/io/writer.h"
#include "tests/support/results.h"

namespace profvet::sample {

inline Profile ProfileOf(Bytes file) {
  Findings warnings;
  return Must(Read(file, warnings)).profile;
}

inline std::string FileOf(const Profile& profile, const WriteOptions& options = {}) {
  Findings warnings;
  return Must(Write(profile, options, warnings));
}

inline std::string TextOf(const Profile& profile) { return FileOf(profile, {Encoding::kText}); }

inline std::string Lines(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) text += Describe(finding) + "\n";
  return text;
}

}  // namespace profvet::sample

#endif  // PROFVET_TESTS_UNIT_SAMPLE_PROFILES_H_
