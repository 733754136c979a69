#include "tests/support/workspace.h"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "os/input_file.h"
#include "os/output_file.h"
#include "tests/support/llvm_releases.h"

namespace profvet {
namespace {

std::string ContentOf(const std::string& path) {
  Result<std::string> content = ReadFile(path);
  if (content.ok()) return *std::move(content);
  ADD_FAILURE() << Describe(content.finding());
  return "";
}

}  // namespace

std::string BuildRoot() {
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path().parent_path();
}

std::string SourceRoot() { return std::filesystem::canonical(BuildRoot() + "/tests/source"); }

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstdout:\n"
                << outcome.out.substr(0, 4000) << "\nstderr:\n"
                << outcome.err.substr(0, 4000);
}

Workspace::Workspace() : root_(std::filesystem::temp_directory_path() / "profvet-test-XXXXXX") {
  EXPECT_NE(mkdtemp(root_.data()), nullptr);
  std::filesystem::create_directory(Path(""));
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Workspace::Write(const std::string& name, Bytes content) const {
  std::filesystem::create_directories(std::filesystem::path(Path(name)).parent_path());
  const Status status = WriteFile(Path(name), content);
  EXPECT_TRUE(status.ok()) << Describe(status.finding());
  return Path(name);
}

std::string Workspace::Read(const std::string& name) const { return ContentOf(Path(name)); }

bool Workspace::Exists(const std::string& name) const {
  return std::filesystem::exists(Path(name));
}

Outcome Workspace::Run(const std::string& script) const {
  SkipIfLlvmIsLacking(script);
  const std::string whole = absl::StrCat(
      "cd ", ShellQuote(Path("")),
      "\nexec </dev/null >../stdout 2>../stderr\nexport SOURCE=", ShellQuote(SourceRoot()),
      " BUILD=", ShellQuote(BuildRoot()), "\nPATH=$BUILD/bin:$PATH\nset -e -o pipefail\n", script);
  const char* argv[] = {"bash", "-c", whole.c_str(), nullptr};
  pid_t pid = 0;
  int status = 0;
  EXPECT_EQ(posix_spawnp(&pid, "bash", nullptr, nullptr, const_cast<char**>(argv), environ), 0);
  EXPECT_EQ(waitpid(pid, &status, 0), pid);
  Outcome outcome{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                  ContentOf(root_ + "/stdout"), ContentOf(root_ + "/stderr")};
  // The script may have put the tool's name together.
  if (absl::StrContains(outcome.err, ": command not found")) SkipIfLlvmIsLacking(outcome.err);
  EXPECT_EQ(outcome.err.find(": command not found"), std::string::npos)
      << outcome.err << "Run scripts/setup.";
  // A sanitizer's exit status of 1 could pass for an expected finding.
  EXPECT_EQ(outcome.err.find("SUMMARY: "), std::string::npos) << outcome.err;
  return outcome;
}

std::string Workspace::Must(const std::string& script) const {
  Outcome outcome = Run(script);
  EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome;
  return std::move(outcome.out);
}

}  // namespace profvet
