#include "debugtools/cov_names.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/names.h"
#include "base/rules.h"
#include "os/child.h"
#include "os/descriptor.h"
#include "os/input_file.h"
#include "os/write_all.h"

namespace profvet {
namespace {

// What `command` prints when it reads `input`. With files for both, neither side can block.
Result<std::string> FilterThrough(const std::vector<std::string>& command, Bytes input) {
  const Descriptor in(memfd_create("names", MFD_CLOEXEC));
  Descriptor out(memfd_create("demangled", MFD_CLOEXEC));
  if (!in.valid() || !out.valid() || !WriteAll(in.get(), input) ||
      lseek(in.get(), 0, SEEK_SET) != 0) {
    return ErrnoFinding(command[0], "prepare its input");
  }
  const auto redirect = [&]() -> Status {
    if (dup2(in.get(), STDIN_FILENO) >= 0 && dup2(out.get(), STDOUT_FILENO) >= 0) return {};
    return ErrnoFinding(command[0], "prepare its input");
  };
  ASSIGN_OR_RETURN(const Child child, Child::Start(command, {.before_exec = redirect}));
  const Status started = child.AwaitExec();
  int ending = 0;
  while (waitpid(child.pid(), &ending, 0) < 0 && errno == EINTR) continue;
  RETURN_IF_ERROR(started);
  if (ending != 0) {
    return FileFinding(kIoError, command[0],
                       absl::StrCat("ended with status ", ShellStatus(ending)));
  }
  lseek(out.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const InputFile output, InputFile::Adopt(std::move(out), command[0]));
  return output.ReadAll();
}

}  // namespace

Status DemangleCovNames(const Arguments& arguments, coverage::Report& report) {
  const std::vector<coverage::Function>& functions = report.coverage.functions;
  const std::vector<std::string> command = arguments.Values(kCovDemanglerOption);
  if (command.empty()) {
    if (!arguments.Flag(kCovDemangleOption)) return {};
    for (const coverage::Function& it : functions) report.demangled.push_back(Demangle(it.name));
    return {};
  }
  std::string names;
  for (const coverage::Function& it : functions) absl::StrAppend(&names, Printable(it.name), "\n");
  ASSIGN_OR_RETURN(const std::string answer, FilterThrough(command, names));
  for (const absl::string_view line : absl::StrSplit(answer, '\n', absl::SkipEmpty())) {
    report.demangled.emplace_back(absl::StripTrailingAsciiWhitespace(line));
  }
  if (report.demangled.size() == functions.size()) return {};
  Finding finding = FileFinding(kIoError, command[0],
                                absl::StrCat("gave ", Plural(report.demangled.size(), "line"),
                                             " for ", Plural(functions.size(), "name")));
  finding.remedy = "Name a program that prints one line for each that it reads, or use --demangle.";
  return finding;
}

}  // namespace profvet
