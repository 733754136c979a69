// Writes that meet failing calls, signals, removed files and hidden folders. These steps do not
// model single files. They use `unwritten_` for everything that was ever counted, which the sum of
// the files must never exceed, and must equal after a write that succeeds.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fuzz/loaded/run.h"

namespace profvet::fuzz::runtime_calls {

struct Fault {
  // What follows once it strikes: the write succeeds in silence, or with a message that gives the
  // cause, or it fails. Which it is may also depend on the call that is struck.
  enum Effect { kNone, kMessage, kFailure, kDepends };

  std::string kinds;  // Of calls, each followed by a comma.
  int error;
  Effect effect;
  bool lasts = false;
  uint64_t spared = 0;  // So many calls go well first.
};

namespace {

constexpr char kNeedSpace[] = "pwritev,write,fallocate,madvise,";

Fault NewFault(Random& random) {
  Fault fault = random.Pick<Fault>({
      {"open,", random.Pick({EINTR, EWOULDBLOCK, ENOENT}), Fault::kNone},
      {"open,", random.Pick({EMFILE, ENOENT, EACCES}), Fault::kFailure, true},
      {"open,", random.Pick({EACCES, EACCES, EROFS, EIO}), Fault::kFailure},
      {kNeedSpace, random.Pick({ENOSPC, EDQUOT}), Fault::kDepends, true},
      {"pwritev,write,", EIO, Fault::kFailure, random.OneIn(2), random.Below(5)},
      {"pwritev,write,ftruncate,", EIO, Fault::kDepends, true, random.Below(4)},
      {"writev,readv,", ENOBUFS, Fault::kFailure, false, random.Below(2)},
      {"close,", EDQUOT, Fault::kMessage},
      {"open log,write log,", random.Pick({ENOSPC, EPIPE, EFBIG}), Fault::kMessage, true,
       random.Below(4)},
      {"getcwd,getrlimit,open path,fstat path,fstat log,", EPERM, Fault::kNone, true},
      {"mmap,pthread_mutex_init,mprotect,", ENOMEM, Fault::kDepends, false, random.Below(6)},
      {"lock,wait,", ENOLCK, Fault::kDepends, true},
      {"fstat,stat,lseek,read,pread,ftruncate,fcntl,", EIO, Fault::kDepends, random.OneIn(2),
       random.Below(6)},
      {"", EFBIG, Fault::kDepends},  // A real limit on the size of files.
  });
  std::printf("%s fail with %d after %d%s\n", fault.kinds.c_str(), fault.error,
              static_cast<int>(fault.spared), fault.lasts ? ", for good" : "");
  return fault;
}

}  // namespace

Cells Run::CheckSum() {
  Cells sum = {};
  for (const auto& [path, file] : ReadDisk()) Add(file.cells, sum);
  for (size_t cell = 0; cell < kCells; ++cell) {
    Require(stored_[cell] <= sum[cell],
            "wherever a write stops, the files hold all that they held");
    Require(sum[cell] <= unwritten_[cell], "wherever a write stops, no count is stored twice");
  }
  return stored_ = sum;
}

Injection Run::Inject(const Fault& fault, const std::function<void()>& action) {
  Injection injection;
  uint64_t seen = 0;
  const bool is_watched = random_.OneIn(2);
  watch_.trouble = [&](LibcCall& call, const std::string& kind) {
    // This is what a kill would leave.
    if (is_watched && made_ &&
        absl::StrContains(",pwritev,write,ftruncate,writev,", "," + kind + ","))
      CheckSum();
    if (kind == "open") injection.opened_paths.insert(call.Argument<const char*>(0));
    if (!absl::StrContains("," + fault.kinds, "," + kind + ",")) return;
    ++seen;
    if (seen <= fault.spared || (!fault.lasts && seen > fault.spared + 1)) return;
    injection.failed_kinds.insert(kind);
    if (kind == "close") call.Make();
    if (kind == "write log" && !setting_.sandbox && fault.error != ENOSPC) {
      raise(fault.error == EPIPE ? SIGPIPE : SIGXFSZ);
    }
    const bool faults_page = fault.error == ENOSPC && !setting_.is_old_system;
    call.Fail(kind != "madvise" ? fault.error : faults_page ? EFAULT : EINVAL);
  };
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{random_.Between(2048, 2048 + 2 * module_.Object("counters").size()),
                     usual.rlim_max};
  const bool limits = fault.kinds.empty() && !setting_.sandbox && !object_;
  Require(ftruncate(STDERR_FILENO, 0) == 0, "the messages can be cleared");
  fs::remove(setting_.root + "/log");
  if (limits) setrlimit(RLIMIT_FSIZE, &tight);
  action();
  setrlimit(RLIMIT_FSIZE, &usual);
  watch_.trouble = nullptr;
  injection.has_struck = limits || !injection.failed_kinds.empty();
  return injection;
}

void Run::WriteWithFault() {
  Fault fault = NewFault(random_);
  const bool is_pool = absl::StrContains(pattern_, "%m");
  const char* name = Call<const char*>("get_filename");
  const bool is_foreign =
      is_pool && fault.error == EACCES && (setting_.sandbox || fs::exists(name));
  // The name is absolute once the folder has changed, and the present folder is then tried too.
  const bool has_moved = *name == '/' && (fault.error == EACCES || fault.error == EROFS);
  free(const_cast<char*>(name));
  if (fault.kinds == "open," && !fault.lasts && (is_foreign || has_moved)) {
    fault.effect = !is_foreign && is_pool && layout().temporal() ? Fault::kDepends : Fault::kNone;
  }
  if (fault.error == ENOLCK) fault.effect = object_ ? Fault::kFailure : Fault::kNone;

  const Cells before = CheckSum();
  int status = 0;
  const Injection injection = Inject(fault, [&] { status = Call<int>("write_file"); });
  // A pool that is refused, for a file beside it, has taken no counts that its closing could lose.
  if (fault.kinds == "close," && is_pool && injection.opened_paths.size() > 1) {
    fault.effect = Fault::kNone;
  }
  const Cells after = CheckSum();
  const std::string said = messages_.Read();
  const Fault::Effect effect = injection.has_struck ? fault.effect : Fault::kNone;
  const bool gives_cause = absl::StrContains(said, absl::StrCat(": ", strerror(fault.error), "\n"));
  Require(status != 0 || after == unwritten_, "a write that succeeds has stored every count");
  Require(absl::StrContains(said, "error: cannot write the profile") == (status != 0) &&
              (status == 0 || gives_cause),
          "a write that fails says why");
  Require(effect == Fault::kDepends || ((status != 0) == (effect == Fault::kFailure) &&
                                        gives_cause == (effect != Fault::kNone)),
          "a fault has the effect that it should");
  // In a sandbox, no space can be reserved for counters that others may be changing.
  const bool may_be_mapped = wants_mapping_ || !module_.Object("counter_bias").empty();
  Require(fault.kinds != kNeedSpace || object_ || (setting_.sandbox && may_be_mapped) ||
              after == before,
          "no count is stored before there is space for it");

  if (absl::StrContains(said, "the log") || fault.error == ENOMEM ||
      !fs::exists(setting_.root + "/log"))
    return;
  std::optional<events::Write> last;
  const auto keep_last = [&](const audit::Event& event) {
    if (const auto* write = std::get_if<events::Write>(&event.payload)) last = *write;
  };
  RequireOk(audit::ReadEventLog(setting_.root + "/log", keep_last), "the log is readable");
  Require(last && (last->outcome == format::WriteOutcome::kWritten) == (status == 0) &&
              (effect != Fault::kFailure || fault.kinds == "open," ||
               static_cast<int>(last->error) == fault.error),
          "the log tells how a write ended");
}

void Run::WriteWithInterruption() {
  static int (*write)();
  write = reinterpret_cast<int (*)()>(module_.Object("write_file").data());
  signal(SIGUSR1, [](int) { write(); });
  const absl::string_view what =
      random_.Pick<absl::string_view>({"signal", "signal", "removal", "death"});
  std::printf("%s\n", what.data());
  uint64_t left = random_.Between(1, 30), parents = 0;
  int sent = 0, death_signal = 0;
  prctl(PR_GET_PDEATHSIG, &death_signal);
  // With its counters mapped, a module writes only if it has new values.
  const bool may_be_idle =
      wants_mapping_ && std::equal(unwritten_.begin() + kFirstValue, unwritten_.end(),
                                   CheckSum().begin() + kFirstValue);
  const bool at_lock = what == "removal" || random_.OneIn(2);
  watch_.trouble = [&](LibcCall& call, const std::string& kind) {
    if (what == "death") {
      if (kind == "getppid" && ++parents > 1) call.result = 1 + getppid();
      if (kind == "kill" && call.Argument(0) == getpid()) call.result = 0, sent += call.Argument(1);
      return;
    }
    if (left == 0) return;
    if (at_lock ? kind != "wait" && kind != "lock" : --left > 0) return;
    // The signal is to come while the write waits.
    if (what == "signal" && kind == "lock" && !setting_.is_old_system) return call.Fail(EAGAIN);
    left = 0;
    if (what == "signal") {
      if (kind == "wait" && random_.OneIn(2)) call.Make();
      raise(SIGUSR1);
    } else if (!object_ && !wants_mapping_) {
      const fs::path file = fs::read_symlink(absl::StrCat("/proc/self/fd/", call.Argument(0)));
      fs::copy_file(file, absl::StrCat(setting_.root, "/", random_.U64()));
      fs::remove(file);
      if (random_.OneIn(2)) fclose(fopen(file.c_str(), "w"));
    }
  };
  WriteAll();
  watch_.trouble = nullptr;
  // In a sandbox, the runtime may neither ask for its parent nor send a signal.
  const bool is_due = what == "death" && !setting_.sandbox && !(may_be_idle && parents == 0);
  Require(sent == (is_due ? death_signal : 0),
          "the parent-death signal follows a write during which the parent died");
}

void Run::WriteAll() {
  Require(Call<int>("write_file") == 0, "a write succeeds");
  RequireSame(absl::StrJoin(CheckSum(), " "), absl::StrJoin(unwritten_, " "),
              "after any trouble, a write leaves each count stored once");
}

void Run::CheckConfinedChild() {
  WriteAll();
  const std::string home = absl::StrCat(setting_.root, "/", random_.U64());
  const std::string folder = home + random_.Pick({"", "/in", "/in/side"});
  fs::create_directories(folder);
  std::string path = home + "/in/side/file";
  Call("set_filename", path.c_str());
  Count(kFirstValue);
  const pid_t child = fork();
  if (child == 0) {
    const bool hides = random_.OneIn(2), renames = !hides && random_.OneIn(2);
    const bool is_orphan = random_.OneIn(4), has_no_parent = random_.OneIn(2),
               may_write = !random_.OneIn(4);
    if (hides) fs::rename(folder, home + "-hidden");
    if (random_.OneIn(2)) fs::create_directories(random_.OneIn(2) ? folder : home + "/in/side");
    watch_.trouble = [&](LibcCall& call, const std::string& kind) {
      if (kind == "kill" && is_orphan) call.Fail(ESRCH);
      if (kind == "kill" && !is_orphan && has_no_parent) call.Fail(EPERM);
      if (kind == "getppid") call.result = has_no_parent ? 0 : 1;
      if (kind == "faccessat" && !may_write) call.Fail(EACCES);
    };
    if (renames) Call("set_filename", (path += "2").c_str());
    Require(Call<int>("write_file") == 0, "a write succeeds");
    const bool leaves =
        !setting_.sandbox &&
        (renames ? !is_orphan : hides && may_write && (!is_orphan || has_no_parent));
    Require(
        (ReadDisk()[path].cells[kFirstValue] == 0) == leaves,
        "counts from before a fork follow a child elsewhere just if nobody else may write them");
    _exit(0);
  }
  int status = 1;
  if (waitpid(child, &status, 0) != child || status != 0) _exit(1);
  WriteAll();
}

void Run::PlayFaults(bool is_first) {
  watch_.cuts_writes = false;  // A kill cuts a write only between pages.
  wants_mapping_ = setting_.can_map && random_.OneIn(4);
  pattern_ = absl::StrCat(random_.Pick({"a", "new/a"}), random_.Pick({"", "-%m"}),
                          wants_mapping_ ? "%c" : "");
  std::printf("load with %s\n", pattern_.c_str());
  setenv("LLVM_PROFILE_FILE", pattern_.c_str(), 1);
  setenv(kStartedVariable, "1", 1);
  fs::current_path(setting_.root);
  const Fault fills_disk{"fallocate,", ENOSPC, Fault::kDepends, true, random_.Below(3)};
  Inject(wants_mapping_ && random_.OneIn(2) ? fills_disk : NewFault(random_), [&] {
    module_.Load([&] {
      FillModule(is_first);
      for (const auto& [path, file] : ReadDisk()) Add(file.cells, unwritten_);
    });
  });
  if (random_.OneIn(3)) fs::current_path("temporary");
  for (uint64_t left = random_.Below(12);; --left) {
    for (uint64_t counts = random_.Between(1, 5); counts > 0; --counts)
      Count(random_.Below(kCells));
    if (left == 0) break;
    random_.OneIn(4) ? WriteWithInterruption() : WriteWithFault();
    if (stored_ == unwritten_ && random_.OneIn(2)) Call("reset_counters");
    if (object_ || !random_.OneIn(24)) continue;
    object_ = {"", absl::StrCat(setting_.root, "/object", random_.U64())};
    Call("set_file_object", fopen(object_->path.c_str(), random_.Pick({"w+", "a+"})),
         layout().temporal() ? 0 : 1);
  }
  if (!object_ && !wants_mapping_ && random_.OneIn(3)) CheckConfinedChild();
  if (random_.OneIn(2)) WriteAll();
  Fault last = NewFault(random_);
  last.lasts |= last.error == ENOMEM;
  Inject(last, [&] { module_.Unload([] {}); });
  Require(CheckSum() == unwritten_ || absl::StrContains(messages_.Read(), "error: cannot write"),
          "counts are not lost in silence");
  Require(watch_.mappings() <= (wants_mapping_ ? 1 : 0), "an unloaded module frees its memory");
}

}  // namespace profvet::fuzz::runtime_calls
