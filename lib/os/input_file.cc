#include "os/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/rules.h"

namespace profvet {
namespace {

Finding FileFinding(const Rule& rule, absl::string_view path, std::string message) {
  Finding finding(rule, std::move(message));
  finding.file = std::string(path);
  return finding;
}

Finding TooLarge(const std::string& path) {
  return FileFinding(kLimitExceeded, path,
                     absl::StrCat("the file is larger than ", kLargestInputFile >> 30, " GiB"));
}

}  // namespace

Finding ErrnoFinding(absl::string_view path, absl::string_view action) {
  const bool shortage = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EAGAIN;
  const std::string reason = std::generic_category().message(errno);
  return FileFinding(shortage ? kOutOfResources : kIoError, path,
                     absl::StrCat("cannot ", action, ": ", reason));
}

Descriptor::~Descriptor() {
  if (valid()) close(fd_);
}

Result<InputFile> InputFile::Open(const std::string& path) {
  InputFile file;
  file.path_ = path;
  file.fd_ = Descriptor(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info{};
  if (!file.fd_.valid() || fstat(file.fd_.get(), &info) != 0) return ErrnoFinding(path, "open");
  if (S_ISDIR(info.st_mode)) return FileFinding(kIoError, path, "is a folder, not a file");
  if (S_ISCHR(info.st_mode) && path != "-" && path != "/dev/null" && !isatty(file.fd_.get())) {
    return FileFinding(kIoError, path, "is a device, not a file");
  }
  // Files of the kernel's own claim a size of 0, so read those like pipes.
  file.seekable_ = S_ISREG(info.st_mode) && info.st_size > 0;
  file.size_ = file.seekable_ ? info.st_size : 0;
  return file;
}

Status InputFile::ReadAt(uint64_t offset, char* into, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t got = pread(fd_.get(), into + done, size - done, offset + done);
    if (got < 0 && errno != EINTR) return ErrnoFinding(path_, "read");
    if (got == 0) {
      return Status(Finding(kTruncated,
                            absl::StrCat("shrank from ", size_, " bytes while it was being read"),
                            offset + done))
          .In(path_);
    }
    done += std::max<ssize_t>(got, 0);
  }
  return {};
}

Result<std::string> InputFile::ReadAll() const {
  if (size_ > kLargestInputFile) return TooLarge(path_);
  std::string bytes(size_, '\0');
  if (seekable_) {
    RETURN_IF_ERROR(ReadAt(0, bytes.data(), bytes.size()));
    return bytes;
  }
  char chunk[1 << 16];
  while (const ssize_t got = read(fd_.get(), chunk, sizeof chunk)) {
    if (got < 0 && errno != EINTR) return ErrnoFinding(path_, "read");
    if (got > 0) bytes.append(chunk, got);
    if (bytes.size() > kLargestInputFile) return TooLarge(path_);
  }
  return bytes;
}

Result<std::string> ReadFile(const std::string& path) {
  ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  return file.ReadAll();
}

Result<std::vector<std::string>> ListFiles(const std::string& path) {
  if (path == "-") return std::vector{path};
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return ErrnoFinding(path, "open");
  if (!S_ISDIR(info.st_mode)) return std::vector{path};
  std::vector<std::string> files;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(path, error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code dangling_link;
    if (entry->is_regular_file(dangling_link)) files.push_back(entry->path());
  }
  if (error) return FileFinding(kIoError, path, "cannot list the folder: " + error.message());
  std::ranges::sort(files);
  return files;
}

}  // namespace profvet
