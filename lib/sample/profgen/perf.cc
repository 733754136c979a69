#include "sample/profgen/perf.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "os/child.h"

namespace profvet::sample::profgen {

Status WithPerfScript(const std::string& recording, std::optional<int64_t> only_pid,
                      absl::FunctionRef<Status(InputStream& script)> read) {
  if (recording != "-" && access(recording.c_str(), R_OK) != 0)
    return ErrnoFinding(recording, "open");
  std::vector<std::string> words = {"perf", "script", "--show-mmap-events", "-F", "pid,ip,brstack",
                                    "-i",   recording};
  if (only_pid) words.insert(words.end(), {"--pid", absl::StrCat(*only_pid)});

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return ErrnoFinding("", "make a pipe");
  Descriptor read_end(ends[0]);
  Descriptor write_end(ends[1]);
  const auto print_to_pipe = [&]() -> Status {
    if (dup2(write_end.get(), STDOUT_FILENO) < 0) return ErrnoFinding("", "redirect the output");
    return {};
  };
  ASSIGN_OR_RETURN(const Child perf, Child::Start(words, {.before_exec = print_to_pipe}));
  write_end = Descriptor();
  const Status started = perf.AwaitExec();
  // The pipe is closed before the wait, which ends perf if it has more to print.
  const Status was_read = [&] {
    InputStream script(std::move(read_end), recording);
    return started.ok() ? read(script) : Status();
  }();
  int wait_status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(perf.pid(), &wait_status, 0)) < 0) {
    return ErrnoFinding("perf", "wait for it");
  }
  if (!started.ok()) {
    Finding finding = started.finding();
    finding.remedy = "Install perf, or run `perf script` where it is and give --perfscript.";
    return finding;
  }
  RETURN_IF_ERROR(was_read);
  if (ShellStatus(wait_status) == 0) return {};
  Finding finding =
      FileFinding(kIoError, recording,
                  absl::StrCat("`perf script` ended with status ", ShellStatus(wait_status)));
  finding.remedy = "See perf's own message. The recording needs branches: `perf record -b`.";
  return finding;
}

}  // namespace profvet::sample::profgen
