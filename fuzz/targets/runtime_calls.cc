// Property: for any calls of the runtime's functions, in a module and the children that it forks,
// the files, buffers, answers, messages and log are those that docs/runtime.md describes. The
// module is linked with the real archives. Processes take turns, so every count is known exactly;
// `profvet fuzz --compiler` plays the races.

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/run.h"
#include "fuzz/loaded/run.h"

namespace profvet::fuzz::runtime_calls {
namespace {

void PlayInChild(Random& random, const std::string& root, const MemoryFile& messages) {
  fcntl(messages.descriptor(), F_SETFL, O_APPEND);
  dup2(messages.descriptor(), STDERR_FILENO);
  setvbuf(stdout, nullptr, _IONBF, 0);
  umask(022);
  Setting setting = EnterSetting(random, root);
  Run(setting, random, messages).Play(true);
  if (random.OneIn(2)) Run(setting, random, messages).Play(false);
}

void Check(Bytes input) {
  // The engine sees nothing of what a child covers, so the input is only a seed.
  Random random(Random::Replaying(input).U64());
  const MemoryFile messages;
  Ending ending;
  {
    const Scratch scratch = MustMakeScratch();
    ending = RequireOk(RunInChild([&] { PlayInChild(random, scratch.folder(), messages); },
                                  {.time = std::chrono::seconds(20)}),
                       "a child can be started");
  }
  if (ending.succeeded()) return;
  const std::string said = messages.Read();
  const size_t mark = said.find(kViolationMark.data());
  const size_t start = mark + kViolationMark.size();
  Violated(mark == said.npos ? "the runtime neither crashes nor hangs"
                             : said.substr(start, said.find('\n', start) - start),
           ending.out + said);
}

const Registration kTarget({
    .name = "runtime_calls",
    .covers = "lib/runtime/",
    .run = Check,
    .largest_input = 8,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_calls
