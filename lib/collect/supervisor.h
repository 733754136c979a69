// Runs the command of `profvet collect`, and passes signals on to it.

#ifndef PROFVET_COLLECT_SUPERVISOR_H_
#define PROFVET_COLLECT_SUPERVISOR_H_

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "collect/folder.h"
#include "collect/processes.h"

namespace profvet::collect {

// While it exists, the signals that would end this process are blocked and waited for instead.
// Make it before any thread.
class Supervisor {
 public:
  explicit Supervisor(const Folder& folder);
  Supervisor(const Supervisor&) = delete;
  ~Supervisor();

  // `pattern` names each process's file in the folder's inbox, which must be open.
  Status Start(const std::vector<std::string>& command, const std::string& pattern);

  // Calls `step` at least every 40 ms until the command has ended, and then until all that it or
  // an earlier run's command started has ended too. False if the second wait took longer than
  // `patience`, or a signal cut it short.
  bool Watch(std::chrono::seconds patience, absl::FunctionRef<void()> step);

  // Whether a command that an earlier, killed collector started is still running.
  bool IsEarlierCommandRunning() const { return was_in_use_ && IsFolderInUse(); }

  // As a shell gives it: 128 + N after signal N. Nothing if no command was run.
  std::optional<int> status() const { return status_; }

 private:
  bool Pause();
  bool ReapChildren();
  bool IsFolderInUse() const;

  const Folder& folder_;
  const Processes processes_;
  const bool was_in_use_;
  sigset_t blocked_{};
  sigset_t original_mask_{};
  pid_t command_ = 0;
  std::optional<int> status_;
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_SUPERVISOR_H_
