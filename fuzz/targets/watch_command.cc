// Property: under the audit or collect, a program observes and ends as it does unwatched, also if
// the audit gives up. The audit's events are exactly those that the program's steps imply.

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "audit/ledger/wording.h"
#include "audit/trace/launch.h"
#include "audit/trace/tracer.h"
#include "base/md5.h"
#include "base/rules.h"
#include "collect/supervisor.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/capabilities.h"
#include "fuzz/harness/in_child.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/watched/inheritance.h"
#include "fuzz/watched/player_image.h"
#include "os/process.h"

// Null unless a sanitizer runtime is linked.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __sanitizer_set_report_fd(void* fd);

namespace profvet::fuzz::watch_command {
namespace {

static_assert(kBelowAuditStops + 1 == static_cast<int>(audit::Stop::kExec) &&
              kAboveAuditStops - 1 == static_cast<int>(audit::Stop::kAddFilter));

// In the form in which the player notes what it expects.
std::string LineOf(const audit::Event& event) {
  std::string line =
      absl::StrCat(event.pid, " ", format::NameOf(event.kind()), " ", absl::Hex(event.module));
  const auto add_fields = [&]<typename Payload>(const Payload& it) {
    if constexpr (std::is_same_v<Payload, audit::events::Start>) {
      absl::StrAppend(&line, " ", it.command, " [", it.label, "]");
    } else if constexpr (std::is_same_v<Payload, audit::events::Fork>) {
      absl::StrAppend(&line, " ", it.parent);
    } else if constexpr (std::is_same_v<Payload, audit::events::SetName>) {
      absl::StrAppend(&line, " ", it.path);
    } else if constexpr (std::is_same_v<Payload, audit::events::DeathSignal>) {
      absl::StrAppend(&line, " ", it.signal);
    } else if constexpr (std::is_same_v<Payload, audit::events::End>) {
      absl::StrAppend(&line, " status ", it.status, " signal ", it.signal,
                      it.parent_death ? " parent-death" : "", it.exit_unseen ? " exit-unseen" : "");
    } else if constexpr (std::is_same_v<Payload, audit::events::Write>) {
      absl::StrAppend(&line, " ", format::NameOf(it.outcome), " ", it.signal);
    } else if constexpr (requires { it.look; }) {
      for (const audit::Count& count : it.look.memory.value_or(audit::Counts{{0, 0}})) {
        absl::StrAppend(&line, " ", count.index, "=", count.value);
      }
    }
    if constexpr (requires { it.stack; }) {
      for (const audit::Frame& frame : it.stack) {
        absl::StrAppend(&line, " ", absl::Hex(frame.module), ":", absl::Hex(frame.address));
      }
    }
  };
  std::visit(add_fields, event.payload);
  return line + "\n";
}

// Each thread of a process that ends may give the same last look.
std::string WithoutRepeatedSnapshots(Bytes text) {
  std::vector<Bytes> lines = absl::StrSplit(text, '\n');
  const auto repeats = [](Bytes a, Bytes b) { return a == b && absl::StrContains(a, "snapshot"); };
  lines.erase(std::unique(lines.begin(), lines.end(), repeats), lines.end());
  return absl::StrJoin(lines, "\n");
}

// It has read the C library and the dynamic linker, which saves each run the time.
audit::ImageCache& SystemImages() {
  static audit::ImageCache images = [] {
    audit::ImageCache cache;
    for (const auto& mapping : audit::CodeMappings(audit::ReadProcFile(getpid(), "maps"))) {
      if (absl::StrContains(mapping.path, "/libc.so") || absl::StrContains(mapping.path, "/ld-")) {
        cache.Find(getpid(), mapping);
      }
    }
    return cache;
  }();
  return images;
}

void SendSanitizerReportsTo(intptr_t fd) {
  if (__sanitizer_set_report_fd != nullptr) __sanitizer_set_report_fd(reinterpret_cast<void*>(fd));
}

// Runs in a process of its own, which becomes the watcher.
class Performance {
 public:
  Performance(Random& random, Stage& stage, Watcher watcher)
      : random_(random), stage_(stage), watcher_(watcher) {}

  void Run(const std::string& folder) {
    for (const int capability : {CAP_SYS_PTRACE, CAP_SYS_ADMIN}) {
      if (random_.OneIn(2)) DropCapability(capability);
    }
    setenv("LABEL", "first", 1);
    unsetenv("LLVM_PROFILE_FILE");
    SetStage(kUnwatched);
    const int status = RunUnwatched();
    const std::string observed = stage_.observed.text;

    SetStage(watcher_);
    const Descriptor errors(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, kPlayerDescriptor));
    SendSanitizerReportsTo(errors.get());
    Inherited inherited = InheritAtRandom(random_);
    const bool is_prepared = watcher_ == kCollect || !random_.OneIn(4);
    const bool is_protected = !is_prepared || PrepareAndCheck(inherited);
    const Result<int> result = watcher_ == kAudit ? Audit() : Collect(folder);
    dup2(errors.get(), STDERR_FILENO);
    SendSanitizerReportsTo(STDERR_FILENO);

