// Seeded ways to damage a real profile, and a trial of what check and salvage make of each.

#ifndef PROFVET_FUZZ_FAULTS_FAULTS_H_
#define PROFVET_FUZZ_FAULTS_FAULTS_H_

#include <functional>

#include "fuzz/harness/random.h"
#include "instr/salvage/survey.h"

namespace profvet::fuzz {

// Intact files of one IR-level program with a build ID, whose sections each span a page or more.
struct Specimens {
  std::string raw;        // The victim.
  std::string other_run;  // The second writer.
  std::string indexed;
};

struct Injury {
  std::string file;
  Extent place;
  bool holds_other_run = false;
};

struct Fault {
  enum Kind {
    kStructural,  // The format itself, or a sibling, can tell.
    kStrayStore,  // A raw counter gets a value that no run could reach.
    kPlausible,   // A raw count gets a value that a run could have reached.
  };

  std::string name;
  Kind kind;
  std::function<Injury(const Specimens&, Random&)> inject;
  bool on_indexed = false;
};

const std::vector<Fault>& Faults();

// How a recovered profile compares with what the damaged file should have held.
struct Recovery {
  double share = 0;    // Of the true counts, in records that are right.
  bool wrong = false;  // Some record has a name, hash or counter that no writer wrote.
};

struct Verdict {
  bool detected_alone = false;
  bool detected = false;  // With intact siblings, as all that follows.
  bool located = false;   // A finding is within 64 bytes of the damage.
  Recovery recovery;
};

class FaultTrial {
 public:
  // The specimens must outlive it.
  explicit FaultTrial(const Specimens& specimens);

  Verdict Judge(const Fault& fault, const Injury& injury);
  Recovery Compare(const Fault& fault, const Injury& injury,
                   const std::vector<instr::Record>& records) const;

 private:
  using Key = std::pair<uint64_t, uint64_t>;
  struct Truth {
    absl::flat_hash_map<Key, std::vector<uint64_t>> counters;
    double total = 0;
  };
  static Truth TruthOf(Bytes file);

  check::LayoutCache cache_;
  check::Donors siblings_;
  Truth raw_, other_run_, indexed_;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_FAULTS_FAULTS_H_
