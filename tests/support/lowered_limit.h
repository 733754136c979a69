// Lowers one of the test process's own limits, such as RLIMIT_NOFILE, for as long as it lives.

#ifndef PROFVET_TESTS_SUPPORT_LOWERED_LIMIT_H_
#define PROFVET_TESTS_SUPPORT_LOWERED_LIMIT_H_

#include <sys/resource.h>

namespace profvet {

class LoweredLimit {
 public:
  LoweredLimit(int resource, rlim_t most) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered{most, before_.rlim_max};
    setrlimit(resource, &lowered);
  }
  LoweredLimit(const LoweredLimit&) = delete;
  ~LoweredLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

}  // namespace profvet

#endif  // PROFVET_TESTS_SUPPORT_LOWERED_LIMIT_H_
