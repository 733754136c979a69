// Property: for any calls of the runtime's functions, in a module and the children that it forks,
// the files, buffers, answers, messages and log are those that docs/runtime.md describes. The
// module is linked with the real archives. Processes take turns, so every count is known exactly;
// `profvet fuzz --compiler` plays the races.

#include "fuzz/harness/in_child.h"
#include "fuzz/loaded/run.h"

namespace profvet::fuzz::runtime_calls {
namespace {

void Check(Bytes input) {
  CheckInChild(input, [](Random& random, const std::string& root, const MemoryFile& messages) {
    Setting setting = EnterSetting(random, root);
    Run(setting, random, messages).Play(true);
    if (random.OneIn(2)) Run(setting, random, messages).Play(false);
  });
}

const Registration kTarget({
    .name = "runtime_calls",
    .covers = "lib/runtime/",
    .run = Check,
    .generate = GenerateSeed,
    .largest_input = 8,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_calls
