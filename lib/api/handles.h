// What lies behind the handles of the C interface, and how a failure is kept inside them.

#ifndef PROFVET_API_HANDLES_H_
#define PROFVET_API_HANDLES_H_

#include <deque>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/rules.h"
#include "ops/merge.h"
#include "profvet/c.h"

namespace profvet::c_api {

// The first failure of the calls that have changed a handle.
struct FirstFailure {
  bool any() const { return out_of_memory || !status.ok(); }

  Status status;
  bool out_of_memory = false;  // Kept apart, because making a finding takes memory.
};

// Runs `change` unless the handle has failed before, and lets no exception out.
template <typename Handle, typename Change>
int TryToChange(Handle* handle, Change change) noexcept {
  if (handle == nullptr || handle->failure.any()) return 0;
  try {
    handle->failure.status = change();
  } catch (const std::exception&) {
    // The libraries throw only when an allocation fails or is too large.
    handle->failure.out_of_memory = true;
  }
  return handle->failure.any() ? 0 : 1;
}

template <typename Handle>
Handle* TryToMake() noexcept {
  try {
    return new Handle();
  } catch (const std::exception&) {
    return nullptr;
  }
}

inline Status RequireArray(const void* array, size_t size) {
  return array != nullptr || size == 0 ? Status() : Finding(kUsage, "an array is NULL");
}

}  // namespace profvet::c_api

struct profvet_profile {
  profvet::instr::Profile content;
  profvet::c_api::FirstFailure failure;
};

struct profvet_job {
  std::vector<profvet::WeightedInput> paths;
  // Its inputs are those in memory, and view `bytes`. Its trusted inputs are the added profiles.
  profvet::ops::MergeRequest request{.options = {.threads = 0}};
  std::deque<std::string> bytes;
  std::optional<std::string> output;
  bool all_findings = false;
  profvet::c_api::FirstFailure failure;
};

struct profvet_result {
  bool ok = false;
  std::deque<std::string> strings;  // The findings point into these.
  std::vector<profvet_finding> findings;
  std::optional<profvet_profile> profile;
  std::optional<std::string> file;
  double loss = -1;
};

#endif  // PROFVET_API_HANDLES_H_
