#include "collect/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "collect/files.h"
#include "collect/rules.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::collect {
namespace {

namespace fs = std::filesystem;

constexpr absl::string_view kSumSuffix = ".sum";
constexpr const char* kSubfolders[] = {"incoming", "held", "damaged", "samples", "notes"};

// Leaves room, within the 255 bytes of a file name, for what is put before it.
constexpr size_t kLongestKeptName = 200;

Finding Unusable(const std::string& path, std::string message, std::string remedy = "") {
  Finding finding = FileFinding(kCollectFolder, path, std::move(message));
  finding.remedy = std::move(remedy);
  return finding;
}

Result<std::string> PathForRuntime(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  RETURN_IF_ERROR(StatusOf(error, path, "open"));
  std::string full = fs::weakly_canonical(absolute, error);
  RETURN_IF_ERROR(StatusOf(error, path, "open"));
  if (!absl::StrContains(full, '%')) return full;
  return Unusable(path, "the full path has a %, which the profile runtime would expand");
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsSum(absl::string_view name) {
  return absl::EndsWith(name, kSumSuffix) && !absl::StrContains(name, '-');
}

// WriteFile leaves such a file behind if it is killed between its last two steps.
bool IsTemporary(absl::string_view name) { return absl::StartsWith(name, ".profvet-"); }

Result<std::string> KeepDamaged(const std::string& damaged, const std::string& keep_as) {
  if (!Exists(damaged)) return "";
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
  // It is an output now, so it is as open as the user's other folders.
  const mode_t mask = umask(0077);
  umask(mask);
  chmod(target.c_str(), 0777 & ~mask);
  return target;
}

}  // namespace

std::string KeptName(const std::string& name) { return name.substr(0, kLongestKeptName); }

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
  RETURN_IF_ERROR(PathForRuntime(path).status());
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return ErrnoFinding(path, "create");
  ASSIGN_OR_RETURN(Folder folder, Lock(path));
  if (Exists(path + "/state")) {
    return Unusable(path, "holds the counts of a run that did not finish",
                    "Add --resume to keep them, or delete the folder to start again.");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(path));
  // A late process makes its run's inbox anew. That run has reported the loss.
  const auto is_leftover = [](const auto& name) {
    return Inbox::IsName(name) || IsTemporary(name);
  };
  if (!std::ranges::all_of(names, is_leftover)) {
    return Unusable(path, "is not empty, and is not profvet's");
  }
  RETURN_IF_ERROR(folder.Commit({}));
  RETURN_IF_ERROR(folder.MakeSubfolders());
  return folder;
}

Result<Folder> Folder::Resume(const std::string& path) {
  const std::string state_path = path + "/state";
  if (!Exists(state_path)) {
    return Unusable(path, "there is no run to resume", "Leave out --resume to start one.");
  }
  ASSIGN_OR_RETURN(Folder folder, Lock(path));
  ASSIGN_OR_RETURN(const std::string file, ReadFile(state_path));
  ASSIGN_OR_RETURN(folder.state_, DecodeState(file).In(state_path));
  folder.resumed_ = true;
  folder.next_number_ = folder.state_.next_number;
  if (folder.state_.finished) return folder;
  RETURN_IF_ERROR(folder.MakeSubfolders());
  RETURN_IF_ERROR(folder.FindInbox());
  RETURN_IF_ERROR(folder.Sweep());
  ASSIGN_OR_RETURN(const std::vector<std::string> waiting, folder.Waiting());
  folder.left_waiting_ = waiting;
  ASSIGN_OR_RETURN(const std::vector<std::string> damaged, NamesIn(folder.Damaged()));
  for (const std::vector<std::string>* names : {&waiting, &damaged}) {
    for (const std::string& name : *names) {
      folder.next_number_ = std::max(folder.next_number_, LeadingNumber(name) + 1);
    }
  }
  return folder;
}

Status Folder::MakeSubfolders() const {
  chmod((path_ + "/state").c_str(), 0600);  // Each later state inherits this.
  for (const char* name : kSubfolders) RETURN_IF_ERROR(MakePrivateFolder(path_ + "/" + name));
  return {};
}

Status Folder::FindInbox() {
  std::error_code error;
  const fs::path link = fs::read_symlink(Notes("inbox"), error);
  if (error == std::errc::no_such_file_or_directory) return {};
  RETURN_IF_ERROR(StatusOf(error, Notes("inbox"), "read"));
  inbox_ = Inbox::Find((Notes("") / link).lexically_normal());
  if (inbox_) return {};
  RETURN_IF_ERROR(Note({&kInboxDisturbed, kWholeInbox}));
  return Delete(Notes("inbox"));
}

Status Folder::OpenInbox(const std::optional<std::string>& parent) {
  if (inbox_) return {};
  ASSIGN_OR_RETURN(const std::string place, PathForRuntime(parent.value_or(path_)));
  fchmod(lock_.get(), 0711);  // Workers pass through it. All else in it is private.
  ASSIGN_OR_RETURN(Inbox inbox, Inbox::Create(place, !parent));
  // A relative link still holds when the folder has been moved.
  std::string link = inbox.drop();
  if (absl::StartsWith(link, path_ + "/")) link.replace(0, path_.size(), "..");
  if (symlink(link.c_str(), Notes("inbox").c_str()) != 0) {
    const Finding failure = ErrnoFinding(Notes("inbox"), "create");
    inbox.Remove(true);
    return failure;
  }
  inbox_ = std::move(inbox);
  return {};
}

