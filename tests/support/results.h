// Assertions on Status and Result.

#ifndef PROFVET_TESTS_SUPPORT_RESULTS_H_
#define PROFVET_TESTS_SUPPORT_RESULTS_H_

#include <stdexcept>
#include <string>

#include "base/status.h"

namespace profvet {

// The value. A failure ends the test with its finding.
template <typename T>
T Must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(Describe(result.finding()));
  return *std::move(result);
}

inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(Describe(status.finding()));
}

// The finding as a user would see it, or "ok".
template <typename StatusOrResult>
std::string Complaint(const StatusOrResult& result) {
  return result.ok() ? "ok" : Describe(result.finding());
}

}  // namespace profvet

#endif  // PROFVET_TESTS_SUPPORT_RESULTS_H_
