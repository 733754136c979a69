// Runs a check in a process that is thrown away.

#ifndef PROFVET_FUZZ_LOADED_IN_CHILD_H_
#define PROFVET_FUZZ_LOADED_IN_CHILD_H_

#include <sys/stat.h>

#include <cstdio>

#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/run.h"

namespace profvet::fuzz {

// The engine sees nothing of what a child covers, so an input is only a seed.
inline std::string GenerateSeed(Random& random) { return random.String(8); }

// Calls `check(random, folder, messages)`, where the last is the child's standard error. What it
// prints is shown if it fails.
template <typename Check>
void CheckInChild(Bytes input, const Check& check) {
  Random random(Random::Replaying(input).U64());
  const MemoryFile messages;
  Ending ending;
  {
    const Scratch scratch = MustMakeScratch();
    const auto body = [&] {
      fcntl(messages.descriptor(), F_SETFL, O_APPEND);
      dup2(messages.descriptor(), STDERR_FILENO);
      setvbuf(stdout, nullptr, _IONBF, 0);
      umask(022);
      check(random, scratch.folder(), messages);
    };
    ending =
        RequireOk(RunInChild(body, {.time = std::chrono::seconds(20)}), "a child can be started");
  }
  if (ending.succeeded()) return;
  const std::string said = messages.Read();
  const size_t mark = said.find(kViolationMark.data());
  const size_t start = mark + kViolationMark.size();
  Violated(mark == said.npos ? "the module neither crashes nor hangs"
                             : said.substr(start, said.find('\n', start) - start),
           ending.out + said);
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_LOADED_IN_CHILD_H_
