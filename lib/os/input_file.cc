#include "os/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "os/input_stream.h"

namespace profvet {
namespace {

using SharedBytes = std::shared_ptr<const std::string>;

Finding TooLarge(const std::string& path) {
  return FileFinding(kLimitExceeded, path,
                     absl::StrCat("the file is larger than ", kLargestInputFile >> 30, " GiB"));
}

Result<SharedBytes> ReadToEnd(int fd, const std::string& path) {
  std::string bytes;
  for (char chunk[1 << 16];;) {
    ASSIGN_OR_RETURN(const size_t got, ReadSome(fd, chunk, sizeof chunk, path));
    if (got == 0) return std::make_shared<const std::string>(std::move(bytes));
    bytes.append(chunk, got);
    if (bytes.size() > kLargestInputFile) return TooLarge(path);
  }
}

// The pipes that have been read, by device and inode, so that any name for one finds it.
class KeptPipes {
 public:
  static KeptPipes& Get() {
    static KeptPipes pipes;
    return pipes;
  }

  void AddKeepers(int count) {
    const std::scoped_lock lock(mutex_);
    keepers_ += count;
    if (keepers_ == 0) pipes_.clear();
  }

  Result<SharedBytes> Read(int fd, const struct stat& info, const std::string& path) {
    const std::shared_ptr<Entry> entry = EntryFor(info);
    const std::scoped_lock lock(entry->mutex);
    if (!entry->content) entry->content = ReadToEnd(fd, path);
    return *entry->content;
  }

  // A named pipe reports its end only to a descriptor that was open before its writer left. So the
  // thread that opens it first must be the one that reads it.
  Result<InputFile> OpenInTurn(const struct stat& info, const std::string& path) {
    const std::shared_ptr<Entry> entry = EntryFor(info);
    const std::scoped_lock lock(entry->opening);
    return InputFile::Adopt(OpenForReading(path), path);
  }

 private:
  // Each has locks of its own, so that one slow writer does not hold up the other pipes.
  struct Entry {
    std::mutex opening;
    std::mutex mutex;
    std::optional<Result<SharedBytes>> content;
  };

  std::shared_ptr<Entry> EntryFor(const struct stat& info) {
    auto fresh = std::make_shared<Entry>();
    const std::scoped_lock lock(mutex_);
    if (keepers_ == 0) return fresh;
    return pipes_.try_emplace({info.st_dev, info.st_ino}, fresh).first->second;
  }

  std::mutex mutex_;
  int keepers_ = 0;
  std::map<std::pair<dev_t, ino_t>, std::shared_ptr<Entry>> pipes_;
};

}  // namespace

KeepPipedInputs::KeepPipedInputs() { KeptPipes::Get().AddKeepers(1); }

KeepPipedInputs::~KeepPipedInputs() { KeptPipes::Get().AddKeepers(-1); }

Result<InputFile> InputFile::Open(const std::string& path) {
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && S_ISFIFO(info.st_mode)) {
    return KeptPipes::Get().OpenInTurn(info, path);
  }
  return Adopt(OpenForReading(path), path);
}

Result<InputFile> InputFile::Adopt(Descriptor fd, const std::string& path) {
  InputFile file;
  file.path_ = path;
  struct stat info{};
  if (!fd.valid() || fstat(fd.get(), &info) != 0) return ErrnoFinding(path, "open");
  if (S_ISDIR(info.st_mode)) return FileFinding(kIoError, path, "is a folder, not a file");
  if (S_ISCHR(info.st_mode) && path != "-" && path != "/dev/null" && !isatty(fd.get())) {
    return FileFinding(kIoError, path, "is a device, not a file");
  }
  if (S_ISREG(info.st_mode) && info.st_size > 0) {
    file.size_ = info.st_size;
    file.fd_ = std::move(fd);
    return file;
  }
  // The files in /proc claim a size of 0. They can be opened again, so they are not kept.
  ASSIGN_OR_RETURN(file.content_, S_ISREG(info.st_mode)
                                      ? ReadToEnd(fd.get(), path)
                                      : KeptPipes::Get().Read(fd.get(), info, path));
  file.size_ = file.content_->size();
  return file;
}

Status InputFile::With(const std::string& path, absl::FunctionRef<Status(const InputFile&)> read) {
  static std::shared_mutex readers;
  {
    const std::shared_lock among_others(readers);
    const Result<InputFile> file = Open(path);
    if (file.ok()) return read(*file);
    if (file.finding().rule != &kOutOfResources) return file.status();
  }
  const std::unique_lock alone(readers);
  ASSIGN_OR_RETURN(const InputFile file, Open(path));
  return read(file);
}

Status InputFile::ReadAt(uint64_t offset, char* into, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t got =
        content_ != nullptr
            ? content_->copy(into + done, size - done, std::min(offset + done, size_))
            : pread(fd_.get(), into + done, size - done, offset + done);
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
  RETURN_IF_ERROR(ReadAt(0, bytes.data(), bytes.size()));
  return bytes;
}

Result<std::string> ReadFile(const std::string& path) {
  std::string bytes;
  RETURN_IF_ERROR(InputFile::With(path, [&](const InputFile& file) -> Status {
    ASSIGN_OR_RETURN(bytes, file.ReadAll());
    return {};
  }));
  return bytes;
}

}  // namespace profvet
