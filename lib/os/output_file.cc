#include "os/output_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "os/write_all.h"

namespace profvet {
namespace {

std::atomic<bool> any_output_committed = false;

std::string ShownName(const std::string& path) {
  return path == "-" || path == "/dev/stdout" ? "standard output" : path;
}

bool IsSameFile(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// Whether others write to `fd` too, before and after this process, so that output belongs at its
// position. A file that was opened for both reading and writing is a place to put one result.
bool IsLog(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) return false;
  return fd == STDOUT_FILENO || fd == STDERR_FILENO || (flags & O_APPEND) != 0 ||
         (flags & O_ACCMODE) == O_WRONLY;
}

// Standard output or error if it goes to `file`, or else an inherited descriptor that appends to
// it.
std::optional<int> LogDescriptorOf(const struct stat& file) {
  constexpr int kDescriptorsSearched = 64;  // Shells count up from 3 and 10, and down from 63.
  for (int fd = STDOUT_FILENO; fd < kDescriptorsSearched; ++fd) {
    struct stat info{};
    if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &info) != 0 || !IsSameFile(info, file)) continue;
    if (IsLog(fd) && (fd <= STDERR_FILENO || (fcntl(fd, F_GETFL) & O_APPEND) != 0)) return fd;
  }
  return std::nullopt;
}

// A read-only descriptor that closes on exec was not inherited. It is an input that this process
// has open, or it holds the place of a closed standard stream: see os/process.h.
bool MayBeAnOutput(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  return flags >= 0 && ((flags & O_ACCMODE) != O_RDONLY || fcntl(fd, F_GETFD) != FD_CLOEXEC);
}

Descriptor Duplicate(int fd) { return Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 0)); }

// Nothing if `path` is not written straight through. An invalid descriptor if it cannot be opened.
std::optional<Descriptor> OpenIfStream(const std::string& path) {
  const std::optional<int> named = path == "-" ? STDOUT_FILENO : DescriptorNamedBy(path);
  if (named && !MayBeAnOutput(*named)) {
    errno = EBADF;
    return Descriptor();
  }
  if (named && (path == "-" || IsLog(*named))) return Duplicate(*named);
  struct stat info{};
  if ((named ? fstat(*named, &info) : stat(path.c_str(), &info)) != 0) return std::nullopt;
  if (S_ISREG(info.st_mode) || S_ISSOCK(info.st_mode)) {
    if (const std::optional<int> log = LogDescriptorOf(info)) return Duplicate(*log);
  }
  if (S_ISREG(info.st_mode)) return std::nullopt;
  return named ? Duplicate(*named)
               : Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
}

// Follows links, dangling ones too, so that the link stays and its target is replaced.
std::filesystem::path FinalTarget(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

// Whether an errno value says that a folder's entries cannot be changed, though a file in it might.
bool ForbidsReplacing(int error) {
  return error == EACCES || error == EPERM || error == EROFS || error == EBUSY || error == EXDEV;
}

// Network file systems report a failed write only when a descriptor is closed.
bool FlushToServer(int fd) {
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy >= 0 && close(copy) == 0) return true;
  // An interrupted close has not waited for the server's answer.
  return (copy < 0 || errno == EINTR) && TEMP_FAILURE_RETRY(fdatasync(fd)) == 0;
}

bool WriteAllAt(int fd, Bytes bytes, off_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, bytes.data(), bytes.size(), offset));
    if (written < 0) return false;
    bytes.remove_prefix(written);
    offset += written;
  }
  return true;
}

// Gives a file new content. Whatever can fail for lack of room is done before an old byte changes.
bool Overwrite(int fd, Bytes content) {
  struct stat old{};
  rlimit largest{};
  if (fstat(fd, &old) != 0 || getrlimit(RLIMIT_FSIZE, &largest) != 0) return false;
  if (content.size() > largest.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };

  // Holes in the old file need room too. Not every file system can reserve it.
  const size_t overlap = std::min<size_t>(old.st_size, content.size());
  if (overlap > 0 && fallocate(fd, 0, 0, overlap) != 0 && (errno == ENOSPC || errno == EDQUOT)) {
    return false;
  }
  if (!WriteAllAt(fd, content.substr(overlap), overlap)) {
    const int error = errno;
    if (ftruncate(fd, old.st_size) == 0) errno = error;
    return false;
  }
  return WriteAllAt(fd, content.substr(0, overlap), 0) && ftruncate(fd, content.size()) == 0 &&
         FlushToServer(fd);
}

}  // namespace

