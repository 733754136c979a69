// What `profvet fuzz` is aimed at: somebody's tool, or somebody's compiler and runtime.

#ifndef PROFVET_FUZZ_CAMPAIGN_SUBJECT_H_
#define PROFVET_FUZZ_CAMPAIGN_SUBJECT_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/shrink.h"
#include "base/status.h"
#include "fuzz/campaign/scratch.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz {

// What shows a defect to somebody who does not have profvet.
struct Reproducer {
  std::map<std::string, std::string> files;  // By name.
  std::string command;                       // For sh, in a folder that holds the files.
  std::string expected;                      // A sentence or a few lines, for the bug report.
  std::string observed;                      // Likewise.
};

// One way in which the subject went wrong in one run.
struct Defect {
  std::string kind;  // "crash", "wrong-content". It starts the name of the defect's folder.
  // One line. Defects of one kind and cause are one finding, and a baseline knows them by these
  // two, so leave out whatever changes with the seed or the machine.
  std::string cause;
  std::string erratum;  // One of Subject::Errata, if the defect is a documented one.
  Reproducer reproducer;
  // Gives a smaller reproducer for the same kind and cause; the best so far once `give_up` says so.
  // Optional. It is called at most once, after the search and from any thread.
  std::function<Result<Reproducer>(const Scratch&, reduce::GiveUp give_up)> minimise;
};

struct RunResult {
  std::string activity;  // "damaged raw profile". The report counts the runs of each.
  std::vector<Defect> defects;
  bool excused = false;  // The counts differed, but the audit had said that it could not see all.
};

class Subject {
 public:
  virtual ~Subject() = default;

  // One line that names the program and its version.
  virtual std::string Name() const = 0;
  // What was found out about it, and what therefore goes untested. A sentence each.
  virtual std::vector<std::string> Notes() const = 0;
  // The names that --allow takes, besides the kinds.
  virtual std::vector<std::string> Errata() const = 0;
  virtual std::vector<std::string> Kinds() const = 0;

  // Makes one case from `random` and tries it. Several threads call this at once, each with an
  // empty scratch folder of its own. A failure ends the campaign with exit status 2. Whatever comes
  // back after an interrupt is ignored.
  virtual Result<RunResult> Run(Random& random, const Scratch& scratch) const = 0;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_CAMPAIGN_SUBJECT_H_
