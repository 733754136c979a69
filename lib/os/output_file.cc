#include "os/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "os/write_all.h"

namespace profvet {
namespace {

std::filesystem::path FolderOf(const std::string& target) {
  const std::filesystem::path folder = std::filesystem::path(target).parent_path();
  return folder.empty() ? "." : folder;
}

std::string TemporaryNameBeside(const std::string& target) {
  std::random_device random;
  return FolderOf(target) / absl::StrCat(".profvet-", absl::Hex(random()), absl::Hex(random()));
}

// Follows links, dangling ones too, so that the link stays and its target is replaced.
std::string FinalTarget(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

Result<OutputFile> OutputFile::Create(const std::string& path) {
  OutputFile file;
  file.path_ = path;
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (path == "-" || path == "/dev/stdout") {
    file.path_ = "standard output";
    file.fd_ = Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (exists && !S_ISREG(existing.st_mode)) {
    file.fd_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (exists || (errno == ENOENT && !path.empty())) {
    file.target_ = FinalTarget(path);
    file.fd_ =
        Descriptor(open(FolderOf(file.target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (!file.fd_.valid() && errno == EOPNOTSUPP) {  // As on NFS.
      file.temporary_ = TemporaryNameBeside(file.target_);
      file.fd_ =
          Descriptor(open(file.temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    }
    if (file.fd_.valid() && exists) fchmod(file.fd_.get(), existing.st_mode & 0777);
  }
  if (!file.fd_.valid()) return ErrnoFinding(file.path_, "write");
  return file;
}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : path_(std::move(other.path_)),
      target_(std::move(other.target_)),
      temporary_(std::exchange(other.temporary_, "")),
      fd_(std::move(other.fd_)) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

Status OutputFile::Write(Bytes bytes) {
  if (!WriteAll(fd_.get(), bytes)) return ErrnoFinding(path_, "write");
  return {};
}

Status OutputFile::Commit() {
  if (target_.empty()) return {};
  // Network file systems report a failed write only when a descriptor is closed.
  if (close(dup(fd_.get())) != 0) return ErrnoFinding(path_, "write");
  if (temporary_.empty()) {
    const std::string unnamed = absl::StrCat("/proc/self/fd/", fd_.get());
    const auto link_as = [&](const std::string& name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(target_)) return {};
    // A link cannot replace a file; a rename can.
    temporary_ = TemporaryNameBeside(target_);
    if (!link_as(temporary_)) return ErrnoFinding(path_, "write");
  }
  if (rename(temporary_.c_str(), target_.c_str()) != 0) return ErrnoFinding(path_, "write");
  temporary_.clear();
  return {};
}

Status WriteFile(const std::string& path, Bytes bytes) {
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  RETURN_IF_ERROR(file.Write(bytes));
  return file.Commit();
}

}  // namespace profvet
