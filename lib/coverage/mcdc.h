// Modified condition/decision coverage (MC/DC).
//
// A decision such as (a && b) || c is a graph: each outcome of a condition leads to another
// condition or ends the decision. The compiler numbers the paths through it, and a program sets one
// bit for each path that it takes. A condition is covered if two of those paths give different
// results, and differ in this condition alone among those that both evaluate.

#ifndef PROFVET_COVERAGE_MCDC_H_
#define PROFVET_COVERAGE_MCDC_H_

#include <array>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "coverage/mapping.h"

namespace profvet::coverage {

// For one decision: of the paths that ran, and of those times its conditions.
inline constexpr size_t kMostTestVectors = 1 << 15;
inline constexpr size_t kMostOutcomes = 1 << 20;

enum class Outcome : uint8_t { kFalse, kTrue, kNotEvaluated };

struct Condition {
  Position start;
  bool folded = false;  // One of its outcomes cannot happen, so no summary counts it.
  // If it is covered: the indexes of a false and a true vector that show it.
  std::optional<std::array<uint32_t, 2>> pair;
};

// A path that ran.
struct TestVector {
  std::vector<Outcome> outcomes;  // For each of the decision's conditions.
  bool result = false;
};

struct Decision {
  Position start;
  Position end;
  uint32_t view = 0;
  std::vector<Condition> conditions;  // The one that is evaluated first, then in region order.
  std::vector<TestVector> vectors;    // Those with a false result come first.
};

// A function's bits in a profile. See ProfileCounts.
struct Bitmap {
  Bytes bytes;
  uint32_t stride = 1;
  bool has_old_meaning = false;
};

// The decisions of `function`, which did not run if there is no `bitmap`. `complain` is told of
// each that is left out or lacks its vectors, with a phrase that says why.
std::vector<Decision> FindDecisions(
    const MappedFunction& function, const std::optional<Bitmap>& bitmap,
    absl::FunctionRef<void(const MappedRegion&, absl::string_view)> complain);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_MCDC_H_