    Require(is_protected, "a prepared process is safe from what it has inherited");
    RequireSame(stage_.observed.text, observed, "the program observes what it does unwatched");
    Require(BlockedSignals() == inherited.blocked, "the watcher gets its signal mask back");
    if (watcher_ == kAudit) {
      inherited.no_new_privileges |= !HasCapability(CAP_SYS_ADMIN);
      const Bytes options = inherited.leak_options;
      absl::StrCat(options, options.empty() ? "" : ":", "detect_leaks=0")
          .copy(inherited.leak_options, sizeof inherited.leak_options);
      Require(has_own_handler_, "the watcher gets its new-handler back");
      JudgeEvents(result);
      CheckLockOuts();
    }
    RequireSame(DescribeInherited(stage_.inherited), DescribeInherited(inherited),
                "the command inherits what the watcher did");
    if (result.ok() || shortage_ == 0) {
      Require(RequireOk(result, "the command is run") == status, "its status is passed on");
    }
  }

 private:
  enum class Shortage { kNone, kThrown, kNoMemory, kNoMemoryWithHandler, kNoDescriptors };

  void SetStage(Watcher watcher) {
    memset(static_cast<void*>(&stage_), 0, offsetof(Stage, observed));
    for (Journal* journal : {&stage_.observed, &stage_.expected}) {
      journal->size = 0;
      journal->text[0] = '\0';
    }
    stage_.random = seed_;
    stage_.steps_left = steps_;
    stage_.watcher = watcher;
    stage_.watcher_pid = getpid();
    stage_.is_labelled = is_labelled_;
    stage_.lingers = lingers_;
    stage_.reads_any_process = HasCapability(CAP_SYS_PTRACE);
  }

