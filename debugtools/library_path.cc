#include "debugtools/library_path.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "os/input_file.h"

namespace profvet {

Result<std::string> LibraryPath(absl::string_view name) {
  char program[PATH_MAX];
  // A container may have no /proc.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  if (realpath("/proc/self/exe", program) == nullptr && realpath(started_as, program) == nullptr) {
    return ErrnoFinding("/proc/self/exe", "resolve");
  }
  absl::string_view prefix = program;
  for (int level = 0; level < 2; ++level) prefix = prefix.substr(0, prefix.rfind('/'));
  std::string path = absl::StrCat(prefix, "/lib/profvet/", name);
  if (access(path.c_str(), R_OK) == 0) return path;
  Finding finding = ErrnoFinding(path, "read");
  finding.remedy = "Keep bin/profvet and lib/profvet together, as `cmake --install` leaves them.";
  return finding;
}

}  // namespace profvet
