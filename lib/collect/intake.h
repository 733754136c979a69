// Takes the files that processes have written out of their reach, by a rename, so that a later
// writer starts a new file.
//
// A file is taken once the process that it is named for has gone. That fails in PID namespaces,
// where many processes have the same ID, and each empties the file when it starts. So a thread
// takes a file whose ID may be shared as soon as it has content. In case it comes too late, it also
// counts how often each file was written. A write appends one profile, so if a file holds fewer
// profiles than it had writes, somebody has emptied it.

#ifndef PROFVET_COLLECT_INTAKE_H_
#define PROFVET_COLLECT_INTAKE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "collect/folder.h"
#include "os/descriptor.h"

namespace profvet::collect {

class Intake {
 public:
  // Make it before the command starts. With `pools`, the pattern has %m, and then no process
  // empties a file.
  Intake(Folder& folder, bool pools);
  Intake(const Intake&) = delete;
  ~Intake() { StopWatching(); }

  // From now on, any process ID may be shared.
  void ExpectSharedPids() { any_pid_is_shared_ = true; }

  // Takes the files that are ready, and returns their new names.
  Result<std::vector<std::string>> Take();
  // Takes every file as it is.
  Status TakeAll();

  // Tells it how many profiles a taken file holds, or nothing if the file is damaged.
  Status Reconcile(const std::string& name, std::optional<uint64_t> profiles);
  // After the last file: records the processes that started under a shared ID and never wrote.
  Status ReconcileStarts();

 private:
  // What has happened to the file that has a name in the drop.
  struct History {
    bool complete = false;  // Every event since the file was made has been seen.
    bool modified = false;  // Since it was last closed.
    bool read = false;      // Likewise. A writer that reads merges, and appends no profile.
    bool seen_with_content = false;  // Perhaps from before the watching began.
    uint64_t writes = 0;
    uint64_t writes_at_last_look = 0;
  };
  struct TakenFile {
    std::string name_in_drop;
    uint64_t writes = 0;
  };

  void StopWatching();
  void WatchUntilStopped();
  void ReadEvents();
  void OnEvent(uint32_t mask, const std::string& name);
  bool MayBeShared(const std::string& name) const;
  Status LookAtChanged();
  Status LookAt(const std::string& name, bool take_anyway);
  Status MoveOut(const std::string& name);
  Status Scan(bool take_anyway);
  Status RecordLosses();

  Folder& folder_;
  const bool pools_;
  std::string drop_, taken_folder_;  // Empty if the run has no inbox.
  uint64_t steps_until_scan_ = 0;
  std::atomic<bool> any_pid_is_shared_ = false;
  std::atomic<bool> stopping_ = false;
  Descriptor events_;
  int watch_ = -1;
  std::thread watcher_;

  std::mutex mutex_;  // Guards all below.
  std::map<std::string, History> histories_;
  std::set<std::string> changed_;  // Names in the drop that need a look.
  std::set<std::string> written_;  // Those with content, whose process is still there.
  std::map<std::string, uint64_t> open_starts_;  // By name in the drop: starts, less profiles.
  std::string moving_;                           // The name that is being taken.
  std::optional<History> moved_;                 // The history of that file, up to its rename.
  std::vector<std::string> newly_taken_;
  std::map<std::string, TakenFile> to_reconcile_;
  std::vector<NotedLoss> losses_;  // Not recorded in the folder yet.
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_INTAKE_H_
