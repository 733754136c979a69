#include "collect/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "collect/rules.h"
#include "os/output_file.h"

namespace profvet::collect {
namespace {

namespace fs = std::filesystem;

constexpr absl::string_view kSumSuffix = ".sum";

Finding Unusable(const std::string& path, std::string message, std::string remedy = "") {
  Finding finding(kCollectFolder, std::move(message));
  finding.file = path;
  finding.remedy = std::move(remedy);
  return finding;
}

Status StatusOf(const std::error_code& error, const std::string& path, absl::string_view action) {
  if (!error) return {};
  errno = error.value();
  return ErrnoFinding(path, action);
}

Result<std::vector<std::string>> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    names.push_back(it->path().filename());
  }
  RETURN_IF_ERROR(StatusOf(error, folder, "list"));
  std::ranges::sort(names);
  return names;
}

uint64_t LeadingNumber(absl::string_view name) {
  return ParseDecimal(name.substr(0, name.find_first_not_of("0123456789"))).value_or(0);
}

// Signal 0 is never delivered: this only asks.
bool ProcessExists(uint64_t pid) {
  return pid > 0 && pid <= INT32_MAX && (kill(static_cast<pid_t>(pid), 0) == 0 || errno == EPERM);
}

bool IsSum(absl::string_view name) {
  return absl::EndsWith(name, kSumSuffix) && !absl::StrContains(name, '-');
}

// WriteFile's, if it was killed between its last two steps.
bool IsTemporary(absl::string_view name) { return absl::StartsWith(name, ".profvet-"); }

Status Move(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? Status() : ErrnoFinding(from, "move");
}

Status Delete(const std::string& path) {
  return unlink(path.c_str()) == 0 || errno == ENOENT ? Status() : ErrnoFinding(path, "delete");
}

Result<std::string> KeepDamaged(const std::string& damaged, const std::string& keep_as) {
  if (access(damaged.c_str(), F_OK) != 0) return "";
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(damaged));
  std::error_code error;
  const auto is_empty = [&](const auto& name) { return fs::is_empty(damaged + "/" + name, error); };
  if (std::ranges::all_of(names, is_empty)) return "";
  std::string target = keep_as;
  for (int n = 2; fs::exists(fs::symlink_status(target, error)); ++n) {
    target = absl::StrCat(keep_as, "-", n);
  }
  fs::rename(damaged, target, error);
  if (error == std::errc::cross_device_link) fs::copy(damaged, target, error);
  RETURN_IF_ERROR(StatusOf(error, target, "write"));
  return target;
}

}  // namespace

Result<Folder> Folder::Lock(const std::string& path) {
  Folder folder;
  std::error_code error;
  folder.path_ = fs::canonical(path, error);
  RETURN_IF_ERROR(StatusOf(error, path, "open"));
  folder.lock_ = Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.lock_.valid()) return ErrnoFinding(path, "open");
  if (flock(folder.lock_.get(), LOCK_EX | LOCK_NB) == 0) return folder;
  if (errno != EWOULDBLOCK) return ErrnoFinding(path, "lock");
  return Unusable(path, "another `profvet collect` is using this folder");
}

Result<Folder> Folder::Create(const std::string& path) {
  std::error_code error;
  if (absl::StrContains(fs::weakly_canonical(fs::absolute(path, error), error).string(), '%')) {
    return Unusable(path, "the full path has a %, which the profile runtime would expand");
  }
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return ErrnoFinding(path, "create");
  ASSIGN_OR_RETURN(Folder folder, Lock(path));
  if (fs::exists(path + "/state", error)) {
    return Unusable(path, "holds the counts of a run that did not finish",
                    "Add --resume to keep them, or delete the folder to start again.");
  }
  if (!fs::is_empty(path, error)) return Unusable(path, "is not empty, and is not profvet's");
  RETURN_IF_ERROR(folder.Commit({}));
  RETURN_IF_ERROR(folder.MakeSubfolders());
  return folder;
}