// Each step returns false on failure, with the reason in errno.
class OutputFile::Writer {
 public:
  explicit Writer(std::string path) : path_(std::move(path)) {}
  Writer(const Writer&) = delete;
  ~Writer() { RemoveTemporary(); }

  Status Checked(bool succeeded) const {
    if (succeeded) return {};
    const int error = errno;
    const std::string shown = ShownName(path_);
    errno = error;
    return ErrnoFinding(shown, "write");
  }

  bool Open() {
    if (std::optional<Descriptor> stream = OpenIfStream(path_)) {
      fd_ = *std::move(stream);
      return fd_.valid();
    }
    if (DescriptorNamedBy(path_)) return OpenInPlace();
    if (struct stat info{}; stat(path_.c_str(), &info) == 0) {
      replaced_ = info;
    } else if (errno != ENOENT || path_.empty()) {
      return false;
    }
    const std::filesystem::path target = FinalTarget(path_);
    target_ = target;
    folder_ = target.has_parent_path() ? target.parent_path() : ".";
    // A link in /proc still leads to a file that has lost its name, or has it in another root.
    if (struct stat info{};
        replaced_ && (stat(target_.c_str(), &info) != 0 || !IsSameFile(info, *replaced_))) {
      return OpenInPlace();
    }
    return OpenReplacement() || (replaced_ && ForbidsReplacing(errno) && OpenInPlace());
  }

  bool Write(Bytes bytes) {
    if (way_ != Way::kInPlace) return EnsureReplacement() && WriteAll(fd_.get(), bytes);
    pending_.append(bytes.data(), bytes.size());
    return true;
  }

  bool IsHiddenUntilCommit() const {
    return way_ == Way::kInPlace || (way_ == Way::kReplace && fd_.valid() && temporary_.empty());
  }

  bool Commit() {
    if (way_ == Way::kStream) return true;
    if (way_ == Way::kReplace) {
      if (!EnsureReplacement() || !FlushToServer(fd_.get())) return false;
      if (Replace()) return true;
      if (!replaced_ || !ForbidsReplacing(errno) || !ReadBack() || !OpenInPlace()) return false;
    }
    return Overwrite(fd_.get(), pending_);
  }

 private:
  enum class Way { kStream, kReplace, kInPlace };

  bool OpenInPlace() {
    way_ = Way::kInPlace;
    const std::optional<int> named = DescriptorNamedBy(path_);
    fd_ = named && (fcntl(*named, F_GETFL) & O_ACCMODE) == O_RDWR
              ? Duplicate(*named)
              : Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    return fd_.valid();
  }

