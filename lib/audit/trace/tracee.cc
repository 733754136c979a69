#include "audit/trace/tracee.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/names.h"

namespace profvet::audit {

char* ScratchSpace(size_t size) {
  constexpr size_t kAlignment = 4096;
  static std::string scratch;  // The tracer has one thread.
  if (scratch.size() < size + kAlignment) scratch.resize(size + kAlignment);
  return scratch.data() + (-reinterpret_cast<uintptr_t>(scratch.data()) % kAlignment);
}

void ThrowIfShortage() {
  // Here EAGAIN only means that somebody has a lease on the file.
  if (errno != EAGAIN && IsShortage(errno)) {
    throw std::system_error(errno, std::generic_category());
  }
}

Descriptor OpenToInspect(const std::string& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) ThrowIfShortage();
  return file;
}

bool CanSpare(const Descriptor& file) {
  constexpr rlim_t kReserve = 8;
  rlimit limit{};
  // A new descriptor gets the lowest free number, so the ones above it are the spare ones.
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && file.get() + kReserve < limit.rlim_cur;
}

bool ProcIsOurs() {
  // The line lists the process's ID in the namespace of /proc, and in each one below that.
  const std::string status = ReadProcFile(getpid(), "../self/status");
  return absl::StrContains(status, absl::StrCat("\nNSpid:\t", getpid(), "\n")) ||
         (!status.empty() && !absl::StrContains(status, "\nNSpid:"));
}

std::string ProcPath(Tid tid, absl::string_view name) {
  return absl::StrCat("/proc/", tid, "/", name);
}

std::string ReadProcFile(Tid tid, absl::string_view name) {
  const Descriptor file = OpenToInspect(ProcPath(tid, name), O_RDONLY);
  std::string content;
  char piece[1 << 14];
  ssize_t size = 0;
  while (file.valid() && (size = read(file.get(), piece, sizeof piece)) > 0) {
    content.append(piece, size);
  }
  if (size < 0) ThrowIfShortage();
  return content;
}

std::string ReadProcLink(Tid tid, absl::string_view name) {
  char target[PATH_MAX];
  const ssize_t size = readlink(ProcPath(tid, name).c_str(), target, sizeof target);
  return {target, static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::optional<uint64_t> ReadProcNumber(Tid tid, absl::string_view name, absl::string_view key,
                                       int base) {
  const std::string text = "\n" + ReadProcFile(tid, name);
  const std::string label = absl::StrCat("\n", key, ":");
  const size_t at = text.find(label);
  if (at == std::string::npos) return std::nullopt;
  return strtoull(text.c_str() + at + label.size(), nullptr, base);
}

std::string CommandOf(Tid tid, size_t longest) {
  const std::string words = ReadProcFile(tid, "cmdline");
  std::string command;
  for (const Bytes word : absl::StrSplit(absl::StripSuffix(words, Bytes("\0", 1)), '\0')) {
    absl::StrAppend(&command, command.empty() ? "" : " ", ShellQuote(word));
    if (command.size() > longest) return command.substr(0, longest) + "...";
  }
  return command;
}

std::string EnvironmentValue(Tid tid, absl::string_view variable) {
  const std::string environment = ReadProcFile(tid, "environ");
  for (Bytes entry : absl::StrSplit(environment, '\0')) {
    if (absl::ConsumePrefix(&entry, variable) && absl::ConsumePrefix(&entry, "=")) {
      return std::string(entry);
    }
  }
  return "";
}

std::optional<SystemCall> CurrentSystemCall(Tid tid) {
  __ptrace_syscall_info info{};
  if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) <= 0) return std::nullopt;
  if (info.op == PTRACE_SYSCALL_INFO_EXIT) return SystemCall{.result = info.exit.rval};
  if (info.op == PTRACE_SYSCALL_INFO_NONE) return std::nullopt;
  // A seccomp stop starts with the same fields as an entry.
  SystemCall call{.number = info.entry.nr};
  std::ranges::copy(info.entry.args, call.arguments.begin());
  return call;
}

uint64_t EventMessage(Tid tid) {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &message);
  return message;
}

std::optional<siginfo_t> SignalOfStop(Tid tid, int status) {
  siginfo_t info{};
  if (ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) != 0) return std::nullopt;
  // After an exec, the stop can be that of another thread which has taken over this id.
  const int event = info.si_signo == SIGTRAP ? info.si_code >> 8 : 0;
  const bool is_another = event == PTRACE_EVENT_EXIT || event == PTRACE_EVENT_EXEC;
  return is_another && event != status >> 16 ? std::nullopt : std::optional(info);
}

}  // namespace profvet::audit
