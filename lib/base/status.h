// Return types of operations that can fail. A failure is a whole Finding, with its rule, file and
// offset as fields, which absl::Status could carry only as a serialised payload.

#ifndef PROFVET_BASE_STATUS_H_
#define PROFVET_BASE_STATUS_H_

#include <cassert>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/finding.h"

namespace profvet {

class [[nodiscard]] Status {
 public:
  Status() = default;  // Success.
  Status(Finding finding);

  bool ok() const { return finding_ == nullptr; }
  const Finding& finding() const {
    assert(!ok() && "a successful Status has no finding");
    return *finding_;
  }

  // The same status, naming `file` if it failed without naming one.
  Status In(absl::string_view file) const;

 private:
  std::shared_ptr<const Finding> finding_;
};

// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename U = T>
    requires std::is_convertible_v<U, T>
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}
  Result(Finding finding) : status_(std::move(finding)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }
  const Finding& finding() const { return status_.finding(); }

  // Only if ok(). Builds without NDEBUG check that.
  T& operator*() & { return ValueOf(*this); }
  const T& operator*() const& { return ValueOf(*this); }
  T&& operator*() && { return std::move(ValueOf(*this)); }
  T* operator->() { return &ValueOf(*this); }
  const T* operator->() const { return &ValueOf(*this); }

  Result In(absl::string_view file) && {
    status_ = status_.In(file);
    return std::move(*this);
  }

 private:
  template <typename Self>
  static auto& ValueOf(Self& self) {
    assert(self.ok() && "a failed Result has no value");
    return *self.value_;
  }

  std::optional<T> value_;
  Status status_;
};

}  // namespace profvet

#define PROFVET_JOIN_TOKENS(a, b) a##b
#define PROFVET_JOIN(a, b) PROFVET_JOIN_TOKENS(a, b)

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (::profvet::Status failed = (expression); !failed.ok()) return failed; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PROFVET_ASSIGN_THROUGH(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  if (!result.ok()) return result.status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, ...) \
  PROFVET_ASSIGN_THROUGH(PROFVET_JOIN(result_, __LINE__), target, __VA_ARGS__)

#endif  // PROFVET_BASE_STATUS_H_
