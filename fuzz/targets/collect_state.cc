// Property: any bytes, read as the state of `profvet collect`, give a state or a finding. An
// accepted state names no file outside its folder, and is the same once it is written and read
// again.

#include "absl/strings/match.h"
#include "collect/state.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::collect_state {
namespace {

void Check(Bytes file) {
  const Result<collect::State> state = collect::DecodeState(file);
  if (!state.ok()) return;
  for (const auto* names : {&state->parts, &state->spent}) {
    for (const std::string& name : *names) {
      Require(!absl::StrContains(name, '/') && name != "..", "a name stays in the folder");
    }
  }
  const Result<collect::State> again = collect::DecodeState(collect::EncodeState(*state));
  Require(again.ok() && *again == *state, "a state survives being written");
}

std::string Generate(Random& random) {
  collect::State state{.next_number = random.Interesting(),
                       .files = random.Interesting(),
                       .counts = static_cast<double>(random.Interesting()),
                       .finished = random.OneIn(2)};
  while (!random.OneIn(4)) {
    (random.OneIn(2) ? state.parts : state.spent)
        .insert("1" + random.String(random.Below(8), "2-.sum \\#\n\xff"));
  }
  return collect::EncodeState(state);
}

const Registration kTarget({
    .name = "collect_state",
    .covers = "lib/collect/state",
    .run = Check,
    .generate = Generate,
    .dictionary = {"part ", "spent ", "largest ", "end\n", "\\057", "/.."},
    .largest_input = 512,
});

}  // namespace
}  // namespace profvet::fuzz::collect_state