  int RunUnwatched() {
    char* const words[] = {command_[0].data(), nullptr};
    pid_t command = 0;
    Require(posix_spawn(&command, words[0], nullptr, nullptr, words, environ) == 0,
            "the harness can start the player");
    int result = -1;
    for (int pid = 0, status = 0; (pid = wait(&status)) > 0;) {
      if (pid == command) result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return result;
  }

  static bool PrepareAndCheck(const Inherited& inherited) {
    const auto first_free = [] { return Descriptor(fcntl(kStageDescriptor, F_DUPFD, 3)).get(); };
    const int free_before = first_free();
    PrepareProcess();
    const auto handler = [](int signal) {
      struct sigaction action = {};
      sigaction(signal, nullptr, &action);
      return action.sa_handler;
    };
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const auto is_reserved = [&](int fd) {
      return (inherited.closed >> fd & 1) == 0 ||
             (fcntl(fd, F_GETFD) >= 0 && read(fd, nullptr, 0) < 0 && errno == EBADF);
    };
    return handler(SIGPIPE) == SIG_IGN && handler(SIGXFSZ) == SIG_IGN &&
           handler(SIGCHLD) == SIG_DFL && limit.rlim_cur == limit.rlim_max &&
           first_free() == free_before && std::ranges::all_of(std::array{0, 1, 2}, is_reserved);
  }

  // Signals that come with the command's end must not end the watcher.
  static void RaiseLateSignals() {
    for (const int signal : {SIGUSR1, SIGUSR2, SIGALRM}) raise(signal);
  }

  Result<int> Collect(const std::string& path) {
    ASSIGN_OR_RETURN(collect::Folder folder, collect::Folder::Create(path));
    RETURN_IF_ERROR(folder.OpenInbox(path));
    collect::Supervisor supervisor(folder);
    RETURN_IF_ERROR(supervisor.Start(command_, "%p"));
    const bool has_ended = supervisor.Watch(std::chrono::hours(1), [] {});
    RaiseLateSignals();
    return has_ended ? supervisor.status().value_or(-1) : -1;
  }

  Result<int> Audit() {
    const std::new_handler own_handler =
        planned_ == Shortage::kNoMemoryWithHandler
            ? +[] { throw std::system_error(ENOMEM, std::generic_category()); }
            : nullptr;
    std::set_new_handler(own_handler);
    getrlimit(RLIMIT_NOFILE, &descriptors_);
    Result<int> result = audit::Trace({.command = command_,
                                       .sink = [&](const audit::Event& event) { OnEvent(event); },
                                       .waiting = [&](const auto& pids) { OnLongWait(pids); },
                                       .label_variable = is_labelled_ ? "LABEL" : ""},
                                      SystemImages());
    setrlimit(RLIMIT_NOFILE, &descriptors_);
    has_own_handler_ = std::get_new_handler() == own_handler;
    return result;
  }

  void OnEvent(const audit::Event& event) {
    events_ += LineOf(event);
    if (events_before_shortage_-- == 0 && planned_ != Shortage::kNone) RunShort();
    if (event.kind() == audit::EventKind::kEnd && event.pid == audit::Pid(stage_.command_pid)) {
      command_ended_ = Clock::now();
      RaiseLateSignals();
    }
    const pid_t tid = stage_.cue.tid;
    if (tid == 0 || event.module == 0) return;
    stage_.cue.tid = 0;
    if (stage_.cue.signal != 0) {
      syscall(SYS_tkill, tid, stage_.cue.signal);
    } else {
      ptrace(PTRACE_POKEDATA, tid, stage_.cue.address, stage_.cue.value);
    }
  }

  void OnLongWait(const std::vector<audit::Pid>& pids) {
    if (!lingers_) return;
    const bool is_due = Clock::now() - command_ended_ >= std::chrono::seconds(1);
    absl::StrAppend(&events_, is_due ? "waiting for " : "too early for ", absl::StrJoin(pids, " "),
                    "\n");
    stage_.audit_is_waiting = true;
  }

  void RunShort() {
    shortage_ = ENOMEM;
    if (planned_ == Shortage::kNoDescriptors) {
      shortage_ = EMFILE;
      const rlimit none{0, descriptors_.rlim_max};
      setrlimit(RLIMIT_NOFILE, &none);
    } else if (planned_ != Shortage::kThrown) {
      std::get_new_handler()();
    } else if (random_.OneIn(3)) {
      throw std::bad_alloc();
    } else {
      const int error = random_.Pick({0, ENFILE});
      if (error != 0) shortage_ = error;
      throw std::system_error(error, std::generic_category());
    }
  }

  void JudgeEvents(const Result<int>& result) const {
    const std::string heard = WithoutRepeatedSnapshots(events_);
    std::string expected = WithoutRepeatedSnapshots(stage_.expected.text);
    if (shortage_ != 0 && (planned_ != Shortage::kNoDescriptors || !result.ok())) {
      Require(!result.ok() && result.finding().rule == &kOutOfResources &&
                  absl::StrContains(result.finding().message, audit::ErrorName(shortage_)),
              "an audit that has given up says why");
      Require(planned_ == Shortage::kNoDescriptors || events_before_shortage_ == -1,
              "an audit that has given up gives no more events");
      expected.resize(std::min(expected.size(), heard.size()));
    }
    RequireSame(heard, expected, "the events are those of the program's steps");
  }

  // Only root's player can take another ID, so the audit is also asked about made-up calls.
  void CheckLockOuts() {
    constexpr uint64_t kCalls[2][4] = {{SYS_setuid, SYS_setreuid, SYS_setresuid, SYS_setfsuid},
                                       {SYS_setgid, SYS_setregid, SYS_setresgid, SYS_setfsgid}};
    constexpr size_t kIdsTaken[4] = {1, 2, 3, 1};
    for (const bool of_group : {false, true}) {
      const uint64_t ours = of_group ? getegid() : geteuid();
      for (size_t which = 0; which < 4; ++which) {
        audit::SystemCall call{.number = kCalls[of_group][which]};
        for (uint64_t& id : call.arguments) id = random_.Pick<uint64_t>({ours, UINT32_MAX, ~0ULL});
        const size_t foreign = random_.Below(4);
        call.arguments[foreign] = ours + 1;
        const audit::Stop why = of_group ? audit::Stop::kChangeGroup : audit::Stop::kChangeUser;
        Require(audit::MayLockOutTracer(why, call) ==
                    (foreign < kIdsTaken[which] && !stage_.reads_any_process),
                "only a foreign ID locks out the audit, and only without CAP_SYS_PTRACE");
      }
    }
  }

  Random& random_;
  Stage& stage_;
  const Watcher watcher_;
  std::vector<std::string> command_ = {absl::StrCat("/proc/self/fd/", kPlayerDescriptor)};
  const uint64_t seed_ = random_.U64();
  const bool lingers_ = watcher_ == kAudit && random_.OneIn(100);  // That takes over a second.
  const int steps_ = lingers_ ? 0 : random_.Between(4, watcher_ == kAudit ? 40 : 12);
  const bool is_labelled_ = random_.OneIn(3);
  const Shortage planned_ = !lingers_ && random_.OneIn(3)
                                ? static_cast<Shortage>(random_.Between(1, 4))
                                : Shortage::kNone;
  int events_before_shortage_ = random_.Below(steps_ + 4);
  int shortage_ = 0;  // Its errno, once it has come.
  bool has_own_handler_ = false;
  rlimit descriptors_{};
  std::string events_;
  Clock::time_point command_ended_;
};

// Sends the signals that the player asks for, until all processes of the run have ended.
void ServeAsOutsider(const Descriptor& requests, pid_t watcher, Stage& stage) {
  Request request{};
  while (TEMP_FAILURE_RETRY(read(requests.get(), &request, sizeof request)) > 0) {
    Require(stage.command_pid > 1, "the player has started");
    kill(request.to_watcher ? watcher : stage.command_pid, request.signal);
    stage.outsider_has_sent = true;
    if (request.signal < SIGTSTP) continue;
    siginfo_t info{};
    TEMP_FAILURE_RETRY(waitid(P_PID, watcher, &info, WSTOPPED | WEXITED | WNOWAIT));
    Require(info.si_code == CLD_STOPPED && info.si_status == request.signal &&
                absl::StrContains(audit::ReadProcFile(stage.command_pid, "status"), "stop"),
            "job control stops both the command and the audit");
    kill(watcher, SIGCONT);
  }
}

// Has the kernel kill this process's group once nobody holds the pipe's other end. Unlike the
// parent-death signal, that reaches the players too, and does so before the watcher's ID is free.
void DieWithOutsider(const Descriptor& lifeline) {
  Require(dup2(lifeline.get(), kLifelineDescriptor) >= 0 &&
              fcntl(kLifelineDescriptor, F_SETOWN, -getpid()) == 0 &&
              fcntl(kLifelineDescriptor, F_SETSIG, SIGKILL) == 0 &&
              fcntl(kLifelineDescriptor, F_SETFL, O_ASYNC) == 0,
          "the harness can tie a group's life to a pipe");
}

// Linux ignores a limit of 0 if cores go to a program, but starts none at a limit of 1.
void ForbidCores() {
  rlimit limit{};
  getrlimit(RLIMIT_CORE, &limit);
  limit.rlim_cur = std::min<rlim_t>(1, limit.rlim_max);
  setrlimit(RLIMIT_CORE, &limit);
}

void SeeThrough(const Descriptor& requests, pid_t watcher, Stage& stage) {
  std::promise<void> end;
  std::future<bool> is_in_time = std::async(std::launch::async, [&, ended = end.get_future()] {
    const bool has_ended = ended.wait_for(kLongestChildRun) == std::future_status::ready;
    kill(-watcher, SIGKILL);
    return has_ended;
  });
  ServeAsOutsider(requests, watcher, stage);
  // The group's ID stays ours until the watcher is reaped.
  siginfo_t info{};
  TEMP_FAILURE_RETRY(waitid(P_PID, watcher, &info, WEXITED | WNOWAIT));
  end.set_value();
  if (!is_in_time.get()) Violated("the watcher and the players end", stage.observed.text);
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(watcher, &status, 0));
  if (status != 0) Violated("the watcher ends well", absl::StrCat("wait status ", status));
}

void Check(Bytes input) {
  // The work is done in other processes, so the engine has nothing to steer by.
  Random random(Md5Hash(input));
  static const MemoryFile player(PlayerImage());
  SystemImages();
  const Watcher watcher = random.OneIn(5) ? kCollect : kAudit;
  std::optional<Scratch> scratch;
  if (watcher == kCollect) scratch.emplace(MustMakeScratch());
  const Descriptor memory(memfd_create("stage", MFD_CLOEXEC));
  int ends[2], lifeline_ends[2];
  Require(ftruncate(memory.get(), sizeof(Stage)) == 0 && pipe2(ends, O_CLOEXEC) == 0 &&
              pipe2(lifeline_ends, O_CLOEXEC) == 0,
          "the harness can make a file and pipes");
  const Descriptor requests(ends[0]), lifeline(lifeline_ends[0]), hold(lifeline_ends[1]);
  auto* stage = static_cast<Stage*>(
      mmap(nullptr, sizeof(Stage), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0));
  const pid_t child = fork();
  Require(child >= 0, "the harness can fork");
  if (child == 0) {
    setpgid(0, 0);  // Job control does not stop a group whose parents are all inside it.
    DieWithOutsider(lifeline);
    close(hold.get());
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ForbidCores();
    dup2(memory.get(), kStageDescriptor);
    dup2(ends[1], kRequestDescriptor);
    dup2(Descriptor(open(player.path().c_str(), O_RDONLY)).get(), kPlayerDescriptor);
    [&]() noexcept {
      Performance(random, *stage, watcher).Run(scratch ? scratch->Path("f") : "");
    }();
    _exit(0);
  }
  close(ends[1]);
  SeeThrough(requests, child, *stage);
  munmap(stage, sizeof(Stage));
}

const Registration kTarget({
    .name = "watch_command",
    .covers = "lib/(audit/trace/|collect/supervisor|os/process)",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::watch_command
