#include "tests/recorder/tracee.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace profvet::recorder {
namespace {

void Ensure(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

// The two processes take turns, and waking another processor for each turn is far slower.
void StayOnOneProcessor() {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(sched_getcpu(), &only);
  sched_setaffinity(0, sizeof only, &only);
}

}  // namespace

Tracee::Tracee(char** command) {
  StayOnOneProcessor();
  pid_ = fork();
  Ensure(pid_ >= 0, "fork");
  if (pid_ == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) execvp(command[0], command);
    std::perror(command[0]);
    _exit(127);
  }
  int status = 0;
  Ensure(waitpid(pid_, &status, 0) == pid_, "waitpid");
  if (!WIFSTOPPED(status)) throw std::runtime_error("the command could not be started and traced");
  constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                            PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
  Ensure(ptrace(PTRACE_SETOPTIONS, pid_, nullptr, kOptions) == 0, "ptrace");
  Ensure(ptrace(PTRACE_GETREGS, pid_, nullptr, &registers) == 0, "ptrace");
  memory_ = open(ProcPath("mem").c_str(), O_RDWR | O_CLOEXEC);
  Ensure(memory_ >= 0, "open the command's memory");
}

Tracee::~Tracee() { close(memory_); }

std::string Tracee::ProcPath(const char* name) const {
  return "/proc/" + std::to_string(pid_) + "/" + name;
}

std::string Tracee::ProgramPath() const { return std::filesystem::read_symlink(ProcPath("exe")); }

std::vector<Mapping> Tracee::CodeMappings() const {
  const std::string program = ProgramPath();
  std::vector<Mapping> mappings;
  std::ifstream maps(ProcPath("maps"));
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping;
    char dash = 0;
    std::string access;
    std::string device;
    std::string inode;
    std::istringstream fields(line);
    fields >> std::hex >> mapping.start >> dash >> mapping.end >> access >> mapping.offset >>
        device >> inode >> std::ws;
    std::getline(fields, mapping.path);
    if (access[2] == 'x' && mapping.path == program) mappings.push_back(mapping);
  }
  return mappings;
}

uint64_t Tracee::ReadWord(uint64_t address) const {
  errno = 0;
  const long word = ptrace(PTRACE_PEEKDATA, pid_, address, nullptr);
  Ensure(errno == 0, "read the command's memory");
  return word;
}

void Tracee::WriteWord(uint64_t address, uint64_t word) const {
  Ensure(ptrace(PTRACE_POKEDATA, pid_, address, word) == 0, "write to the command's stack");
}

void Tracee::Write(uint64_t address, Bytes bytes) const {
  Ensure(pwrite(memory_, bytes.data(), bytes.size(), address) == std::ssize(bytes),
         "write to the command's code");
}

bool Tracee::RunToBreakpoint() {
  Ensure(ptrace(PTRACE_SETREGS, pid_, nullptr, &registers) == 0, "ptrace");
  for (long signal = 0; signal != SIGTRAP;) {
    int status = 0;
    Ensure(ptrace(PTRACE_CONT, pid_, nullptr, signal) == 0, "ptrace");
    Ensure(waitpid(pid_, &status, 0) == pid_, "waitpid");
    if (!WIFSTOPPED(status)) {
      exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      return false;
    }
    if (status >> 16 != 0) {
      throw std::runtime_error("the command started a thread or program, which cannot be recorded");
    }
    signal = WSTOPSIG(status);
  }
  Ensure(ptrace(PTRACE_GETREGS, pid_, nullptr, &registers) == 0, "ptrace");
  return true;
}

}  // namespace profvet::recorder