Result<Folder> Folder::Resume(const std::string& path) {
  const std::string state_path = path + "/state";
  if (access(state_path.c_str(), F_OK) != 0) {
    return Unusable(path, "there is no run to resume", "Leave out --resume to start one.");
  }
  ASSIGN_OR_RETURN(Folder folder, Lock(path));
  ASSIGN_OR_RETURN(const std::string file, ReadFile(state_path));
  ASSIGN_OR_RETURN(folder.state_, DecodeState(file).In(state_path));
  folder.next_number_ = folder.state_.next_number;
  if (folder.state_.finished) return folder;
  RETURN_IF_ERROR(folder.MakeSubfolders());
  RETURN_IF_ERROR(folder.Sweep());
  for (const std::string& subfolder : {folder.Held(""), folder.Damaged()}) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(subfolder));
    for (const std::string& name : names) {
      folder.next_number_ = std::max(folder.next_number_, LeadingNumber(name) + 1);
    }
  }
  return folder;
}

Status Folder::MakeSubfolders() const {
  for (const std::string& path : {Incoming(), Held(""), Damaged(), Siblings()}) {
    if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) return ErrnoFinding(path, "create");
  }
  return {};
}

Status Folder::Take(bool all) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(Incoming()));
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(Incoming(), "/", name);
    struct stat file{};
    if (lstat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
    // An empty file may yet be filled by a forked child, and takes no room.
    if (!all && (file.st_size == 0 || ProcessExists(LeadingNumber(name)))) continue;
    RETURN_IF_ERROR(Move(path, Held(absl::StrCat(next_number_++, "-", name))));
  }
  return {};
}

Result<std::vector<std::string>> Folder::Waiting() const {
  ASSIGN_OR_RETURN(std::vector<std::string> names, NamesIn(Held("")));
  std::erase_if(names, [&](const std::string& name) {
    return IsSum(name) || IsTemporary(name) || state_.parts.contains(name) ||
           state_.spent.contains(name);
  });
  return names;
}

Status Folder::SetAside(const std::string& name) const {
  return Move(Held(name), absl::StrCat(Damaged(), "/", name));
}

Result<std::string> Folder::WriteSum(Bytes content) {
  std::string name = absl::StrCat(next_number_++, kSumSuffix);
  RETURN_IF_ERROR(WriteFile(Held(name), content));
  return name;
}

Status Folder::Commit(State next) {
  for (const std::string& name : state_.parts) {
    if (!next.parts.contains(name)) next.spent.insert(name);
  }
  next.next_number = next_number_;
  RETURN_IF_ERROR(WriteFile(path_ + "/state", EncodeState(next)));
  state_ = std::move(next);
  for (const std::string& name : state_.spent) RETURN_IF_ERROR(Delete(Held(name)));
  state_.spent.clear();
  return {};
}

Status Folder::Sweep() {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(Held("")));
  for (const std::string& name : names) {
    if (state_.parts.contains(name)) continue;
    if (IsSum(name) || state_.spent.contains(name)) RETURN_IF_ERROR(Delete(Held(name)));
  }
  state_.spent.clear();
  return {};
}

Result<std::string> Folder::Remove(const std::string& keep_as) {
  State last = state_;
  last.finished = true;
  RETURN_IF_ERROR(Commit(std::move(last)));
  ASSIGN_OR_RETURN(std::string kept, KeepDamaged(Damaged(), keep_as));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(path_));
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(path_, "/", name);
    const bool ours = path == Incoming() || path == Damaged() || path == Siblings() ||
                      name == "held" || IsTemporary(name);
    std::error_code error;
    if (ours) fs::remove_all(path, error);
    RETURN_IF_ERROR(StatusOf(error, path, "delete"));
  }
  RETURN_IF_ERROR(Delete(path_ + "/state"));
  rmdir(path_.c_str());  // It stays if it is a mount point, or somebody has put a file in it.
  return kept;
}

bool HasNoWriter(const std::string& path) {
  // The kernel grants a read lease on just that condition. Closing gives it back.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file.valid() && fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0;
}

}  // namespace profvet::collect