Status Folder::CloseInbox(bool command_has_ended) {
  if (!inbox_) return {};
  RETURN_IF_ERROR(Delete(Notes("inbox")));
  inbox_->Remove(command_has_ended);
  inbox_.reset();
  return {};
}

uint64_t Folder::NewNumber() { return std::atomic_ref(next_number_)++; }

std::string Folder::NewName(const std::string& name) {
  return absl::StrCat(NewNumber(), "-", KeptName(name));
}

Result<std::vector<std::string>> Folder::Waiting() const {
  ASSIGN_OR_RETURN(std::vector<std::string> names, NamesIn(Held("")));
  if (inbox_) {
    ASSIGN_OR_RETURN(const std::vector<std::string> taken, NamesIn(inbox_->Taken()));
    names.insert(names.end(), taken.begin(), taken.end());
  }
  std::erase_if(names, [&](const std::string& name) {
    return IsSum(name) || IsTemporary(name) || state_.parts.contains(name) ||
           state_.spent.contains(name);
  });
  return names;
}

std::string Folder::PathOfWaiting(const std::string& name) const {
  return inbox_ && Exists(InInbox(name)) ? InInbox(name) : Held(name);
}

Status Folder::Hold(const std::string& name, Bytes content) const {
  const std::string path = PathOfWaiting(name);
  if (path == Held(name) || rename(path.c_str(), Held(name).c_str()) == 0) return {};
  if (errno != EXDEV) return ErrnoFinding(path, "move");
  RETURN_IF_ERROR(WriteFile(Held(name), content));
  return Delete(path);
}

Status Folder::SetAside(const std::string& name, Bytes content) const {
  const std::string target = absl::StrCat(Damaged(), "/", name);
  if (rename(Held(name).c_str(), target.c_str()) == 0) return {};
  if (errno != ENOENT) return ErrnoFinding(Held(name), "move");
  // A file in the inbox is writable by all, so what the user gets is a copy.
  RETURN_IF_ERROR(WriteFile(target, content));
  return Delete(PathOfWaiting(name));
}

Result<std::string> Folder::WriteSum(Bytes content) {
  std::string name = absl::StrCat(NewNumber(), kSumSuffix);
  RETURN_IF_ERROR(WriteFile(Held(name), content));
  return name;
}

Status Folder::Note(const NotedLoss& loss) const {
  const std::string path = Notes(absl::StrCat(loss.rule->name, ".", KeptName(loss.subject)));
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  return file.valid() ? Status() : ErrnoFinding(path, "create");
}

Result<std::vector<NotedLoss>> Folder::NotedLosses() const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(Notes("")));
  std::vector<NotedLoss> losses;
  for (const std::string& name : names) {
    for (const Rule* rule : kCollectRules) {
      absl::string_view subject = name;
      if (absl::ConsumePrefix(&subject, rule->name) && absl::ConsumePrefix(&subject, ".")) {
        losses.push_back({rule, std::string(subject)});
      }
    }
  }
  return losses;
}

Status Folder::Commit(State next) {
  for (const std::string& name : state_.parts) {
    if (!next.parts.contains(name)) next.spent.insert(name);
  }
  next.next_number = NewNumber();
  RETURN_IF_ERROR(WriteFile(path_ + "/state", EncodeState(next)));
  state_ = std::move(next);
  return DeleteSpent();
}

Status Folder::DeleteSpent() {
  for (const std::string& name : state_.spent) {
    if (state_.parts.contains(name)) continue;
    if (inbox_) RETURN_IF_ERROR(Delete(InInbox(name)));
    RETURN_IF_ERROR(Delete(Held(name)));
  }
  state_.spent.clear();
  return {};
}

Status Folder::Sweep() {
  RETURN_IF_ERROR(DeleteSpent());
  for (const std::string& subfolder : {Held(""), Damaged() + "/"}) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(subfolder));
    for (const std::string& name : names) {
      if (inbox_) RETURN_IF_ERROR(Delete(InInbox(name)));  // The copy is whole.
      if (IsTemporary(name) || (IsSum(name) && !state_.parts.contains(name))) {
        RETURN_IF_ERROR(Delete(subfolder + name));
      }
    }
  }
  return {};
}

Result<std::string> Folder::Remove(const std::string& keep_as, bool command_has_ended) {
  State last = state_;
  last.finished = true;
  RETURN_IF_ERROR(Commit(std::move(last)));
  RETURN_IF_ERROR(CloseInbox(command_has_ended));
  ASSIGN_OR_RETURN(std::string kept, KeepDamaged(Damaged(), keep_as));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(path_));
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(path_, "/", name);
    if (Inbox::IsName(name)) RemoveTree(path);  // A late process may be writing in it.
    const bool ours = IsTemporary(name) || std::ranges::count(kSubfolders, name) > 0;
    if (ours && !RemoveTree(path)) return ErrnoFinding(path, "delete");
  }
  RETURN_IF_ERROR(Delete(path_ + "/state"));
  rmdir(path_.c_str());  // It stays if it is a mount point, or somebody has put a file in it.
  return kept;
}

}  // namespace profvet::collect
