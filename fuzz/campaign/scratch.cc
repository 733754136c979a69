#include "fuzz/campaign/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "os/output_file.h"

namespace profvet::fuzz {

Result<Scratch> Scratch::Make(const RunLimits& limits) {
  const char* temporary = std::getenv("TMPDIR");
  std::error_code ignored;
  std::string folder =
      std::filesystem::absolute(temporary && *temporary ? temporary : "/tmp", ignored) /
      "profvet-fuzz.XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return ErrnoFinding(folder, "make a folder");
  return Scratch(std::move(folder), limits);
}

Scratch::Scratch(Scratch&& other) noexcept
    : folder_(std::exchange(other.folder_, "")), limits_(other.limits_) {}

Scratch::~Scratch() {
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

std::string Scratch::Path(absl::string_view name) const { return absl::StrCat(folder_, "/", name); }

Status Scratch::Write(absl::string_view name, Bytes content) const {
  return WriteFile(Path(name), content);
}

Status Scratch::Clear() const {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; !error && entry != end;) {
    std::filesystem::remove_all(entry->path(), error);
    if (!error) entry.increment(error);
  }
  errno = error.value();
  return error ? ErrnoFinding(folder_, "empty a folder") : Status();
}

Result<Ending> Scratch::Run(absl::string_view command, const RunLimits& limits) const {
  return RunProgram({"sh", "-c", absl::StrCat("cd \"$1\" || exit 127\n", command), "sh", folder_},
                    limits);
}

std::string ProgramWord(const std::string& program) {
  std::error_code ignored;
  // Links are not followed, since many programs go by the name that they are called by.
  return ShellQuote(absl::StrContains(program, '/')
                        ? std::filesystem::absolute(program, ignored).string()
                        : program);
}

}  // namespace profvet::fuzz
