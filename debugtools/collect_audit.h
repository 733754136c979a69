// `collect --audit`. The tracer needs a process of its own, so it runs as `profvet audit`, and
// leaves its results in the run's folder.

#ifndef PROFVET_DEBUGTOOLS_COLLECT_AUDIT_H_
#define PROFVET_DEBUGTOOLS_COLLECT_AUDIT_H_

#include <optional>
#include <string>
#include <vector>

#include "collect/restore.h"

namespace profvet {

// `options` are for the audit.
std::vector<std::string> UnderAudit(const collect::Folder& folder,
                                    const std::vector<std::string>& options,
                                    const std::vector<std::string>& command);

struct CollectAudit {
  // Nothing if no audit has reported in the folder.
  static Result<std::optional<CollectAudit>> Read(const collect::Folder& folder);

  // "0.3% of the counts reached no file; the audit restored them, and with them 665 lines"
  std::string Describe(const collect::Collected& collected) const;
  // The document of --report, with a field for the audit.
  std::string AddTo(const std::string& report, const collect::Collected& collected) const;

  int command_status = 0;
  std::optional<collect::AuditedRun> run;  // Absent if it could make no profile.
  Findings unrepaired{5};
  double lost_percent = 0;
  double doubled_percent = 0;
  uint64_t lost_lines = 0;
  uint64_t lines_only_on_file = 0;
};

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COLLECT_AUDIT_H_
