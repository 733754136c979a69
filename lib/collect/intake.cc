#include "collect/intake.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "collect/files.h"
#include "collect/rules.h"

namespace profvet::collect {
namespace {

// Each PID namespace counts from 1, and never comes back below this when it wraps around.
constexpr uint64_t kFirstReusedPid = 300;

// Each step that passes pays for this many files of the next scan, which keeps scans to about a
// hundredth of a processor however many files wait.
constexpr uint64_t kFilesScannedPerStep = 64;
// With events to go by, a scan finds only what another machine has written.
constexpr uint64_t kFilesScannedPerWatchedStep = 8;

// Opens are watched only because the kernel folds equal events that follow each other.
constexpr uint32_t kWatchedEvents = IN_CREATE | IN_OPEN | IN_ACCESS | IN_MODIFY | IN_CLOSE_WRITE |
                                    IN_MOVE | IN_DELETE | IN_EXCL_UNLINK | IN_ONLYDIR;

// Signal 0 is never delivered: this only asks.
bool ProcessExists(uint64_t pid) {
  return pid > 0 && pid <= INT32_MAX && (kill(static_cast<pid_t>(pid), 0) == 0 || errno == EPERM);
}

// A hard link could make the collector read, and keep as damaged, what its maker may not read.
bool CouldBeProfile(const struct stat& file) {
  return S_ISREG(file.st_mode) && (file.st_nlink <= 1 || (file.st_mode & S_IROTH) != 0);
}

}  // namespace

Intake::Intake(Folder& folder, bool pools) : folder_(folder), pools_(pools) {
  if (!folder.inbox()) return;
  drop_ = folder.inbox()->drop();
  taken_folder_ = folder.inbox()->Taken();
  events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (events_.valid()) watch_ = inotify_add_watch(events_.get(), drop_.c_str(), kWatchedEvents);
  if (watch_ < 0) return;
  try {
    watcher_ = std::thread([this] { WatchUntilStopped(); });
  } catch (const std::exception&) {
    // Take reads the events too. More files are then emptied before it comes, which is reported.
    return;
  }
}

void Intake::StopWatching() {
  stopping_ = true;
  if (watch_ >= 0) inotify_rm_watch(events_.get(), watch_);  // Its last event wakes the thread.
  watch_ = -1;
  if (watcher_.joinable()) watcher_.join();
}

void Intake::WatchUntilStopped() {
  constexpr int kLongestSleepInMilliseconds = 1000;
  while (!stopping_) {
    pollfd events{.fd = events_.get(), .events = POLLIN, .revents = 0};
    poll(&events, 1, kLongestSleepInMilliseconds);
    const std::scoped_lock lock(mutex_);
    ReadEvents();
    if (!LookAtChanged().ok()) return;  // Take will meet the same failure, and report it.
  }
}

void Intake::ReadEvents() {
  if (!events_.valid()) return;
  char buffer[8192];
  for (ssize_t size = 0; (size = read(events_.get(), buffer, sizeof buffer)) > 0;) {
    for (const char* at = buffer; at < buffer + size;) {
      inotify_event event{};
      std::memcpy(&event, at, sizeof event);
      at += sizeof event;
      if (event.len > 0) OnEvent(event.mask, at);
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        for (auto& [name, history] : histories_) history.complete = false;
      }
      if ((event.mask & IN_IGNORED) != 0 && !stopping_)
        losses_.push_back({&kInboxDisturbed, kWholeInbox});
      at += event.len;
    }
  }
}

void Intake::OnEvent(uint32_t mask, const std::string& name) {
  if ((mask & IN_OPEN) != 0) return;
  History& history = histories_[name];
  if ((mask & IN_ACCESS) != 0) {
    history.read = true;
    return;
  }
  if ((mask & (IN_MOVED_FROM | IN_DELETE)) != 0) {
    const bool had_content = history.seen_with_content || history.modified || history.writes > 0;
    if ((mask & IN_DELETE) != 0 && had_content) losses_.push_back({&kInboxDisturbed, name});
    if (name == moving_ && !moved_) moved_ = history;
    histories_.erase(name);
    return;
  }
  // An ordinary process's file is not taken while it is written, so most events need no look.
  if ((mask & IN_MODIFY) == 0 || MayBeShared(name)) changed_.insert(name);
  if ((mask & (IN_CREATE | IN_MOVED_TO)) != 0) history = {.complete = true};
  if ((mask & IN_MODIFY) != 0) history.modified = true;
  if ((mask & IN_CLOSE_WRITE) == 0) return;
  if (history.modified && !history.read) ++history.writes;
  if (!history.modified && history.complete && history.writes == 0 && !pools_) ++open_starts_[name];
  history.modified = history.read = false;
}

bool Intake::MayBeShared(const std::string& name) const {
  const uint64_t pid = LeadingNumber(name);
  return !pools_ && pid > 0 && (pid < kFirstReusedPid || any_pid_is_shared_);
}

Status Intake::LookAtChanged() {
  // Taking a file reads more events. The rounds are bounded so that the lock is given up at times.
  constexpr int kMostRounds = 16;
  for (int round = 0; round < kMostRounds && !changed_.empty(); ++round) {
    for (const auto& name : std::exchange(changed_, {})) RETURN_IF_ERROR(LookAt(name, false));
  }
  return {};
}

