// The invariants of sample profiles.

#ifndef PROFVET_SAMPLE_CHECK_CHECK_H_
#define PROFVET_SAMPLE_CHECK_CHECK_H_

#include <functional>
#include <string>
#include <unordered_map>

#include "base/bytes.h"
#include "base/finding.h"
#include "sample/io/profile.h"

namespace profvet::sample {

// Checks files one after another, and their checksums against each other.
class Checker {
 public:
  // `binary_functions` are those of the profiled binary, if it was given.
  explicit Checker(Findings& findings, const Names* binary_functions = nullptr)
      : findings_(findings), binary_functions_(binary_functions) {}

  // `on_sound` gets the profile, unless the file is damaged.
  void Check(const std::string& path, Bytes file,
             const std::function<void(const Profile&)>& on_sound = {});

 private:
  struct Sighting {
    uint64_t checksum;
    std::string path;
  };

  void Report(Finding finding, std::string function = "");
  void CheckCounts(const Profile& profile);
  void CheckChecksums(const Profile& profile);
  void CheckContextKeys(const Profile& profile);
  void CheckChildKeys(Profile profile);

  Findings& findings_;
  const Names* binary_functions_;
  std::string path_;
  std::unordered_map<Guid, Sighting> checksums_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CHECK_CHECK_H_
