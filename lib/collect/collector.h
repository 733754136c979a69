// Adds the files of a run up while it goes on, and gives their total at its end. The total so far
// is kept in a few files, the parts.

#ifndef PROFVET_COLLECT_COLLECTOR_H_
#define PROFVET_COLLECT_COLLECTOR_H_

#include <map>
#include <memory>

#include "collect/backlog.h"
#include "collect/folder.h"
#include "collect/intake.h"
#include "collect/processes.h"
#include "collect/raw_sum.h"
#include "ops/merge.h"
#include "os/read_buffer.h"

namespace profvet::collect {

Finding StoppedWaiting();

// Whether a pattern for LLVM_PROFILE_FILE has the specifier, such as 'm' for %m and %4m.
bool PatternHas(absl::string_view pattern, char specifier);

// Whether a merge's finding only tells how its own file was encoded. It says nothing of the output
// if that file is merged again.
bool IsNoteOnEncoding(const Finding& finding);

struct CollectorOptions {
  std::string pattern = "%p.profraw";
  // Parts that take more than this, and four times the last merge, are merged into one.
  uint64_t most_held_bytes = uint64_t{64} << 20;
  unsigned threads = 1;
  std::vector<std::string> binaries;  // They lend names and records to damaged files.
  std::shared_ptr<const correlate::Correlator> correlator;  // See ops::MergeRequest.
};

struct Collected {
  // Its first input, if there were intact files, stands for all of those; each other is damaged.
  ops::MergeResult merged;
  uint64_t files = 0;
  bool measured = false;     // An audit accounts for all counts: see restore.h.
  double added_percent = 0;  // Otherwise, the share of the output that only the audit had.
};

class Collector {
 public:
  // Make it after the folder's inbox, and before the command starts.
  Collector(Folder& folder, CollectorOptions options);

  // Counts and deletes the files whose writers are done. After a failure nothing is lost, but the
  // only call left to make is Finish.
  Status Step();

  // Takes every file as it is, and salvages the damaged ones. The folder can still be resumed.
  // Unless the command has ended, an unknown loss is charged, now and at every later try.
  Result<Collected> Finish(const ops::MergePolicy& policy = {.salvage = true},
                           const ops::OutputShape& output = {}, bool command_has_ended = true);
  // The two halves of Finish, for a caller whose policy depends on the files.
  Status TakeRest(bool command_has_ended);
  Result<Collected> Total(const ops::MergePolicy& policy, const ops::OutputShape& output);

 private:
  // The layout of each module in a file. The cache gives equal layouts the same address.
  using Layouts = std::vector<std::shared_ptr<const check::ExaminedLayout>>;
  // The sum of the files that have one list of layouts, and the part that held it at the last
  // commit.
  struct RunningSum {
    RawSum sum;
    std::string part;
    bool changed = false;
  };

  Status LookAtProcesses();
  Status CountAll(const std::vector<std::string>& names, bool is_last);
  Status Count(const std::string& name, State& next);
  Status Place(const std::string& name, Bytes file, const check::Examination& examined,
               State& next);
  Status KeepSibling(Bytes file, const Layouts& layouts);
  Status CommitSums(State& next);
  uint64_t HeldBytes() const;
  Result<ops::MergeResult> MergeParts(ops::MergeRequest request);
  Status MergePartsIntoOne();

  Folder& folder_;
  const CollectorOptions options_;
  const bool open_to_all_users_;
  Processes processes_;
  Intake intake_;
  Backlog backlog_;
  ReadBuffer buffer_;
  std::unique_ptr<check::LayoutCache> layouts_ = std::make_unique<check::LayoutCache>();
  std::map<Layouts, RunningSum> sums_;
  std::set<Layouts::value_type> have_sibling_;
  uint64_t sibling_bytes_ = 0;
  uint64_t merged_bytes_ = 0;
  Findings findings_;  // What the merges so far have found.
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_COLLECTOR_H_
