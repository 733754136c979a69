#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <cstdio>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/threshold.h"
#include "fuzz/staged/stage.h"

namespace profvet::fuzz::staged {
namespace {

constexpr char kInbox[] = "/profvet-inbox-1";
constexpr uint64_t kHere = AT_FDCWD;

// Each specifier, such as %p or %4m, stands for any text.
bool FitsPattern(Bytes name, Bytes pattern) {
  if (pattern.empty()) return name.empty();
  if (pattern[0] != '%') {
    return !name.empty() && name[0] == pattern[0] && FitsPattern(name.substr(1), pattern.substr(1));
  }
  const size_t length = pattern.size() > 1 && absl::ascii_isdigit(pattern[1]) ? 3 : 2;
  return FitsPattern(name, pattern.substr(std::min(length, pattern.size()))) ||
         (!name.empty() && FitsPattern(name.substr(1), pattern));
}

}  // namespace

bool IsInInbox(const std::string& name) { return absl::StrContains(name, kInbox); }

bool Stage::Module::MayName(const std::string& name) const {
  return FitsPattern(name, load.pattern.empty() ? "default%m.profraw" : load.pattern);
}

void Stage::MakeFolders() const {
  for (const char* folder : {"/a", "/b", "/d", "/m m", "/p", "/layers", kInbox}) {
    std::filesystem::create_directory(root_ + folder);
  }
  std::filesystem::create_symlink("a", "near");
  std::filesystem::create_symlink(root_ + "/a", "far");
  std::filesystem::create_symlink("/a", "jailed");
  std::filesystem::create_symlink("a/x.profraw", "link.profraw");
}

std::string Stage::Absolute(const std::string& below_root) {
  return (process().is_jailed ? "" : root_) + below_root;
}

// A way to spell a folder, with a slash at the end unless it is empty.
std::string Stage::Reach(const std::string& below_root) {
  if (random_.OneIn(4)) return Absolute(below_root + "/");
  if (below_root == process().folder && !random_.OneIn(4)) return "";
  const std::string up = process().folder.empty() ? "." : "..";
  const std::string path = up + below_root + "/";
  return up == "." && below_root != kInbox ? path.substr(2) : path;
}

Stage::Place Stage::PickPlace(bool may_be_link) {
  const bool in_sandbox = !process().sandbox.empty();
  // Most of what can go wrong takes several steps on one file.
  if (favourite_leaf_.empty() || random_.OneIn(3)) {
    favourite_folder_ =
        random_.Pick<std::string>({"", "", "/a", "/a", "/b", "/d", "/p", "/p", kInbox});
    favourite_leaf_ = random_.Pick<std::string>(
        {"x.profraw", "x.profraw", "y.raw", "default1.profraw", "[y].raw"});
  }
  std::string folder = favourite_folder_ == "/d" ? moving_folder_ : favourite_folder_;
  if (folder == "/p" && !in_sandbox) folder = "/b";
  Place place{.leaf = favourite_leaf_};
  place.name = absl::StrCat(folder == "/p" ? kPrivate : root_ + folder, "/", place.leaf);
  if (folder == "/b" && in_sandbox && !random_.OneIn(3)) folder = "/m m";
  if (folder == "/p" || folder == "/m m") place.mount = folder;
  place.shown = absl::StrCat(root_, folder, "/", place.leaf);
  if (may_be_link && place.name == root_ + "/a/x.profraw" && random_.OneIn(3)) {
    folder = "";
    place.leaf = "link.profraw";
    place.link = root_ + "/link.profraw";
  } else if (folder == "/a" && random_.OneIn(2)) {
    folder = random_.Pick({"/near", "/b/../a", process().is_jailed ? "/jailed" : "/far"});
  }
  place.folder = Reach(folder);
  return place;
}

std::shared_ptr<Stage::File> Stage::FileAt(const std::string& name) const {
  return files_.contains(name) ? files_.at(name) : nullptr;
}

// Those who have mapped the file of that name; or if there is none, one that had the name.
std::vector<std::pair<audit::Pid, Stage::Module*>> Stage::MappersOf(const std::string& name) {
  std::vector<std::pair<audit::Pid, Module*>> mappers;
  const std::shared_ptr<File> file = FileAt(name);
  for (Process& it : processes_) {
    for (Module& module : it.modules) {
      if (module.mapped == nullptr) continue;
      if (file != nullptr ? module.mapped == file : module.mapped_name == name) {
        mappers.emplace_back(it.pid, &module);
      }
    }
  }
  return mappers;
}

bool Stage::MayEmpty(const Place& place) {
  const auto mappers = MappersOf(place.name);
  // The order of several processes would depend on their pids.
  return mappers.empty() ||
         (IsFollowed(place.name) && mappers.front().first == mappers.back().first);
}

Stage::Suspects Stage::SuspectsOf(const std::string& spelled, Module* writer) {
  if (writer != nullptr) return {{writer}, true};
  Suspects suspects{.is_profile = spelled.ends_with(".profraw")};
  for (const Module& module : process().modules) suspects.is_profile |= module.MayName(spelled);
  for (Module& module : process().modules) {
    if (module.mapped == nullptr && (suspects.is_profile || module.stripped())) {
      suspects.modules.push_back(&module);
    }
  }
  return suspects;
}

Stage::Suspects Stage::Open(const Place& place, int flags, Module* writer, int error) {
  const uint64_t creating = flags | O_CREAT;
  const int64_t result = error != 0 ? -error : fd_;
  if (place.by_descriptor) {
    script_.System(SYS_openat, {OpenFolder(place, 7), place.leaf, creating, 0644}, result);
  } else if (error == EPERM || random_.OneIn(2)) {
    const uint64_t mode = error == EPERM ? kForbiddenMode : 0644;
    script_.System(SYS_openat, {kHere, place.spelled(), creating, mode}, result);
  } else {
    script_.System(SYS_open, {place.spelled(), creating, 0644}, result);
  }

  const std::string name = NameBeforeOpen(place);
  if (IsInInbox(place.spelled()) && !place.by_descriptor && !process().modules.empty() &&
      !IsFollowed(name)) {
    ExpectOfNoProcess(events::HandOver{name});
  }
  if ((flags & O_TRUNC) != 0 && FileAt(name) == nullptr) HandOver(name);
  const bool empties = (flags & O_TRUNC) != 0 && IsFollowed(name);
  for (const auto& [pid, module] : empties ? MappersOf(name) : decltype(MappersOf(name))()) {
    ExpectSample(*module, pid);
    Expect(
        events::Unobserved{
            "its mapped file was emptied while in use; put %m in the profile's name"},
        module);
    expected_.back().event.pid = pid;
    module->mapped = nullptr;
    module->is_opaque = true;
  }
  const bool is_like_runtime =
      !place.by_descriptor && (flags & O_CLOEXEC) == 0 && (flags & (O_APPEND | O_RDWR)) != 0;
  Suspects suspects = is_like_runtime ? SuspectsOf(place.spelled(), writer) : Suspects();
  for (const Module* module : suspects.modules) {
    ExpectAnyOverlap(*module);
    if (suspects.is_profile) Expect(events::Open{name, Look(*module)}, module);
    if (!suspects.is_profile) Expect(events::Snapshot{Look(*module)}, module);
  }
  if (error != 0) return suspects;
  if (empties) Expect(events::Truncate{name});
  std::shared_ptr<File>& file = files_[place.name];
  if (file == nullptr) file = std::make_shared<File>();
  if ((flags & O_TRUNC) != 0) *file = {};
  if (!suspects.modules.empty() && file->size == 0) HandOver(place.name);
  return suspects;
}

std::string Stage::NameBeforeOpen(const Place& place) const {
  return place.link.empty() || FileAt(place.name) != nullptr ? place.name : place.link;
}

uint64_t Stage::OpenFolder(const Place& place, uint64_t fd) {
  script_.System(SYS_open, {place.folder + ".", O_PATH}, fd_);
  script_.System(SYS_dup2, {fd_, fd}, fd);
  script_.System(SYS_close, {fd_});
  return fd;
}

bool Stage::IsFollowed(const std::string& name) const {
  return std::ranges::count(followed_, name, &Followed::name) != 0;
}

void Stage::Follow(const std::string& name, const Binary* pool_of) {
  const auto earlier = std::ranges::find(followed_, name, &Followed::name);
  if (earlier != followed_.end() && earlier->file != FileAt(name)) HandOver(name);
  followed_.remove_if([&](const Followed& it) { return it.name == name; });
  followed_.push_back({name, FileAt(name), pool_of});
  if (followed_.size() <= Threshold(audit::kMostFilesFollowed)) return;
  const std::list<Followed> all = followed_;  // The oldest is about to leave the list.
  ExpectLastState(all.front(), !all.front().name.starts_with(kPrivate));
}

bool Stage::HandOver(const std::string& name) {
  if (!IsInInbox(name) || !IsFollowed(name)) return false;
  followed_.remove_if([&](const Followed& it) { return it.name == name; });
  ExpectOfNoProcess(events::HandOver{name});
  return true;
}

void Stage::ExpectLastState(const Followed& followed, bool is_visible) {
  const std::string& name = followed.name;
  if (HandOver(name)) return;
  const std::shared_ptr<File> file = FileAt(name);
  events::File last{name, file == nullptr, file != nullptr ? file->size : 0};
  if (file != nullptr && followed.pool_of != nullptr) {
    last.after = file->CountsFor(*followed.pool_of).value_or(audit::Counts());
  }
  if (is_visible) {
    ExpectOfNoProcess(last);
  } else {
    ExpectOfNoProcess(events::Unobserved{
        name + " can be reached only inside a sandbox, and may be gone with it"});
  }
  followed_.remove_if([&](const Followed& it) { return it.name == name; });
}

void Stage::ExpectLastStates(const std::string& prefix, bool is_lasting) {
  for (const Followed& it : std::list(followed_)) {
    if (it.name.starts_with(prefix)) ExpectLastState(it, is_lasting || FileAt(it.name) == nullptr);
  }
}

void Stage::WriteOwnFile() {
  Place place = PickPlace(true);
  place.by_descriptor = random_.OneIn(4);
  const int flags = random_.Pick({O_WRONLY | O_APPEND, O_RDWR, O_RDWR | O_CLOEXEC, O_WRONLY}) |
                    random_.Pick({0, O_TRUNC});
  if ((flags & O_TRUNC) != 0 && !MayEmpty(place)) return;
  Open(place, flags);
  File& file = *FileAt(place.name);
  if (!file.is_torn && random_.OneIn(3)) {
    script_.System(SYS_lseek, {fd_, 0, SEEK_END}, file.size);
    script_.System(SYS_write, {fd_, std::string(200, 'x'), 200}, 200);
    file.size += 200;
    file.is_readable = false;
  }
  script_.System(SYS_close, {fd_});
}

void Stage::Unlink(const std::string& name) {
  if (const auto entry = files_.extract(name)) entry.mapped()->is_linked = false;
}

void Stage::Remove() {
  const Place place = PickPlace(false);
  script_.System(SYS_unlink, {place.spelled()}, FileAt(place.name) != nullptr ? 0 : -ENOENT);
  Unlink(place.name);
}

void Stage::ExpectMove(const std::string& from, const std::string& to) {
  if (HandOver(from) || (!IsFollowed(from) && !IsFollowed(to))) return;
  Expect(events::Rename{from, to});
  const auto moved = std::ranges::find(followed_, from, &Followed::name);
  if (moved == followed_.end()) return;
  const Followed entry{to, moved->file, moved->pool_of};
  followed_.remove_if([&](const Followed& it) { return it.name == from || it.name == to; });
  followed_.push_back(entry);
}

void Stage::Rename() {
  const Place from = PickPlace(false);
  if (!random_.OneIn(8)) favourite_leaf_.clear();
  const Place to = PickPlace(false);
  const std::shared_ptr<File> file = FileAt(from.name), replaced = FileAt(to.name);
  const int result = from.mount != to.mount ? -EXDEV : file == nullptr ? -ENOENT : 0;
  const bool exchanges = replaced != nullptr && random_.OneIn(3);
  if (exchanges || random_.OneIn(3)) {
    script_.System(SYS_renameat2,
                   {OpenFolder(from, 7), from.leaf, kHere, to.spelled(),
                    exchanges ? uint64_t{RENAME_EXCHANGE} : 0},
                   result);
  } else if (random_.OneIn(2)) {
    script_.System(SYS_renameat, {kHere, from.spelled(), OpenFolder(to, 8), to.leaf}, result);
  } else {
    script_.System(SYS_rename, {from.spelled(), to.spelled()}, result);
  }
  if (result != 0) return;
  if (exchanges) {
    std::swap(files_[from.name], files_[to.name]);
    ExpectMove(from.name, from.name + " (exchanged)");
    ExpectMove(to.name, from.name);
    return ExpectMove(from.name + " (exchanged)", to.name);
  }
  files_.erase(from.name);
  Unlink(to.name);
  files_[to.name] = file;
  ExpectMove(from.name, to.name);
}

void Stage::RenameFolder() {
  // A link that moves takes no file with it.
  script_.System(SYS_rename, {Reach("") + "near", Reach("") + "away"});
  script_.System(SYS_rename, {Reach("") + "away", Reach("") + "near"});
  const std::string old_name = std::exchange(moving_folder_, moving_folder_ == "/d" ? "/e" : "/d");
  script_.System(SYS_rename, {Reach(old_name), Absolute(moving_folder_)});
  const std::string from = root_ + old_name + "/", to = root_ + moving_folder_ + "/";
  for (const auto& [name, file] : std::map(files_)) {
    if (!name.starts_with(from)) continue;
    files_.erase(name);
    files_[to + name.substr(from.size())] = file;
  }
  for (const Followed& it : std::list(followed_)) {
    if (it.name.starts_with(from)) ExpectMove(it.name, to + it.name.substr(from.size()));
  }
}

void Stage::ChangeFolder() {
  const bool is_plain = process().sandbox.empty() || random_.OneIn(2);
  const std::string folder =
      is_plain ? random_.Pick({"", "/a", "/b"}) : random_.Pick({"/p", "/m m"});
  script_.System(SYS_chdir, {Reach(folder) + "."});
  process().folder = folder;
}

// The run has a user namespace and mounts of its own, so none of this shows outside it.
void Stage::EnterSandbox() {
  if (random_.OneIn(3)) {
    script_.System(SYS_chroot, {Absolute("/")});
    process().is_jailed = true;
  }
  if (!process().sandbox.empty() || random_.OneIn(3)) return;
  process().sandbox = random_.Pick({"tmpfs", "ramfs", "overlay", "overlay"});
  process().made_sandbox = true;
  script_.System(SYS_unshare, {CLONE_NEWNS});
  script_.System(SYS_mount, {Absolute("/b"), Absolute("/m m"), 0, MS_BIND});
  std::string options;
  if (process().sandbox == "overlay") {
    script_.System(SYS_mount, {0, Absolute("/layers"), std::string("tmpfs")});
    for (const char* layer : {"lowerdir", "upperdir", "workdir"}) {
      // A comma or a colon in the root's name would split an absolute path.
      const std::string path =
          absl::StrCat(process().folder.empty() ? "" : "../", "layers/", layer);
      script_.System(SYS_mkdir, {path, 0700});
      absl::StrAppend(&options, layer, "=", path, ",");
    }
    options += "userxattr";
  }
  script_.System(SYS_mount, {std::string("none"), Absolute("/p"), process().sandbox, 0, options});
}

}  // namespace profvet::fuzz::staged
