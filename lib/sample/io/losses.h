// Telling the user what summing lost: versions with another checksum, and counts that overflowed.

#ifndef PROFVET_SAMPLE_IO_LOSSES_H_
#define PROFVET_SAMPLE_IO_LOSSES_H_

#include <map>
#include <string>
#include <vector>

#include "base/finding.h"
#include "sample/io/record_sum.h"

namespace profvet::sample {

// "a, b, c and 7 more".
std::string ListOfFiles(const std::vector<std::string>& paths);

class LossReport {
 public:
  // The profile must outlive this.
  LossReport(const Profile& profile, const Conflicts& conflicts, unsigned threads = 1);

  bool empty() const { return losses_.empty(); }

  // Call this for each input if the findings are to name the files behind each loss.
  void Attribute(const std::string& path, const std::vector<Record>& records);

  void AddTo(Findings& findings) const;

 private:
  struct Source {
    uint64_t checksum = 0;
    uint64_t count = 0;  // The file's part of the count that overflowed.
  };

  struct Loss {
    Context path;
    std::optional<Conflict> conflict;
    std::string counter;  // Otherwise, the label of the count that overflowed.
    std::multimap<std::string, Source> sources;
  };

  Finding Describe(const Loss& loss) const;

  const Names& names_;
  std::vector<Loss> losses_;
};

// Clears the flags by which LossReport finds overflows, so that each is reported only once.
void ForgetOverflows(Profile& profile);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_LOSSES_H_
