// Property: in a generated /proc, collect finds just the processes and mappings that matter, and it
// waits for leftover processes as docs/collect.md says. The audit knows whether that /proc is
// of its own PID namespace.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "audit/trace/tracee.h"
#include "collect/supervisor.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/in_child.h"
#include "fuzz/harness/namespaces.h"
#include "fuzz/watched/player_image.h"

namespace profvet::fuzz::watch_processes {
namespace {

namespace fs = std::filesystem;

constexpr int kOwnUser = 1000;
constexpr char kDrop[] = "/proc/drop";

// Covers /proc with a new one, which has this process and the files that others refer to.
void MountProc() {
  Require(mount("none", "/proc", "tmpfs", 0, nullptr) == 0, "the harness can mount a tmpfs");
  MustPutFile(absl::StrCat("/proc/", getpid(), "/environ"), kDrop);
  MustPutFile(absl::StrCat("/proc/", getpid(), "/ns/pid"), "");
  fs::create_symlink(absl::StrCat(getpid()), "/proc/self");
  MustPutFile("/proc/plain", "#!/bin/sh");
  MustPutFile("/proc/instrumented", PlayerImage());
  for (const char* root : {"", "/proc/private", "/proc/read-only"}) {
    fs::create_directories(absl::StrCat(root, kDrop));
  }
  const char* const copy = "/proc/read-only/proc/drop";
  Require(mount(kDrop, copy, nullptr, MS_BIND, nullptr) == 0 &&
              mount(nullptr, copy, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr) == 0,
          "the harness can mount a folder");
}

struct Process {
  bool knows_drop = false, is_stranger = false, is_instrumented = false, has_own_pids = false;
  bool has_own_drop = false, is_barred = false, hides_mappings = false;
  std::set<std::string> shared;
};

// A folder in a file's place cannot be read, like a file of another user.
void AddThreads(Random& random, const std::string& tasks, Process& process) {
  if (random.OneIn(8)) return;
  process.hides_mappings = random.OneIn(16);
  if (process.hides_mappings) return MustPutFile(tasks, "");
  if (random.OneIn(3)) fs::create_directories(tasks + "/1");
  if (random.OneIn(3)) MustPutFile(tasks + "/2/maps", "");
  process.hides_mappings = random.OneIn(16);
  if (process.hides_mappings) return (void)fs::create_directories(tasks + "/3/maps");
  std::string maps = "1000-2000 rw-p 00000000 00:00 0\n";
  for (uint64_t n = random.Below(3); n > 0; --n) {
    const std::string name = random.String(3, "ps ");
    const bool is_shared = random.OneIn(2);
    absl::StrAppend(&maps, "2000-3000 rw-", is_shared ? "s" : "p", " 0 08:01 7 /a/b/", name, "\n");
    if (is_shared) process.shared.insert(name);
  }
  MustPutFile(tasks + "/3/maps", maps);
}

Process AddProcess(Random& random, pid_t pid) {
  const std::string folder = absl::StrCat("/proc/", pid);
  fs::create_directories(folder + "/ns");
  Process process{.knows_drop = !random.OneIn(3)};
  if (process.knows_drop || random.OneIn(2)) {
    MustPutFile(folder + "/environ", absl::StrCat("A=", process.knows_drop ? kDrop : "", "/%p"));
  }
  if (!random.OneIn(8)) {
    const int user = random.Pick({0, 1, kOwnUser, 2345});
    process.is_stranger = user != 0 && user != kOwnUser;
    MustPutFile(folder + "/status", absl::StrCat("Pid:\t9\n", "Uid:\t0\t7\t", random.Below(2), "\t",
                                                 user, "\nGid:\t5\n"));
  }
  process.is_instrumented = !random.OneIn(3);
  fs::create_symlink(
      process.is_instrumented ? "../instrumented" : random.Pick({"../plain", "none"}),
      folder + "/exe");
  process.has_own_pids = random.OneIn(4);
  if (process.has_own_pids) MustPutFile(folder + "/ns/pid", "");
  if (!process.has_own_pids)
    fs::create_symlink(random.Pick({"/proc/self/ns/pid", "none"}), folder + "/ns/pid");
  // Past a plain file, the drop is neither missing nor read-only: there is no telling.
  const Bytes root = random.Pick({"/", "/", "/", "../plain", "../private", "../read-only", "."});
  process.has_own_drop = root == "../private";
  process.is_barred = root == "../read-only" || root == ".";
  fs::create_symlink(std::string(root), folder + "/root");
  AddThreads(random, folder + "/task", process);
  return process;
}

void CheckLooks(Random& random, collect::Processes& processes,
                const std::map<pid_t, Process>& visible, bool is_crowded) {
  size_t answered = 0;
  constexpr size_t kLooks = 6;
  for (size_t look = 0; look < kLooks; ++look) {
    const bool is_open = random.OneIn(2), is_mapped = random.OneIn(4);
    collect::Processes::Sighting expected;
    for (const auto& [pid, it] : visible) {
      expected.pid_namespace |= it.has_own_pids && it.knows_drop;
      const bool cannot_write = it.is_barred || (it.is_stranger && !is_open);
      if (it.has_own_drop || (cannot_write && it.knows_drop && it.is_instrumented && !is_mapped)) {
        expected.cut_off.push_back(pid);
      }
    }
    const auto seen = processes.Look(kDrop, is_open, is_mapped);
    if (is_crowded && look > 0 && seen.cut_off.empty() && !seen.pid_namespace) continue;
    ++answered;
    Require(seen.cut_off == expected.cut_off, "just the processes that are cut off are seen");
    Require(seen.pid_namespace == expected.pid_namespace, "another PID namespace is seen");
  }
  if (is_crowded) Require(answered > 1 && answered < kLooks, "a crowd is looked at less often");
  Require(is_crowded || processes.Look("/proc/none", false, false).cut_off.empty(),
          "nobody is cut off from a drop that is gone");
}

void CheckProcesses(Random& random) {
  // Real IDs are below this.
  constexpr pid_t kFirst = 9'999'998;
  const bool is_resumed = random.OneIn(3);
  const bool hides_others = random.OneIn(12), is_foreign = random.OneIn(12);
  std::map<pid_t, Process> present;
  if (!hides_others) present[1] = AddProcess(random, 1);
  for (pid_t pid = kFirst; pid < kFirst + 2; ++pid) present[pid] = AddProcess(random, pid);
  const uint64_t crowd = hides_others || is_foreign ? 0 : random.Pick({0, 0, 0, 0, 0, 0, 20, 300});
  const auto add_crowd = [&] {
    for (uint64_t i = 0; i < crowd; ++i)
      fs::create_directory(absl::StrCat("/proc/", 2 * kFirst + i));
  };
  if (crowd == 300 && !is_resumed) add_crowd();
  collect::Processes processes(is_resumed);
  if (crowd == 20) add_crowd();
  const bool is_crowded = fs::exists(absl::StrCat("/proc/", 2 * kFirst));
  if (!is_resumed) present.clear();

  if (!hides_others && random.OneIn(2)) {
    fs::remove_all(absl::StrCat("/proc/", kFirst));
    processes.MappedFiles();
    present[kFirst] = AddProcess(random, kFirst);
  }
  for (pid_t pid = kFirst + random.Between(1, 4); pid >= kFirst + 2; --pid) {
    present[pid] = AddProcess(random, pid);
  }
  if (is_crowded) {  // So that a look which is skipped shows.
    fs::create_directory(absl::StrCat("/proc/", kFirst + 9));
    fs::create_symlink("../private", absl::StrCat("/proc/", kFirst + 9, "/root"));
    present[kFirst + 9].has_own_drop = true;
  }
  const auto knows = [](const auto& entry) { return entry.second.knows_drop; };
  Require(processes.AnyKnows(kDrop) == std::ranges::any_of(present, knows),
          "a process that was told of the drop is found, unless it is older than the run");

  if (is_foreign) fs::remove("/proc/self"), fs::create_symlink("1", "/proc/self");
  if (is_foreign || hides_others) present.clear();
  collect::Processes::Mapped expected{.complete = !is_foreign && !hides_others};
  for (const auto& [pid, process] : present) {
    expected.names.insert(process.shared.begin(), process.shared.end());
    expected.complete &= !process.hides_mappings;
  }
  const collect::Processes::Mapped mapped = processes.MappedFiles();
  Require(mapped.names == expected.names, "just the shared mappings are found");
  Require(mapped.complete == expected.complete, "it is known whether some mappings are hidden");
  CheckLooks(random, processes, present, is_crowded);
}

// A process forks and ends while its mappings are being read, for which a pipe stands here.
void CheckHandOver(Random& /*random*/) {
  fs::create_directory("/proc/1");
  collect::Processes processes(false);
  const char* const maps = "/proc/9999998/task/1/maps";
  fs::create_directories(fs::path(maps).parent_path());
  Require(mkfifo(maps, 0600) == 0, "the harness can make a pipe");
  const std::jthread parent([&] {
    const Descriptor pipe(open(maps, O_WRONLY | O_CLOEXEC));
    Require(WriteAll(pipe.get(), "1-2 rw-s 0 08:01 7 /parent\n"), "the harness can write");
    MustPutFile("/proc/9999999/task/1/maps", "1-2 rw-s 0 08:01 7 /child\n");
    fs::remove_all("/proc/9999998");
  });
  const collect::Processes::Mapped mapped = processes.MappedFiles();
  Require(mapped.complete && mapped.names == std::set<std::string>{"child", "parent"},
          "mappings that are handed to a child are found");
}

// The audit needs a /proc of its own PID namespace. Old kernels do not say which one it is of.
void CheckOwnership(Random& random) {
  const std::string own = absl::StrCat("NSpid:\t", getpid(), "\n");
  const std::string outer = absl::StrCat("NSpid:\t7\t", getpid(), "\n");
  const std::string line = random.Pick<std::string>({own, outer, ""});
  const bool has_status = !random.OneIn(4);
  if (has_status) MustPutFile("/proc/self/status", "Name:\ta\n" + line);
  Require(audit::ProcIsOurs() == (has_status && line != outer), "a foreign /proc is told apart");
}

// Something that outlives the command, with one of the signs by which collect knows it.
class Leftover {
 public:
  enum Sign { kNothing, kChild, kLock, kEnvironment };

