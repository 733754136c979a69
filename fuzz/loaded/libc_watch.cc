#include "fuzz/loaded/libc_watch.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::runtime_calls {
namespace {

bool IsAnyOf(absl::string_view name, std::initializer_list<absl::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// A digit for each signal, which is 1 if it is blocked.
std::string Blocked(std::initializer_list<int> signals) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  std::string digits;
  for (const int signal : signals) absl::StrAppend(&digits, sigismember(&mask, signal));
  return digits;
}

int DeathSignal() {
  int signal = 0;
  prctl(PR_GET_PDEATHSIG, &signal);
  return signal;
}

bool CanBeCancelled() {
  int state = 0, ignored = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  pthread_setcancelstate(state, &ignored);
  return state == PTHREAD_CANCEL_ENABLE;
}

}  // namespace

std::string LibcWatch::ThreadState() {
  return absl::StrCat(Blocked({SIGINT, SIGPIPE, SIGXFSZ}), DeathSignal(),
                      CanBeCancelled() ? "c" : "");
}

void LibcWatch::See(LibcCall& call) {
  const std::string kind = KindOf(call);
  Judge(call, kind);
  if (trouble) trouble(call, kind);
  if (!call.result) Hinder(call, kind);
  Note(call, kind);
}

std::string LibcWatch::KindOf(const LibcCall& call) const {
  std::string name(call.name);
  const int first = call.Argument(0), second = call.Argument(1);
  if (name == "open" && absl::EndsWith(call.Argument<const char*>(0), "/log")) return "open log";
  if (name == "open" && (second & O_PATH) != 0) return "open path";
  if (name == "fcntl" && (second == F_SETLKW || second == F_OFD_SETLK || second == F_OFD_SETLKW)) {
    const auto& range = *call.Argument<const struct flock*>(2);
    Require(range.l_whence == SEEK_SET && range.l_start == 0 && range.l_len == 0,
            "a lock is on the whole file");
    return range.l_type == F_UNLCK ? "unlock" : second == F_OFD_SETLK ? "lock" : "wait";
  }
  if (!IsAnyOf(name, {"write", "close", "fstat"})) return name;
  if (first == STDERR_FILENO) return name + " stderr";
  return descriptors_.contains(first) ? name + descriptors_.at(first) : name;
}

void LibcWatch::Judge(const LibcCall& call, const std::string& kind) const {
  const int first = call.Argument(0), second = call.Argument(1);
  if (setting_.sandbox) {
    const bool is_stock =
        call.name == "fcntl"
            ? second == F_GETFL || second == F_SETFL || second == F_SETLKW
            : IsAnyOf(call.name, {"open", "close", "read", "write", "lseek", "fstat", "ftruncate",
                                  "mmap", "munmap", "prctl", "pthread_mutex_init"});
    if (!is_stock) Violated("in a sandbox, only the stock runtime's calls are made", kind);
  }
  if (call.name == "open" || call.name == "pipe2") {
    Require((second & O_CLOEXEC) != 0 && ((second & O_CREAT) == 0 || call.Argument(2) == 0666),
            "descriptors are closed on exec, and the umask alone limits a new file's mode");
  }
  if (call.name == "close") {
    Require(descriptors_.contains(first) && !locked_.contains(first),
            "the runtime closes only its own descriptors, and unlocks them first");
  }
  const bool stores = kind == "pwritev" || (kind == "write" && locked_.contains(first));
  if (stores || kind == "ftruncate") {
    Require(locked_.contains(first), "a file changes only under its lock");
    Require(!CanBeCancelled() && Blocked({SIGINT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP,
                                          SIGSYS}) == (setting_.sandbox ? "0000000" : "1000000"),
            "cancellation, and signals other than faults, wait while a file changes");
  }
  Require(!stores || DeathSignal() == 0 || (setting_.sandbox && DeathSignal() != SIGKILL),
          "the parent-death signal is held off during a write");
  Require(call.name != "write" || setting_.sandbox || Blocked({SIGPIPE, SIGXFSZ}) == "11",
          "a write raises no signal");
}

void LibcWatch::Hinder(LibcCall& call, const std::string& kind) {
  const int first = call.Argument(0);
  Require(kind != "kill" || call.Argument(1) == 0, "no signal is sent without a cause");
  if (kind == "prctl" && first == PR_GET_NO_NEW_PRIVS) call.result = setting_.no_new_privileges;
  if (kind == "prctl" && first == PR_GET_SECCOMP) {
    call.result = setting_.filter_mode;
    if (setting_.filter_mode < 0) call.Fail(-setting_.filter_mode);
  }
  if (setting_.is_old_system) {
    if (kind == "lock" || kind == "madvise") call.Fail(EINVAL);
    if (kind == "fallocate") call.Fail(EOPNOTSUPP);
    Require(kind != "wait" || call.Argument(1) == F_SETLKW,
            "a missing kind of lock is not awaited");
  }
  if (call.result || !random_.OneIn(6)) return;
  if (kind == "lock") call.Fail(EAGAIN);
  if (kind == "pipe2") call.Fail(random_.Pick({EMFILE, ENFILE}));
  if (kind == "close") call.Make(), call.Fail(EINTR);
  const bool writes = call.name == "write" || kind == "pwritev";
  if (kind == "wait" || (writes && (!cuts_writes || random_.OneIn(2)))) {
    call.Fail(EINTR);
  } else if (call.name == "write") {
    call.arguments[2] = static_cast<int64_t>(random_.Between(1, call.arguments[2]));
  } else if (writes) {
    const auto* all = call.Argument<const iovec*>(1);
    std::vector<iovec> some(all, all + random_.Between(1, call.Argument(2)));
    some.back().iov_len =
        random_.Pick<size_t>({1, some.back().iov_len, (some.back().iov_len + 1) / 2});
    call.result = pwritev(first, some.data(), static_cast<int>(some.size()), call.arguments[3]);
  }
}

void LibcWatch::Note(LibcCall& call, const std::string& kind) {
  const int first = call.Argument(0);
  const int64_t result = call.Make();
  const bool opens = call.name == "open" || (kind == "syscall" && first == SYS_memfd_create);
  if (const auto fd = static_cast<int>(result); opens && fd >= 0) {
    descriptors_[fd] = call.name == "open" ? kind.substr(4) : "";
  }
  if (kind == "pipe2" && static_cast<int>(result) == 0) {
    for (const int end : {0, 1}) descriptors_[call.Argument<const int*>(0)[end]] = " pipe";
  }
  if (call.name == "close") descriptors_.erase(first);
  // Where the file system has no locks, a file of the process's own is written without one.
  if ((kind == "lock" || kind == "wait") &&
      (static_cast<int>(result) == 0 || call.error == ENOLCK)) {
    locked_.insert(first);
  }
  if (kind == "unlock") locked_.erase(first);

  if (kind == "mmap" && result != -1 && (call.Argument(3) & MAP_FIXED) == 0 &&
      (call.Argument(4) < 0 || locked_.contains(call.Argument(4)))) {
    mappings_[result] = call.arguments[1];
  }
  // The page of the fork handlers stays for good.
  if (kind == "mprotect" && static_cast<int>(result) == 0) mappings_.erase(call.arguments[0]);
  if (kind == "munmap") {
    const auto mapping = mappings_.extract(call.arguments[0]);
    Require(mapping && mapping.mapped() == call.arguments[1], "just what was mapped is unmapped");
  } else {
    ++calls_;
  }
}

}  // namespace profvet::fuzz::runtime_calls
