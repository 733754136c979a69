// Property: any bytes, read as the state of `profvet collect`, give a state or a finding. An
// accepted state names no file outside its folder, and is the same once it is written and read
// again.

#include "absl/strings/match.h"
#include "collect/state.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::collect_state {
namespace {

collect::State SomeState(Random& random) {
  collect::State state{.next_number = random.Interesting(),
                       .files = random.Interesting(),
                       .counts = static_cast<double>(random.Interesting()),
                       .largest = static_cast<double>(random.Interesting()),
                       .finished = random.OneIn(2)};
  for (uint64_t left = random.Below(5); left > 0; --left) {
    (random.OneIn(2) ? state.parts : state.spent)
        .insert("1" + random.String(random.Below(8), "2-.sum \\#\n\xff"));
  }
  return state;
}

void CheckKnown(Random random) {
  const collect::State state = SomeState(random);
  std::string text = collect::EncodeState(state);
  Require(RequireOk(collect::DecodeState(text), "a state is read") == state,
          "a state comes back with each field");
  Require(!collect::DecodeState(text.substr(0, random.Below(text.size() - 1))).ok(),
          "a cut state is refused");
  text.insert(text.size() - 4, random.Pick({"part a\n", "spent 1\\0\n", "part 1\\q\n", "files x\n",
                                            "counts -1\n", "largest inf\n", "other 1\n"}));
  Require(!collect::DecodeState(text).ok(), "a bad line is refused");
}

void Check(Bytes file) {
  CheckKnown(Random::Replaying(file.substr(file.size() / 2)));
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

std::string Generate(Random& random) { return collect::EncodeState(SomeState(random)); }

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
