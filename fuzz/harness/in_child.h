// Runs a check in a process that is thrown away.

#ifndef PROFVET_FUZZ_HARNESS_IN_CHILD_H_
#define PROFVET_FUZZ_HARNESS_IN_CHILD_H_

#include <sys/stat.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/run.h"

namespace profvet::fuzz {

// Below the engines' limit, so that the harness is there to clean up.
inline constexpr std::chrono::seconds kLongestChildRun{20};

// The engine sees nothing of what a child covers, so an input is only a seed.
inline std::string GenerateSeed(Random& random) { return random.String(8); }

// Calls `check(random, folder, messages)`, where the last is the child's standard error. What it
// prints is shown if it fails.
template <typename Check>
void CheckInChild(Bytes input, const Check& check) {
  Random random(input.size() == 8 ? Load<uint64_t>(input.data()) : Md5Hash(input));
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
    ending = RequireOk(RunInChild(body, {.time = kLongestChildRun}), "a child can be started");
  }
  if (ending.succeeded()) return;
  const std::string said = messages.Read();
  const size_t mark = said.find(kViolationMark.data());
  const size_t start = mark + kViolationMark.size();
  Violated(mark == said.npos ? "the child neither crashes nor hangs"
                             : said.substr(start, said.find('\n', start) - start),
           absl::StrCat(ending.out, said,
                        ending.kind == Ending::Kind::kTimedOut ? "Its time ran out." : ""));
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_IN_CHILD_H_
