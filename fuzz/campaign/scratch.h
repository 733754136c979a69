// A temporary folder, and the limits under which commands run in it.

#ifndef PROFVET_FUZZ_CAMPAIGN_SCRATCH_H_
#define PROFVET_FUZZ_CAMPAIGN_SCRATCH_H_

#include <string>

#include "base/bytes.h"
#include "base/status.h"
#include "os/child.h"

namespace profvet::fuzz {

class Scratch {
 public:
  // Below $TMPDIR. The folder goes when the object does.
  static Result<Scratch> Make(const RunLimits& limits);

  Scratch(Scratch&& other) noexcept;
  ~Scratch();

  const RunLimits& limits() const { return limits_; }
  const std::string& folder() const { return folder_; }
  std::string Path(absl::string_view name) const;

  Status Write(absl::string_view name, Bytes content) const;
  // Removes all that the folder holds.
  Status Clear() const;

  // Runs a command of sh in the folder. Start it with `exec` to learn of a signal that ends it.
  Result<Ending> Run(absl::string_view command) const { return Run(command, limits_); }
  Result<Ending> Run(absl::string_view command, const RunLimits& limits) const;

 private:
  Scratch(std::string folder, const RunLimits& limits)
      : folder_(std::move(folder)), limits_(limits) {}

  std::string folder_;
  RunLimits limits_;
};

// A word for sh that names `program` from any folder: a bare name stays, and a path becomes
// absolute.
std::string ProgramWord(const std::string& program);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_CAMPAIGN_SCRATCH_H_
