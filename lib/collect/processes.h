// What /proc shows of the command's processes. It only reads, and no process notices.

#ifndef PROFVET_COLLECT_PROCESSES_H_
#define PROFVET_COLLECT_PROCESSES_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace profvet::collect {

class Processes {
 public:
  // Leaves out the processes that exist now, unless an earlier run's command may be among them.
  explicit Processes(bool resumed);

  // Whether a process was started with `drop` in its environment. That holds for a daemon too,
  // which has closed every descriptor and left its parent.
  bool AnyKnows(const std::string& drop) const;

  struct Mapped {
    std::set<std::string> names;  // Of the files that are mapped shared, without their folders.
    bool complete = false;        // False if some process could not be looked at.
  };
  Mapped MappedFiles();

  struct Sighting {
    bool pid_namespace = false;  // One of the command's processes is in another PID namespace.
    // Instrumented processes that cannot write in the drop, such as those with a private /tmp.
    std::vector<pid_t> cut_off;
  };
  // Call it at each step; the more processes there are, the more calls it skips.
  // With `counters_are_mapped`, a process that has started needs no access to the drop any more.
  Sighting Look(const std::string& drop, bool open_to_all_users, bool counters_are_mapped);

 private:
  // Nothing if /proc is missing, hides processes, or belongs to another PID namespace.
  std::optional<std::vector<pid_t>> List();
  bool IsInstrumented(pid_t pid);

  std::set<pid_t> older_;
  size_t looks_to_skip_ = 0;
  std::map<std::pair<dev_t, ino_t>, bool> instrumented_;
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_PROCESSES_H_
