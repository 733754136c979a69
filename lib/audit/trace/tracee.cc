#include "audit/trace/tracee.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/names.h"
#include "os/input_file.h"

namespace profvet::audit {

char* ScratchSpace(size_t size) {
  constexpr size_t kAlignment = 4096;
  thread_local std::string scratch;
  if (scratch.size() < size + kAlignment) scratch.resize(size + kAlignment);
  return scratch.data() + (-reinterpret_cast<uintptr_t>(scratch.data()) % kAlignment);
}

std::string ProcPath(Tid tid, absl::string_view name) {
  return absl::StrCat("/proc/", tid, "/", name);
}

std::string ReadProcFile(Tid tid, absl::string_view name) {
  Result<std::string> content = ReadFile(ProcPath(tid, name));
  return content.ok() ? *std::move(content) : "";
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

std::string CommandOf(Tid tid) {
  constexpr size_t kLongest = 200;
  const std::string words = ReadProcFile(tid, "cmdline");
  std::string command;
  for (const Bytes word : absl::StrSplit(absl::StripSuffix(words, Bytes("\0", 1)), '\0')) {
    absl::StrAppend(&command, command.empty() ? "" : " ", ShellQuote(word));
    if (command.size() > kLongest) return command.substr(0, kLongest) + "...";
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

std::string ResolvePath(Tid tid, int directory_fd, const std::string& name) {
  std::string path = name;
  if (!absl::StartsWith(name, "/")) {
    const std::string base = directory_fd == AT_FDCWD ? "cwd" : absl::StrCat("fd/", directory_fd);
    path = absl::StrCat(ReadProcLink(tid, base), "/", name);
  }
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) != nullptr) return resolved;
  const size_t slash = path.rfind('/');
  if (realpath(path.substr(0, slash).c_str(), resolved) == nullptr) return path;
  return resolved + path.substr(slash);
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

#if defined(__x86_64__)

std::optional<Registers> ReadRegisters(Tid tid) {
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &registers) != 0) return std::nullopt;
  return Registers{registers.rip, registers.rdi, registers.orig_rax};
}

void SetInstructionPointer(Tid tid, uint64_t address) {
  ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rip), address);
}

#else  // Launch refuses to start.

std::optional<Registers> ReadRegisters(Tid) { return std::nullopt; }
void SetInstructionPointer(Tid, uint64_t) {}

#endif

bool WriteCodeByte(Tid tid, uint64_t address, uint8_t byte) {
  const uint64_t aligned = address & ~uint64_t{7};
  errno = 0;
  auto word = ptrace(PTRACE_PEEKTEXT, tid, aligned, nullptr);
  if (errno != 0) return false;
  reinterpret_cast<uint8_t*>(&word)[address - aligned] = byte;
  return ptrace(PTRACE_POKETEXT, tid, aligned, word) == 0;
}

}  // namespace profvet::audit
