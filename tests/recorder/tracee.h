// A child process that the recorder has started and controls. Failures are thrown.

#ifndef PROFVET_TESTS_RECORDER_TRACEE_H_
#define PROFVET_TESTS_RECORDER_TRACEE_H_

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace profvet::recorder {

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  std::string path;
};

class Tracee {
 public:
  // Stops the command before its first instruction. It is killed if the recorder ends first.
  explicit Tracee(char** command);
  Tracee(const Tracee&) = delete;
  ~Tracee();

  pid_t pid() const { return pid_; }
  std::string ProgramPath() const;
  // The executable mappings of the program itself.
  std::vector<Mapping> CodeMappings() const;

  uint64_t ReadWord(uint64_t address) const;
  void WriteWord(uint64_t address, uint64_t word) const;
  void Write(uint64_t address, Bytes bytes) const;

  // Runs on from `registers` to the next breakpoint. False once the process has ended.
  bool RunToBreakpoint();
  // As a shell gives it.
  int exit_status() const { return exit_status_; }

  user_regs_struct registers{};

 private:
  std::string ProcPath(const char* name) const;

  pid_t pid_ = 0;
  int memory_ = -1;
  int exit_status_ = 0;
};

}  // namespace profvet::recorder

#endif  // PROFVET_TESTS_RECORDER_TRACEE_H_
