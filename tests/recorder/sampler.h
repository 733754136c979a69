// Turns a stream of taken branches into the text that `perf script -F ip,brstack` prints.

#ifndef PROFVET_TESTS_RECORDER_SAMPLER_H_
#define PROFVET_TESTS_RECORDER_SAMPLER_H_

#include <cstdint>
#include <deque>
#include <fstream>
#include <string>
#include <vector>

#include "tests/recorder/tracee.h"

namespace profvet::recorder {

// Stands for any place in a library, since those run unobserved.
inline constexpr uint64_t kOutside = 0x7ffff7c01000;

struct SamplerOptions {
  // With a period of depth - 1, the ranges between branches cover the run exactly once.
  uint64_t depth = 32;
  uint64_t period = 31;
  std::string branches_path;  // Empty if that script is not wanted.
  std::string hybrid_path;
};

struct CallFrame {
  uint64_t return_address = 0;
  uint64_t slot = UINT64_MAX;  // Where the return address is stored. Unknown if a library called.
};

class Sampler {
 public:
  explicit Sampler(const SamplerOptions& options);

  void AddMapping(pid_t pid, const Mapping& mapping);
  // `stack` must already be as the branch leaves it.
  void AddBranch(uint64_t from, uint64_t to);
  // Writes what the last whole sample left over, and closes the files.
  void Finish();

  std::vector<CallFrame> stack;  // Outermost first.

 private:
  void WriteSample(uint64_t branch_count);

  const SamplerOptions& options_;
  std::ofstream branches_;
  std::ofstream hybrid_;
  std::deque<std::pair<uint64_t, uint64_t>> latest_;  // Newest first.
  uint64_t until_sample_;
};

}  // namespace profvet::recorder

#endif  // PROFVET_TESTS_RECORDER_SAMPLER_H_
