// The taken files that are not counted yet, because a process may still write to them.

#ifndef PROFVET_COLLECT_BACKLOG_H_
#define PROFVET_COLLECT_BACKLOG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collect/folder.h"
#include "collect/leases.h"
#include "collect/processes.h"

namespace profvet::collect {

class Backlog {
 public:
  // `expect_mappings` says that processes keep their counters in their files, as with %c.
  Backlog(const Folder& folder, Processes& processes, bool expect_mappings)
      : folder_(folder), processes_(processes), expect_mappings_(expect_mappings) {}

  void Add(const std::vector<std::string>& names);

  // Removes and returns the files that nobody can write any more. A file that fails this test is
  // tried ever less often.
  std::vector<std::string> PopComplete();

 private:
  struct Entry {
    std::string name;
    uint32_t steps_left = 0;
    uint32_t last_pause = 0;
  };

  LeasesSee Probe() const;

  const Folder& folder_;
  Processes& processes_;
  const bool expect_mappings_;
  std::optional<LeasesSee> leases_see_;
  std::vector<Entry> entries_;
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_BACKLOG_H_
