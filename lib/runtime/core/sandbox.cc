#include "runtime/core/sandbox.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>

namespace profvet::runtime {
namespace {

enum class Filter { kNotChecked, kNone, kOfContainer, kOfSandbox };

Filter seccomp_filter = Filter::kNotChecked;

Filter FindFilter() {
  const bool first_check = seccomp_filter == Filter::kNotChecked;
  if (const char* forced = first_check ? getenv("PROFVET_SANDBOX") : nullptr) {
    if (*forced == '1') return Filter::kOfSandbox;
  }
  const int mode = prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL);
  if (mode == 0 || (mode < 0 && errno == EINVAL)) return Filter::kNone;
  // A container's filter allows all ordinary calls. It is there from the start, and was installed
  // with privileges. Whoever installs a filter without privileges must first set no_new_privs.
  const bool of_container = mode > 0 && seccomp_filter != Filter::kNone &&
                            prctl(PR_GET_NO_NEW_PRIVS, 0UL, 0UL, 0UL, 0UL) == 0;
  return of_container ? Filter::kOfContainer : Filter::kOfSandbox;
}

}  // namespace

bool InSandbox() { return seccomp_filter == Filter::kOfSandbox; }

void CheckForSandbox() {
  if (!InSandbox()) seccomp_filter = FindFilter();
}

}  // namespace profvet::runtime
