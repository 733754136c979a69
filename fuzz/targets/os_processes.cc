// Property: children and threads start, run and end as the headers of lib/os promise, also when
// system calls fail, and a cgroup's quota is that of a plain model.

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/rules.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/refusals.h"
#include "os/child.h"
#include "os/cpu_quota.h"
#include "os/keep_threads.h"
#include "os/parallel.h"

namespace profvet::fuzz::os_processes {
namespace {

void CheckQuota(Random& random) {
  const Scratch scratch = MustMakeScratch();
  const std::string& root = scratch.folder();
  const bool version1 = random.OneIn(2);
  const std::string controllers = version1 ? random.Pick({"cpu", "cpu,cpuacct"}) : "";
  const std::string mount = version1 ? "/" + controllers : "";
  std::string folder = root + (random.OneIn(2) ? mount : version1 ? "/cpu" : "/unified");
  std::string group = random.Pick({"", "/not/mounted"});
  std::optional<uint64_t> lowest;
  for (uint64_t below = random.Below(3);; --below, folder += "/g", group += "/g") {
    const uint64_t period = random.Between(1, 4);
    const uint64_t quota = random.Below(3) * random.Below(9);
    const std::string limit = quota > 0 ? std::to_string(quota) : version1 ? "-1" : "max";
    MustPutFile(folder + "/cpu.max", absl::StrCat(version1 ? "1" : limit, " ", period, "\n"));
    MustPutFile(folder + "/cpu.cfs_quota_us", version1 ? limit + "\n" : "1");
    MustPutFile(folder + "/cpu.cfs_period_us", absl::StrCat(period, "\n"));
    if (quota > 0) lowest = std::min(lowest.value_or(quota), (quota + period - 1) / period);
    if (below == 0) break;
  }
  const std::string own = absl::StrCat("1:", controllers, ":", group.empty() ? "/" : group, "\n");
  const std::string others = version1 ? "3:cpuset:/a\n0::/\n" : "3:cpuset:/a\n";
  Require(CpuQuota(random.OneIn(2) ? own + others : others + own, root) == lowest,
          "the quota is the lowest on the way up");
}

bool Blocks(int signal) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return sigismember(&blocked, signal) == 1;
}

int Processors() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  return CPU_COUNT(&allowed);
}

void CheckParallel(Random& random) {
  const int processors = Processors();
  Require(AvailableThreads() == std::min<uint64_t>(processors, OwnCpuQuota().value_or(processors)),
          "the threads are as many as the processors and the quota allow");
  const unsigned threads = random.Between(1, 3);
  const size_t items = random.Below(7);
  const bool can_start = !random.OneIn(8);
  const size_t workers = std::min<size_t>(can_start ? threads : 1, items);
  const bool keeps = random.OneIn(2);
  const bool blocks = Blocks(SIGUSR2);
  std::jthread([&] {
    for (const uint32_t call : {SYS_clone, SYS_clone3}) Refuse(call, can_start ? 0 : EAGAIN);
    std::optional<KeepThreads> keep;
    if (keeps) keep.emplace();
    for (int round = 1; round <= 2; ++round) {
      const KeepThreads inner;
      std::vector<std::atomic<int>> calls(items), busy(threads);
      // Each worker waits with its first item, so that all of them get one.
      std::latch all_at_work(static_cast<ptrdiff_t>(workers));
      const size_t failing = random.Below(2 * items);
      size_t caught = SIZE_MAX;
      try {
        ParallelFor(items, threads, [&](size_t item, unsigned worker) {
          thread_local int rounds = 0;
          Require(++busy.at(worker) == 1 && ++calls.at(item) == 1, "no work is done twice at once");
          if (item < workers) {
            all_at_work.arrive_and_wait();
            Require(++rounds == (keeps || worker == 0 ? round : 1), "only kept threads are reused");
          }
          Require(Blocks(SIGUSR2) == blocks && Processors() == processors,
                  "a worker has its caller's signals and processors");
          --busy[worker];
          if (item == failing) throw size_t{item};
        });
      } catch (const size_t item) {
        caught = item;
      }
      Require(caught == (failing < items ? failing : SIZE_MAX), "an exception reaches the caller");
      for (size_t item = 0; item < items; ++item) {
        Require(item <= failing ? calls[item] == 1 : workers > 1 || calls[item] == 0,
                "each item is done, until one fails");
      }
    }
  }).join();
}

