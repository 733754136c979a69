// Finishing a run that was also audited. The audit has read the counters of the processes that
// wrote no file, and the files have the value profiles that the audit does not read.

#ifndef PROFVET_COLLECT_RESTORE_H_
#define PROFVET_COLLECT_RESTORE_H_

#include "collect/collector.h"

namespace profvet::collect {

struct AuditedRun {
  instr::Profile earned;
  double on_file = 0;     // How many counts the audit saw reach a file.
  bool observed = false;  // Whether it saw all of the run.
};

// As Collector::Finish. If the audit accounts for all counts, the output has exactly those and the
// loss is 0. Otherwise each counter is the larger of the two, and the files alone give the loss.
Result<Collected> FinishAudited(Collector& collector, const Folder& folder, const AuditedRun& audit,
                                const ops::MergePolicy& policy, const ops::OutputShape& output,
                                bool command_has_ended);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_RESTORE_H_
