// Running a user's command on candidate files.

#ifndef PROFVET_OPS_TRIALS_H_
#define PROFVET_OPS_TRIALS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "ops/symptom.h"
#include "os/child.h"

namespace profvet::reduce {

struct TrialOptions {
  std::vector<std::string> command;  // Each "{}" becomes the candidate's path.
  std::string file_name;             // Kept, since tools go by suffixes.
  std::optional<std::string> match;  // See Symptom.
  // For one run. Without it the first run has a minute, and the rest go by how long that took.
  std::optional<Clock::duration> timeout;
  Clock::duration budget{};        // For all runs but the first two.
  const StopFlag* stop = nullptr;  // Set it to end early.
};

class Trials {
 public:
  explicit Trials(TrialOptions options) : options_(std::move(options)) {}
  Trials(const Trials&) = delete;
  ~Trials();

  // Learns the symptom. Fails unless the command shows it twice on `file`.
  Status Start(Bytes file);

  // Always false once over().
  bool StillFails(Bytes candidate);
  // The budget is spent, the caller has asked to stop, or status() is a failure.
  bool over() const;

  const Status& status() const { return status_; }
  std::string DescribeSymptom() const;
  uint64_t runs() const { return runs_; }

 private:
  Result<Ending> Try(Bytes candidate);

  TrialOptions options_;
  std::string folder_;
  std::optional<Symptom> symptom_;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::map<uint64_t, bool> verdicts_;  // By the candidate's hash.
  Status status_;
  uint64_t runs_ = 0;
};

}  // namespace profvet::reduce

#endif  // PROFVET_OPS_TRIALS_H_