// The shell also judges ShellQuote.
void CheckProgram(Random& random) {
  const std::string word = random.String(random.Below(6), "a =$'\\\n\xff");
  const int kind = random.Pick({0, 0, 0, 1, 2, 3});
  const int code = kind == 0 ? random.Below(4) : kind == 1 ? SIGKILL : 0;
  const StopFlag stop = kind == 3;
  const std::string ends[] = {absl::StrCat("exit ", code), "kill -9 $$", "sleep 600", "sleep 600"};
  const std::string script =
      "cat; printf %s " + ShellQuote(word) + "; echo $(ulimit -c) $(ulimit -v) >&2; " + ends[kind];
  const RunLimits limits{std::chrono::milliseconds(kind == 2 ? 2 : 600000), 1 << 30, &stop};
  Require(!RunProgram({"/dev/null/none"}).ok(), "a program that cannot start is a failure");
  const Ending ending = RequireOk(RunProgram({"bash", "-c", script}, limits), "bash runs");
  Require(static_cast<int>(ending.kind) == kind && ending.code == code, "a child's end is told");
  Require(kind >= 2 || (ending.out == word && ending.err.ends_with("0 1048576\n")),
          "a child has its limits, and its output is kept");
}

// The signal that ends a process of ours which waits for ever, unless another has ended it already.
int SignalThatEnds(pid_t process) {
  int status = 0;
  kill(process, SIGTERM);
  TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void CheckBody(Random& random) {
  using enum Ending::Kind;
  const Ending::Kind kind = random.Pick({kExited, kExited, kSignalled, kTimedOut, kInterrupted});
  const int code = kind == kExited ? random.Pick({0, 1, 255}) : kind == kSignalled ? SIGKILL : 0;
  const std::string out(kind == kExited ? random.Pick({0, 1, 70000}) : 1, 'o');
  const bool leaves_one = kind != kTimedOut && random.OneIn(2);
  const pid_t other_group = random.OneIn(3) ? getpgrp() : 0;
  const int no_handle = random.Pick({0, ENOSYS});
  struct Shared {
    StopFlag stop;
    pid_t child, left;
  };
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(memory != MAP_FAILED && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0,
          "the harness can share memory and adopt orphans");
  Shared& shared = *static_cast<Shared*>(memory);
  const auto body = [&] {
    shared.child = getpid();
    rlimit core{1, 1};
    getrlimit(RLIMIT_CORE, &core);
    int at_parents_end = 0;
    prctl(PR_GET_PDEATHSIG, &at_parents_end);
    char byte = 0;
    const bool confined = core.rlim_max == 0 && at_parents_end == SIGKILL &&
                          getpgrp() == getpid() && read(STDIN_FILENO, &byte, 1) == 0;
    const pid_t left = leaves_one ? fork() : -1;
    if (left == 0) _exit(pause());
    shared.left = left;
    setpgid(0, other_group);
    std::ignore = WriteAll(STDOUT_FILENO, confined ? out : "not confined");
    if (kind == kInterrupted) shared.stop = 1;
    std::ignore = WriteAll(STDERR_FILENO, absl::StrCat(getpid()));
    if (kind == kSignalled) raise(code);
    while (kind != kExited) pause();
    if (code != 0) _exit(code);
  };
  Ending ending;
  std::jthread([&] {
    Refuse(SYS_pidfd_open, no_handle);
    const std::chrono::milliseconds time(kind == kTimedOut ? 1 : 600000);
    ending = RequireOk(RunInChild(body, {.time = time, .stop = &shared.stop}), "a child runs");
  }).join();
  Require(shared.left <= 0 || SignalThatEnds(shared.left) == SIGKILL,
          "nothing is left of a child's group");
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  const pid_t child = shared.child;  // 0 if its time ran out before it began.
  munmap(memory, sizeof(Shared));
  Require(ending.kind == kind && ending.code == code &&
              ending.succeeded() == (kind == kExited && code == 0),
          "a child's end is told");
  if (kind != kTimedOut) RequireSame(ending.out, out, "a confined child's output is kept");
  if (kind == kExited || kind == kSignalled) {
    RequireSame(ending.err, absl::StrCat(child), "a child's standard error is kept");
  }
  Require(child == 0 ? kind == kTimedOut : waitpid(child, nullptr, WNOHANG) < 0,
          "a child is reaped");
}

// The last hook fails on purpose, and so reports what the command would have found.
void CheckStart(Random& random) {
  const std::string padding(random.Pick({0, 3000}), '.');
  ChildOptions options{.environment = {{"PROFVET_ADDED", "added"}, {"PATH", std::nullopt}},
                       .before_exec = [&]() -> Status {
                         return Finding(kUsage, absl::StrCat(std::getenv("PROFVET_ADDED"),
                                                             std::getenv("PATH") == nullptr,
                                                             Blocks(SIGUSR2), padding));
                       }};
  if (random.OneIn(2)) sigfillset(&options.signal_mask.emplace());
  const bool bad_name = random.OneIn(6);
  if (bad_name) options.environment["="] = "";
  const bool held = random.OneIn(2);
  const bool released = !held || !random.OneIn(3);
  pid_t pid = 0;
  if (held) {
    options.after_fork = [&](pid_t forked) {
      pid = forked;
      return released ? Status() : Finding(kUnsupported, "kept");
    };
  }
  const Result<Child> child = Child::Start({"name"}, options);
  Require(child.ok() == released, "a child starts unless its parent's hook fails");
  if (!released) return Require(waitpid(pid, nullptr, WNOHANG) < 0, "a kept child is gone");
  const Status failure = child->AwaitExec();
  int status = 0;
  Require(TEMP_FAILURE_RETRY(waitpid(child->pid(), &status, 0)) == (held ? pid : child->pid()) &&
              !failure.ok() && ShellStatus(status) == 127 && ShellStatus(SIGKILL) == 137,
          "a child that cannot become its command exits with 127");
  const std::string state = absl::StrCat("added1", options.signal_mask || Blocks(SIGUSR2), padding);
  RequireSame(Describe(failure.finding()),
              bad_name ? "name: cannot set the environment: Invalid argument [io-error]"
                       : "name: " + state.substr(0, PIPE_BUF / 2 - 1) + " [usage]",
              "a child gets its environment and its mask, and tells why it failed");
}

void CheckShortage(Random& random) {
  const auto [call, action] = random.Pick<std::pair<uint32_t, const char*>>(
      {{SYS_pipe2, "make a pipe"}, {SYS_clone, "start a process"}, {kPollCall, "watch a process"}});
  std::jthread([&, call = call, action = action] {
    Refuse(call, ENOMEM);
    const auto ending = random.OneIn(2) ? RunProgram({"true"}) : RunInChild([] {});
    Require(!ending.ok() && ending.finding().rule == &kOutOfResources &&
                ending.finding().message.starts_with(absl::StrCat("cannot ", action)),
            "a shortage is told as one");
  }).join();
}

void Check(Bytes input) {
  Random random(Md5Hash(input));
  random.Pick({CheckQuota, CheckQuota, CheckParallel, CheckParallel, CheckProgram, CheckBody,
               CheckBody, CheckStart, CheckShortage})(random);
}

const Registration kTarget({
    .name = "os_processes",
    .covers = "lib/os/(child|cpu_quota|parallel)",
    .run = Check,
    .largest_input = 256,
});

}  // namespace
}  // namespace profvet::fuzz::os_processes
