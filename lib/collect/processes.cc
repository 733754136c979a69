#include "collect/processes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "collect/files.h"
#include "os/input_file.h"
#include "program/libraries.h"

namespace profvet::collect {
namespace {

// These keep the looks to about a hundredth of a processor.
constexpr size_t kProcessesSeenPerLook = 16;
constexpr size_t kProcessesListedPerLook = 256;

std::string InProc(pid_t pid, absl::string_view name) {
  return absl::StrCat("/proc/", pid, "/", name);
}

std::optional<std::pair<dev_t, ino_t>> IdentityOf(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

bool Knows(pid_t pid, const std::string& drop) {
  const Result<std::string> environment = ReadFile(InProc(pid, "environ"));
  return environment.ok() && absl::StrContains(*environment, drop);
}

bool RunsAsStranger(pid_t pid) {
  const Result<std::string> status = ReadFile(InProc(pid, "status"));
  if (!status.ok()) return false;
  for (const absl::string_view line : absl::StrSplit(*status, '\n')) {
    if (!absl::StartsWith(line, "Uid:")) continue;
    // The last of the four IDs is the one that opens files.
    const uint64_t user = LeadingNumber(line.substr(line.rfind('\t') + 1));
    return user != 0 && user != geteuid();
  }
  return false;
}

// Returns false if the process is there, but its mappings cannot be read.
bool AddMappedNames(pid_t pid, std::set<std::string>& names) {
  const Result<std::vector<std::string>> threads = NamesIn(InProc(pid, "task"));
  if (!threads.ok()) return !IdentityOf(InProc(pid, "task"));
  for (const std::string& thread : *threads) {
    const std::string path = InProc(pid, absl::StrCat("task/", thread, "/maps"));
    const Result<std::string> maps = ReadFile(path);
    if (!maps.ok() && IdentityOf(path)) return false;
    if (!maps.ok() || maps->empty()) continue;  // This thread has ended, but others may go on.
    for (const absl::string_view line : absl::StrSplit(*maps, '\n')) {
      const size_t mode = line.find(' ') + 1;
      if (line.size() > mode + 3 && line[mode + 3] == 's') {
        names.emplace(line.substr(line.rfind('/') + 1));
      }
    }
    break;
  }
  return true;
}

std::vector<pid_t> OtherPids() {
  std::vector<pid_t> pids;
  const Result<std::vector<std::string>> names = NamesIn("/proc");
  if (!names.ok()) return pids;
  const pid_t self = getpid();
  for (const std::string& name : *names) {
    const auto pid = static_cast<pid_t>(LeadingNumber(name));
    if (pid != 0 && pid != self) pids.push_back(pid);
  }
  std::ranges::sort(pids);
  return pids;
}

}  // namespace

Processes::Processes(bool resumed) {
  if (resumed) return;
  for (const pid_t pid : OtherPids()) older_.insert(pid);
}

std::optional<std::vector<pid_t>> Processes::List() {
  std::error_code error;
  if (std::filesystem::read_symlink("/proc/self", error) != absl::StrCat(getpid())) return {};
  std::vector<pid_t> pids = OtherPids();
  if (pids.empty() || (getpid() != 1 && pids.front() != 1)) return {};
  // The ID of a process that has ended may be given to one of the command's.
  std::erase_if(older_, [&](pid_t pid) { return !std::ranges::binary_search(pids, pid); });
  std::erase_if(pids, [&](pid_t pid) { return older_.contains(pid); });
  return pids;
}

bool Processes::AnyKnows(const std::string& drop) const {
  return std::ranges::any_of(OtherPids(),
                             [&](pid_t pid) { return !older_.contains(pid) && Knows(pid, drop); });
}

Processes::Mapped Processes::MappedFiles() {
  // A process can hand its mappings to a child and end before it is looked at. That child is in the
  // next listing, so the answer is whole once a listing shows nobody new.
  constexpr int kMostListings = 8;
  Mapped mapped;
  std::set<pid_t> seen;
  bool readable = true;
  for (int listings = 0; listings < kMostListings; ++listings) {
    const std::optional<std::vector<pid_t>> pids = List();
    if (!pids) break;
    const size_t before = seen.size();
    for (const pid_t pid : *pids) {
      if (seen.insert(pid).second && !AddMappedNames(pid, mapped.names)) readable = false;
    }
    if (seen.size() > before) continue;
    mapped.complete = readable;
    break;
  }
  return mapped;
}

bool Processes::IsInstrumented(pid_t pid) {
  const std::string executable = InProc(pid, "exe");
  const auto identity = IdentityOf(executable);
  if (!identity) return false;
  const auto [known, is_new] = instrumented_.try_emplace(*identity);
  if (is_new) {
    const auto modules = program::LoadModules({executable});
    known->second = modules.ok() && !modules->empty();
  }
  return known->second;
}

Processes::Sighting Processes::Look(const std::string& drop, bool open_to_all_users,
                                    bool counters_are_mapped) {
  if (looks_to_skip_-- > 0) return {};
  const std::vector<pid_t> pids = List().value_or(std::vector<pid_t>());
  looks_to_skip_ = pids.size() / kProcessesSeenPerLook + older_.size() / kProcessesListedPerLook;
  const auto our_drop = IdentityOf(drop);
  const auto our_namespace = IdentityOf("/proc/self/ns/pid");
  Sighting sighting;
  if (!our_drop) return sighting;
  for (const pid_t pid : pids) {
    const auto its_namespace = IdentityOf(InProc(pid, "ns/pid"));
    if (its_namespace && its_namespace != our_namespace && !sighting.pid_namespace) {
      sighting.pid_namespace = Knows(pid, drop);
    }
    const std::string its_path = InProc(pid, "root" + drop);
    const auto its_drop = IdentityOf(its_path);
    // Only a profile runtime that was told the secret makes another folder of this name.
    bool cut_off = its_drop && its_drop != our_drop;
    if (!cut_off && !counters_are_mapped) {
      const bool barred =
          access(its_path.c_str(), W_OK) != 0 && (errno == ENOENT || errno == EROFS);
      cut_off = (barred || (!open_to_all_users && RunsAsStranger(pid))) && Knows(pid, drop) &&
                IsInstrumented(pid);
    }
    if (cut_off) sighting.cut_off.push_back(pid);
  }
  return sighting;
}

}  // namespace profvet::collect
