// What LLVM's sample profile loader will decide from a profile, worked out without the IR.
//
// The loader visits a module's functions top-down. At each call that has a profile, it inlines the
// callee or leaves it. Before a ThinLTO link it also lists the hot functions of other modules, so
// that the link imports them. At any other time it turns hot indirect calls into direct ones.
//
// Two things are not in a profile: whether a callee can be inlined, and whether a call that reached
// a single function is indirect. Imports are therefore worked out under each answer, and compared.

#ifndef PROFVET_SAMPLE_CONTEXTS_LOADER_H_
#define PROFVET_SAMPLE_CONTEXTS_LOADER_H_

#include <optional>
#include <set>
#include <vector>

#include "sample/contexts/call_kinds.h"
#include "sample/io/profile.h"

namespace profvet::sample {

struct LoaderOptions {
  bool Defines(Guid function) const { return !defined || defined->contains(function); }

  std::optional<std::set<Guid>> defined;  // The module's functions. If absent, it has them all.
  uint64_t hot = 0;                       // The hot threshold.
  // After the first promotion at a call, a target needs this percentage of its count.
  uint64_t relative_hotness = 25;
  uint64_t most_promotions = 3;  // At one call.
  CallKinds call_kinds;
};

struct Import {
  Guid function = 0;
  Context context;  // The hottest one that asks for it, from a function of the module.
  uint64_t count = 0;
  // Whether it is imported if the loader inlines nothing, and calls of unknown kind are direct.
  bool expected = false;
  // Whether the opposite holds if the loader inlines the module's own functions,
  bool depends_on_inlining = false;
  // or if calls of unknown kind are indirect.
  bool depends_on_call_kind = false;
};

struct Promotion {
  Context context;  // It ends with the call's site, and the target.
  uint64_t count = 0;
  uint64_t total = 0;           // Of all targets of the call.
  bool known_indirect = false;  // Otherwise the call may be a direct one, which needs no promotion.
};

bool HasSamplesOfModule(const Profile& profile, const LoaderOptions& options);

// The hottest first. `options.defined` must be set.
std::vector<Import> PredictImports(const Profile& profile, const LoaderOptions& options);
// Assumes that each inlining succeeds. Sorted by call, and at each call in the loader's order.
std::vector<Promotion> PredictPromotions(const Profile& profile, const LoaderOptions& options);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_LOADER_H_
