// Finishing a run that was also audited. The audit has read the counters of the processes that
// wrote no file, and the files have the value profiles that the audit does not read.

#ifndef PROFVET_COLLECT_RESTORE_H_
#define PROFVET_COLLECT_RESTORE_H_

#include "collect/collector.h"
#include "collect/receipts.h"

namespace profvet::collect {

struct AuditedRun {
  instr::Profile earned;
  double due = 0;         // The counts that files would hold if none were lost.
  CountsByName written;   // What the audit saw written to the inbox.
  bool observed = false;  // Whether it saw all of the run.
};

// As Collector::Finish. If the audit accounts for all counts, the output has exactly those and the
// loss is 0. Otherwise each counter is the larger of the two. The loss is then that of the files,
// and the counts of the audit that may hide behind an outsider's.
Result<Collected> FinishAudited(Collector& collector, const Folder& folder, const AuditedRun& audit,
                                const ops::MergePolicy& policy, const ops::OutputShape& output,
                                bool command_has_ended);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_RESTORE_H_
