// Pairing the records of a merged instrumentation profile with the functions of some programs.
//
// Such a profile may hold other programs too, and may be sparse. So a function has changed only if
// it has no record, while one of its name is left over that fits no module. Two current programs
// that each define `main` thus draw no complaint, and neither hides a rebuild of the other.

#ifndef PROFVET_OPS_MATCHING_H_
#define PROFVET_OPS_MATCHING_H_

#include <optional>
#include <vector>

#include "instr/io/profile.h"
#include "ops/comparison.h"
#include "ops/programs.h"

namespace profvet::ops {

struct Matching {
  struct Module {
    bool same_build = false;  // The profile has its build ID.
    bool wrote = false;       // It added to the profile, in this build or another.
    uint64_t changed = 0;
    uint64_t absent = 0;
    const instr::Record* first_changed = nullptr;
  };

  std::vector<Module> modules;
  std::vector<Fit> functions;  // For each of Programs::functions.
  // For each record. Absent for one that is meant for the other pass of context-sensitive PGO.
  std::vector<std::optional<Fit>> records;
  bool may_be_sparse = true;
};

// The result views `profile`.
Matching Match(const Programs& programs, const instr::Profile& profile);

// The sum of its counters.
uint64_t WeightOf(const instr::Record& record);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_MATCHING_H_
