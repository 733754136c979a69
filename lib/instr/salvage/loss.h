// How much of a merge is lost, and whether that is too much.

#ifndef PROFVET_INSTR_SALVAGE_LOSS_H_
#define PROFVET_INSTR_SALVAGE_LOSS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "instr/check/examination.h"

namespace profvet::salvage {

// Loss is a share of all counts, not of files: one pool file can hold most of a run.
struct Loss {
  void Add(const std::string& path, const check::Retention& retention, uint64_t weight);

  // Of the counts that are known. With `guess`, each file of unknown loss is also charged as much
  // as the largest input holds.
  double Percent(bool guess = false) const;
  // "lost 0.4% of the counts, and an unknown amount in 1 file"
  std::string Describe() const;
  // Fails with `too-much-loss` if the loss is above `most_percent`, or could be. With `guess`,
  // unknown loss is guessed at, except in a file that is named like one of a %m pool.
  Status Within(double most_percent, bool guess) const;

  double kept = 0;
  double lost = 0;       // Includes `estimated`.
  double estimated = 0;  // See Retention::counts_estimated.
  double largest_input = 0;
  double unknown_weight = 0;
  std::vector<std::string> unknown_in;
};

}  // namespace profvet::salvage

#endif  // PROFVET_INSTR_SALVAGE_LOSS_H_
