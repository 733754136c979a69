// Property: whichever system call of a write fails, and wherever a signal or a kill comes, the
// files stay readable with all that they held. A failure is reported with its cause, and the next
// write stores each count once.

#include "fuzz/harness/in_child.h"
#include "fuzz/loaded/run.h"

namespace profvet::fuzz::runtime_faults {
namespace {

void Check(Bytes input) {
  CheckInChild(input, [](Random& random, const std::string& root, const MemoryFile& messages) {
    runtime_calls::Setting setting = runtime_calls::EnterSetting(random, root);
    for (const bool is_first : {true, false}) {
      runtime_calls::Run(setting, random, messages).PlayFaults(is_first);
    }
  });
}

const Registration kTarget({
    .name = "runtime_faults",
    .covers = "lib/runtime/",
    .run = Check,
    .generate = GenerateSeed,
    .largest_input = 8,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_faults
