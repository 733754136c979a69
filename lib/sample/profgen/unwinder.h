// Turns samples into counts of ranges and branches, each under the call stack that it ran with.
//
// A sample has the stack of one moment, and the latest taken branches before it. Between two
// branches the processor ran straight through a range. Going back through the branches, a return
// puts a frame back on the stack and a call takes one off, which gives the stack of each range:
//
//   stack: main+9      branches, newest first:  f+8 -> g+0 (jump)   main+9 -> f+0 (call)
//   counts: [main+9] branch f+8 -> g+0, range f+0 to f+8;  [] branch main+9 -> f+0
//
// Undoing a branch is a pure function of the stack, the branch, and the source of the branch after
// it. Such a step is worked out once; from then on it costs one look-up in a table that counts it.

#ifndef PROFVET_SAMPLE_PROFGEN_UNWINDER_H_
#define PROFVET_SAMPLE_PROFGEN_UNWINDER_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sample/profgen/code.h"
#include "sample/profgen/script.h"

namespace profvet::sample::profgen {

// A range from one instruction to another, both included; or a taken branch.
struct Counted {
  uint64_t from = 0;
  uint64_t to = 0;
  uint64_t count = 0;

  std::pair<uint64_t, uint64_t> key() const { return {from, to}; }
  bool operator==(const Counted&) const = default;
};

// How well the sampled branches fit the program's code.
struct Fit {
  void Add(const Fit& other);

  uint64_t branches_from_code = 0;
  uint64_t misplaced_branches = 0;  // Of those, the ones that start at no branch instruction.
  uint64_t ranges = 0;
  uint64_t impossible_ranges = 0;  // Of those, the ones that cannot have run, and are left out.

  bool operator==(const Fit&) const = default;
};

struct Unwound {
  // Stack 0 is empty, and any other adds one call to an earlier one.
  struct Stack {
    uint32_t callers = 0;
    uint64_t call = kExternal;
  };
  struct Entry {
    uint32_t stack = 0;
    Counted counted;
  };

  // The calls that a stack has made since it last came from outside the program, outermost first.
  void CallsOf(uint32_t stack, std::vector<uint64_t>& calls) const;

  std::vector<Stack> stacks;
  std::vector<Entry> ranges;  // In any order, and with repeats. So are the branches.
  std::vector<Entry> branches;
  Fit fit;
};

// What became of a sample.
enum class Fate : uint8_t {
  kUsed,
  kDamaged,
  kNoBranches,
  kOtherProcess,
  kOtherBuild,
  kOutsideProgram,
  kNoStack,
  kPrologueOrEpilogue,
};
inline constexpr size_t kFates = static_cast<size_t>(Fate::kPrologueOrEpilogue) + 1;

enum class StackUse : uint8_t {
  kNone,
  kOnlyToFilter,  // Samples are dropped as for kContexts, but all counts have the empty stack.
  kContexts,
};

// Each thread needs its own.
class Unwinder {
 public:
  Unwinder(const Code& code, StackUse stack_use);

  // `sample` must have been seen at least once. `bias` is that of its Placement.
  Fate Add(const RawSample& sample, uint64_t bias);

  // The distinct steps and stacks that are held, which is what takes memory.
  size_t size() const { return steps_used_ + stacks_.size(); }
  // The counts since the last call.
  Unwound Take();

 private:
  // An address less the start of the code.
  using Offset = uint32_t;
  static constexpr Offset kOutside = UINT32_MAX;
  static constexpr Offset kNoBranch = UINT32_MAX - 1;
  static constexpr uint32_t kEmptyStack = 0;
  // An empty stack that stays empty: the branches have stopped making sense.
  static constexpr uint32_t kLostStack = 1;

  struct State {
    uint32_t stack = kEmptyStack;
    Offset newer_source = kNoBranch;  // Of the branch that was undone last.

    bool operator==(const State&) const = default;
  };

  struct Step {
    State before;
    Offset from = 0;
    Offset to = 0;
    State after;
    uint64_t count = 0;  // 0 in a free slot.
  };

  struct Effect {
    State after;
    bool has_range = false;
    bool range_ran = false;
    bool has_branch = false;
  };

  Offset OffsetOf(uint64_t address, uint64_t start) const {
    return address - start < extent_.size ? address - start : kOutside;
  }
  uint64_t AddressOf(Offset offset) const;
  Code::Point PointAt(Offset offset);
  bool FallsThrough(Offset start, Offset end);
  bool InPrologueOrEpilogue(Offset offset);

  uint32_t Push(uint32_t stack, uint64_t call);
  uint32_t PushFrame(uint32_t stack, Offset return_address);
  uint32_t CallersOf(const RawSample& sample, uint64_t start);
  Effect Undo(State state, Offset from, Offset to);
  uint32_t StackBefore(uint32_t stack, Offset from, Offset to);

  Step& SlotFor(State before, Offset from, Offset to);
  State AddStep(Step step);
  void Forget();

  const Code& code_;
  program::AddressRange extent_;
  StackUse stack_use_;
  std::vector<Step> steps_;  // Open addressing; the size is a power of two.
  size_t steps_used_ = 0;
  std::vector<Unwound::Stack> stacks_;
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, uint32_t> stack_after_call_;
  absl::flat_hash_map<uint64_t, uint32_t> stack_after_frame_;
  absl::flat_hash_map<Offset, Code::Point> points_;
  absl::flat_hash_map<uint64_t, bool> falls_through_;
  absl::flat_hash_map<Offset, bool> in_prologue_or_epilogue_;
};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_UNWINDER_H_
