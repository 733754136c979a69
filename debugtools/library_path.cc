#include "debugtools/library_path.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "os/input_file.h"

namespace profvet {
namespace {

#if defined(__x86_64__)
constexpr absl::string_view kOwnProcessor = "x86_64";
#elif defined(__aarch64__)
constexpr absl::string_view kOwnProcessor = "aarch64";
#elif defined(__riscv)
constexpr absl::string_view kOwnProcessor = "riscv64";
#elif defined(__s390x__)
constexpr absl::string_view kOwnProcessor = "s390x";
#else
constexpr absl::string_view kOwnProcessor = "unknown";
#endif

Result<absl::string_view> ProcessorOfTarget(absl::string_view triple) {
  absl::string_view processor = triple.substr(0, triple.find('-'));
  if (processor == "arm64") processor = "aarch64";
  if ((processor == kOwnProcessor || processor == "x86_64" || processor == "aarch64") &&
      (absl::EndsWith(triple, "-linux") || absl::EndsWith(triple, "-linux-gnu") ||
       absl::EndsWith(triple, "-linux-musl"))) {
    return processor;
  }
  Finding finding(kUnsupported, absl::StrCat("the compiler's target is ", Quoted(triple),
                                             ", and profvet's libraries are for x86_64 and aarch64 "
                                             "Linux with glibc or musl"));
  finding.remedy = "Link the compiler's own runtime. profvet reads its files from any target.";
  return finding;
}

}  // namespace

Result<std::string> LibraryPath(absl::string_view name, const std::optional<std::string>& triple) {
  absl::string_view processor = kOwnProcessor;
  if (triple) {
    ASSIGN_OR_RETURN(processor, ProcessorOfTarget(*triple));
  }
  char program[PATH_MAX];
  // A container may have no /proc.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  if (realpath("/proc/self/exe", program) == nullptr && realpath(started_as, program) == nullptr) {
    return ErrnoFinding("/proc/self/exe", "resolve");
  }
  absl::string_view prefix = program;
  for (int level = 0; level < 2; ++level) prefix = prefix.substr(0, prefix.rfind('/'));
  std::string folder = absl::StrCat(prefix, "/lib/profvet/");
  if (processor != kOwnProcessor) absl::StrAppend(&folder, processor, "/");
  std::string path = absl::StrCat(folder, name);
  if (access(path.c_str(), R_OK) == 0) return path;
  Finding finding = ErrnoFinding(path, "read");
  finding.remedy = "Keep bin/profvet and lib/profvet together, as `cmake --install` leaves them.";
  if (processor != kOwnProcessor) {
    finding.cause = absl::StrCat("The compiler's target is ", Quoted(*triple), ".");
    finding.remedy = absl::StrCat("Copy lib/profvet/*.a from the same release of profvet for ",
                                  processor, " to ", ShellQuote(folder), ".");
  }
  return finding;
}

}  // namespace profvet