Status Intake::LookAt(const std::string& name, bool take_anyway) {
  struct stat file{};
  if (lstat(absl::StrCat(drop_, "/", name).c_str(), &file) != 0) {
    return errno == ENOENT ? Status() : ErrnoFinding(drop_, "list");
  }
  if (!CouldBeProfile(file)) return MoveOut(name);
  History& history = histories_[name];
  history.seen_with_content = file.st_size > 0;
  // An empty file may yet be filled by a forked child, and takes no room.
  if (file.st_size == 0) {
    // One write that left it empty is the start of one more process.
    if (history.writes == history.writes_at_last_look + 1) {
      --history.writes;
      ++open_starts_[name];
    }
    history.writes_at_last_look = history.writes;
    return take_anyway ? MoveOut(name) : Status();
  }
  const bool is_shared = MayBeShared(name);
  if ((is_shared && history.complete) || !ProcessExists(LeadingNumber(name))) return MoveOut(name);
  if (!take_anyway) {
    if (!is_shared) written_.insert(name);
    return {};
  }
  // The command has ended, so the ID is that of a stranger, and the writer's was from a namespace.
  if (is_shared && LeadingNumber(name) < kFirstReusedPid) losses_.push_back({&kSharedPid, name});
  return MoveOut(name);
}

Status Intake::MoveOut(const std::string& name) {
  const std::string from = absl::StrCat(drop_, "/", name);
  const std::string taken = folder_.NewName(name);
  const std::string to = absl::StrCat(taken_folder_, "/", taken);
  if (rename(from.c_str(), to.c_str()) != 0) {
    return errno == ENOENT ? Status() : ErrnoFinding(from, "move");
  }
  newly_taken_.push_back(taken);
  // The rename's own event closes the history of this file.
  moved_.reset();
  moving_ = name;
  ReadEvents();
  if (!moved_) histories_.erase(name);
  if (MayBeShared(name)) {
    to_reconcile_[taken] = {name, moved_ ? moved_->writes : 0};
  } else {
    open_starts_.erase(name);
  }
  // Only here can nobody swap the file for another.
  struct stat file{};
  if (lstat(to.c_str(), &file) != 0 || CouldBeProfile(file)) return {};
  newly_taken_.pop_back();
  RemoveTree(to);
  losses_.push_back({&kInboxDisturbed, name});
  return {};
}

Status Intake::Scan(bool take_anyway) {
  ASSIGN_OR_RETURN(const std::vector<std::string> incoming, NamesIn(folder_.Incoming()));
  for (const std::string& name : incoming) {
    const std::string path = absl::StrCat(folder_.Incoming(), "/", name);
    struct stat file{};
    if (lstat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
    if (!take_anyway && (file.st_size == 0 || ProcessExists(LeadingNumber(name)))) continue;
    std::string taken = folder_.NewName(name);
    if (rename(path.c_str(), folder_.Held(taken).c_str()) != 0) return ErrnoFinding(path, "move");
    const std::scoped_lock lock(mutex_);
    newly_taken_.push_back(std::move(taken));
  }
  steps_until_scan_ = incoming.size() / kFilesScannedPerStep;
  if (drop_.empty()) return {};
  ASSIGN_OR_RETURN(const std::vector<std::string> dropped, NamesIn(drop_));
  for (const std::string& name : dropped) {
    const std::scoped_lock lock(mutex_);
    ReadEvents();
    RETURN_IF_ERROR(LookAt(name, take_anyway));
    RETURN_IF_ERROR(LookAtChanged());
  }
  steps_until_scan_ +=
      dropped.size() / (watch_ >= 0 ? kFilesScannedPerWatchedStep : kFilesScannedPerStep);
  return {};
}

Status Intake::RecordLosses() {
  for (; !losses_.empty(); losses_.pop_back()) RETURN_IF_ERROR(folder_.Note(losses_.back()));
  return {};
}

Result<std::vector<std::string>> Intake::Take() {
  if (steps_until_scan_ > 0) {
    --steps_until_scan_;
  } else {
    RETURN_IF_ERROR(Scan(false));
  }
  const std::scoped_lock lock(mutex_);
  ReadEvents();
  changed_.merge(std::exchange(written_, {}));
  RETURN_IF_ERROR(LookAtChanged());
  RETURN_IF_ERROR(RecordLosses());
  return std::exchange(newly_taken_, {});
}

Status Intake::TakeAll() {
  RETURN_IF_ERROR(Scan(true));
  {
    // Once the watching stops, a drop that was deleted cannot be told from the end of the watch.
    const std::scoped_lock lock(mutex_);
    ReadEvents();
  }
  StopWatching();
  ReadEvents();
  events_ = Descriptor();
  return RecordLosses();
}

Status Intake::Reconcile(const std::string& name, std::optional<uint64_t> profiles) {
  const std::scoped_lock lock(mutex_);
  const auto taken = to_reconcile_.extract(name);
  if (!taken) return {};
  const auto& [name_in_drop, writes] = taken.mapped();
  if (writes > profiles.value_or(1)) losses_.push_back({&kSharedPid, name_in_drop});
  uint64_t& starts = open_starts_[name_in_drop];
  starts -= std::min(starts, profiles.value_or(1));
  if (starts == 0) open_starts_.erase(name_in_drop);
  return RecordLosses();
}

Status Intake::ReconcileStarts() {
  for (auto& [name, starts] : open_starts_) {
    if (!MayBeShared(name)) continue;
    // Each would have left an empty file, had it had a name of its own.
    for (; starts > 0; --starts) RETURN_IF_ERROR(folder_.SetAside(folder_.NewName(name), ""));
  }
  return {};
}

}  // namespace profvet::collect