  // A file without a name leaves nothing behind if the process is killed.
  bool OpenReplacement() {
    way_ = Way::kReplace;
    fd_ = Descriptor(open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
    if (fd_.valid()) {
      CopyOwnerAndMode();
      return true;
    }
    // NFS, FUSE and some sandboxes have no such files. This only tests that a named one can be
    // made. The real one is made at the first write, so that it has its name for a short time.
    if (!EnsureReplacement()) return false;
    fd_ = Descriptor();
    RemoveTemporary();
    return true;
  }

  bool EnsureReplacement() {
    if (fd_.valid()) return true;
    const bool made = TakeTemporaryName([&](const char* name) {
      fd_ = Descriptor(open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
      return fd_.valid();
    });
    if (made) CopyOwnerAndMode();
    return made;
  }

  // Only root may give a file away, but a member of the group may still keep that.
  void CopyOwnerAndMode() const {
    if (!replaced_) return;
    fchmod(fd_.get(), replaced_->st_mode & 0777);
    for (const uid_t owner : {replaced_->st_uid, static_cast<uid_t>(-1)}) {
      if (fchown(fd_.get(), owner, replaced_->st_gid) == 0) return;
    }
  }

  bool TakeTemporaryName(absl::FunctionRef<bool(const char*)> create) {
    for (;;) {
      const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
      std::string name = absl::StrCat(folder_, "/.profvet-", getpid(), "-", absl::Hex(now));
      if (create(name.c_str())) {
        temporary_ = std::move(name);
        return true;
      }
      if (errno != EEXIST) return false;
    }
  }

  void RemoveTemporary() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
    temporary_.clear();
  }

  // The first way needs /proc, and the second privileges or Linux 6.10.
  bool LinkAs(const char* name) const {
    const std::string unnamed = absl::StrCat("/proc/self/fd/", fd_.get());
    return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 ||
           (errno != EEXIST && linkat(fd_.get(), "", AT_FDCWD, name, AT_EMPTY_PATH) == 0);
  }

  bool Replace() {
    if (temporary_.empty()) {
      if (!replaced_ && LinkAs(target_.c_str())) return true;
      // A link cannot replace a file; a rename can.
      const bool named = TakeTemporaryName([&](const char* name) { return LinkAs(name); }) ||
                         (ReadBack() && EnsureReplacement() && WriteAll(fd_.get(), pending_) &&
                          FlushToServer(fd_.get()));
      if (!named) return false;
    }
    if (rename(temporary_.c_str(), target_.c_str()) != 0) return false;
    temporary_.clear();
    return true;
  }

  // Moves what was written to the new file into `pending_`, and frees that file's space.
  bool ReadBack() {
    if (!fd_.valid()) return true;
    RemoveTemporary();
    struct stat info{};
    if (fstat(fd_.get(), &info) != 0) return false;
    pending_.resize(info.st_size);
    for (size_t done = 0; done < pending_.size();) {
      const ssize_t got = pread(fd_.get(), &pending_[done], pending_.size() - done, done);
      if (got == 0) errno = EIO;
      if (got <= 0) return false;
      done += got;
    }
    fd_ = Descriptor();
    return true;
  }

  const std::string path_;  // As the user spelled it.
  Way way_ = Way::kStream;
  Descriptor fd_;
  std::string target_;                   // With links resolved.
  std::string folder_;                   // The target's.
  std::optional<struct stat> replaced_;  // The target, if it exists.
  std::string temporary_;                // The new file's name until it is in place, if it has one.
  std::string pending_;                  // What is to be written in place.
};

OutputFile::OutputFile(std::unique_ptr<Writer> writer) : writer_(std::move(writer)) {}
OutputFile::OutputFile(OutputFile&& other) noexcept = default;
OutputFile::~OutputFile() = default;

Result<OutputFile> OutputFile::Create(const std::string& path) {
  auto writer = std::make_unique<Writer>(path);
  RETURN_IF_ERROR(writer->Checked(writer->Open()));
  return OutputFile(std::move(writer));
}

Status OutputFile::Write(Bytes bytes) { return writer_->Checked(writer_->Write(bytes)); }

bool OutputFile::IsHiddenUntilCommit() const { return writer_->IsHiddenUntilCommit(); }

Status OutputFile::Commit() {
  RETURN_IF_ERROR(writer_->Checked(writer_->Commit()));
  any_output_committed = true;
  return {};
}

bool OutputFile::AnyCommitted() { return any_output_committed; }

Status WriteFile(const std::string& path, Bytes bytes) {
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  RETURN_IF_ERROR(file.Write(bytes));
  return file.Commit();
}

Result<Descriptor> OpenStreamingOutput(const std::string& path) {
  const std::string shown = ShownName(path);
  std::optional<Descriptor> fd = OpenIfStream(path);
  if (!fd)
    fd.emplace(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!fd->valid()) return ErrnoFinding(shown, "create");
  return *std::move(fd);
}

}  // namespace profvet