  Leftover(Sign sign, const collect::Folder& folder) {
    if (sign == kChild) child_ = fork();
    if (sign == kChild && child_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (;;) pause();
    }
    if (sign == kLock) lock_ = Descriptor(open(folder.Incoming().c_str(), O_RDONLY | O_CLOEXEC));
    flock(lock_.get(), LOCK_SH);
    if (sign == kEnvironment) MustPutFile("/proc/9999999/environ", folder.inbox()->drop());
  }

  void End() {
    if (child_ > 0) kill(child_, SIGKILL), AwaitChild();
    child_ = 0;
    lock_ = Descriptor();
    fs::remove_all("/proc/9999999");
  }

  static void AwaitChild() {
    siginfo_t info;
    waitid(P_ALL, 0, &info, WEXITED | WNOWAIT);
  }

 private:
  pid_t child_ = 0;
  Descriptor lock_;
};

void CheckWait(Random& random) {
  collect::Folder folder = RequireOk(collect::Folder::Create("/proc/run"), "a folder is made");
  RequireOk(folder.OpenInbox("/proc/run"), "an inbox is made");
  const int signal = random.Pick(
      {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGIO, SIGCHLD});
  const bool is_ignored = signal != SIGCHLD && random.OneIn(3);
  std::signal(signal, is_ignored ? SIG_IGN : SIG_DFL);
  const int status = random.Below(3);
  const auto sign = static_cast<Leftover::Sign>(random.Below(4));
  const bool is_patient = !random.OneIn(4);
  int ends[2];
  Require(pipe2(ends, O_CLOEXEC) == 0 && dup2(ends[0], 0) == 0, "the harness can make a pipe");
  close(ends[0]);
  const Descriptor release(ends[1]);
  setenv("__LLVM_PROFILE_RT_INIT_ONCE", "1", 1);

  collect::Supervisor supervisor(folder);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit lowered{random.Pick<rlim_t>({10, 11, 100, usual.rlim_cur}), usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &lowered);
  const Status started = supervisor.Start(
      {"sh", "-c",
       R"(read line; test "$LLVM_PROFILE_FILE$__LLVM_PROFILE_RT_INIT_ONCE" = "$0" && exit $1; exit 9)",
       folder.inbox()->drop() + "/%p", absl::StrCat(status)},
      "%p");
  setrlimit(RLIMIT_NOFILE, &usual);
  RequireOk(started, "the command starts, also with few descriptors");
  int is_reaper = 0;
  Require(prctl(PR_GET_CHILD_SUBREAPER, &is_reaper) == 0 && is_reaper == 1, "orphans become ours");
  const collect::Supervisor later(folder);
  Require(later.IsEarlierCommandRunning() && !supervisor.IsEarlierCommandRunning(),
          "a later collector knows that the command runs");

  // Each step leaves a signal pending, so that the next comes at once.
  Leftover leftover(sign, folder);
  int steps = 0;
  raise(SIGIO);
  const bool has_ended = supervisor.Watch(std::chrono::hours(is_patient), [&] {
    Require(supervisor.status().has_value() == (++steps > 2), "the command's end is noticed");
    if (steps == 2) Require(WriteAll(release.get(), "\n"), "it waits"), Leftover::AwaitChild();
    if (steps == 4) leftover.End();
    raise(steps == 3 ? signal : SIGIO);
  });
  const bool ends_wait = !is_ignored && (signal <= SIGQUIT || signal == SIGTERM);
  const int due = sign == Leftover::kNothing || !is_patient ? 2 : ends_wait ? 3 : 4;
  Require(steps == due && has_ended == (sign == Leftover::kNothing || due == 4),
          "leftovers are waited for until they end, time is up, or a signal asks for the end");
  Require(supervisor.status() == status, "the command has its environment, and gives its status");
  leftover.End();
  Require(!later.IsEarlierCommandRunning(), "a later collector knows that the command has ended");
}

void CheckAll(Random& random, const std::string& /*folder*/, const MemoryFile& /*messages*/) {
  close_range(3, ~0U, 0);
  EnterOwnNamespaces(kOwnUser);
  for (const auto check :
       {CheckProcesses, CheckProcesses, random.Pick({CheckOwnership, CheckHandOver}), CheckWait}) {
    MountProc();
    check(random);
  }
}

void Check(Bytes input) { CheckInChild(input, CheckAll); }

const Registration kTarget({
    .name = "watch_processes",
    .covers = "lib/(collect/(processes|supervisor)|audit/trace/tracee)",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::watch_processes
