// Each program uses only some of the actions. With all of them in each, a runtime's commonest fault
// would hide the others, and resets and kills would excuse most counts.

#include <algorithm>
#include <csignal>

#include "absl/strings/string_view.h"
#include "fuzz/programs/program.h"

namespace profvet::fuzz::programs {
namespace {

// These two are as in player/journal.h.
constexpr int kModules = 3;
constexpr int kFunctions = 16;
constexpr size_t kEnoughSteps = 50;
constexpr int kDeepestBody = 4;

using Actions = std::vector<absl::string_view>;

class ProgramGenerator {
 public:
  ProgramGenerator(Random& random, Check check) : random_(random) {
    Actions optional = {"write", "vfork", "exec", "thread", "signal", "kill", "quit", "pause"};
    if (check != Check::kFdr) optional.insert(optional.end(), {"dump", "reset", "open"});
    // Another name would lead out of the collector's inbox.
    if (check == Check::kRuntime || check == Check::kRecover) optional.emplace_back("rename");
    for (const absl::string_view action : optional) {
      if (random.OneIn(2)) enabled_.push_back(action);
    }
    if (!random.OneIn(4)) enabled_.emplace_back("fork");
    if (IsEnabled("open")) enabled_.emplace_back("close");
  }

  std::vector<Step> Generate() && {
    AddProcess(0, {0});
    return std::move(steps_);
  }

 private:
  // The modules that have been opened, as far as one body knows.
  using Modules = std::vector<int>;

  bool IsEnabled(absl::string_view action) const { return std::ranges::count(enabled_, action); }

  // Naming an action twice makes it twice as likely.
  void AddSome(int depth, Modules& modules, int most, Actions actions) {
    std::erase_if(actions, [&](absl::string_view action) { return !IsEnabled(action); });
    for (int left = random_.Between(1, most); left > 0 && !actions.empty(); --left) {
      Add(random_.Pick(actions), depth, modules);
    }
  }

  void AddAny(int depth, Modules& modules) {
    AddSome(depth, modules, depth == 0 ? 12 : 5,
            {"count",  "count",  "count",  "count",  "count", "write", "write", "dump",
             "reset",  "rename", "open",   "open",   "close", "fork",  "fork",  "vfork",
             "thread", "thread", "signal", "signal", "wait",  "pause", "kill"});
  }

  void AddProcess(int depth, Modules modules) {
    AddAny(depth, modules);
    // A signal or a kill that comes now may fall into the last write.
    if (random_.OneIn(2)) AddSome(depth, modules, 1, {"wait", "signal", "kill"});
    if (random_.OneIn(3)) AddSome(depth, modules, 1, {"quit", "exec"});
  }

  void AddBody(const Step& step, Modules modules) {
    const int depth = step.depth + 1;
    if (step.action == "fork") AddProcess(depth, modules);
    if (step.action == "exec") AddProcess(depth, {0});
    if (step.action == "vfork") {
      AddSome(depth, modules, 2, {"count"});
      if (!random_.OneIn(3)) Add("exec", depth, modules);
    }
    // libc's fork and dlopen need a large stack, and cannot be called from a handler.
    if (step.action == "thread" && step.small_stack) {
      AddSome(depth, modules, 4, {"count", "count", "write", "dump", "reset"});
    } else if (step.action == "thread") {
      AddAny(depth, modules);
      if (random_.OneIn(8)) AddSome(depth, modules, 1, {"exit", "quit", "exec"});
    } else if (step.action == "signal") {
      AddSome(depth, modules, 3, {"count", "count", "write", "dump"});
      if (random_.OneIn(4)) AddSome(depth, modules, 1, {"exit", "quit"});
    }
  }

  void Add(absl::string_view action, int depth, Modules& modules) {
    const auto is_one_of = [&](const Actions& some) {
      return std::ranges::count(some, action) > 0;
    };
    const bool has_body = is_one_of({"fork", "vfork", "exec", "thread", "signal"});
    if (has_body && (depth >= kDeepestBody || steps_.size() >= kEnoughSteps)) return;
    Step step{std::string(action), depth};
    if (is_one_of({"count", "write", "dump", "reset", "rename"})) {
      step.module = random_.Pick(modules);
    } else if (action == "open") {
      modules.push_back(step.module = random_.Between(1, kModules - 1));
    } else if (action == "close") {
      step.module = random_.Pick(modules);
      if (step.module == 0) return;
      std::erase(modules, step.module);
    }
    if (action == "count") {
      if (functions_used_[step.module] == kFunctions) return;
      step.function = functions_used_[step.module]++;
      step.calls = random_.Between(1, random_.Pick({10, 10, 2000}));
    }
    if (is_one_of({"signal", "pause", "kill"})) {
      step.delay = random_.Below(random_.Pick({1, 30, 100, 300, 1000, 3000}));
    }
    if (action == "kill") step.signal = random_.Pick({SIGKILL, SIGTERM});
    step.small_stack = is_one_of({"thread", "signal"}) && random_.OneIn(3);
    steps_.push_back(step);
    AddBody(step, modules);
  }

  Random& random_;
  Actions enabled_ = {"count", "wait", "exit"};
  int functions_used_[kModules] = {};
  std::vector<Step> steps_;
};

}  // namespace

Program GenerateProgram(Random& random, Check check, bool may_be_continuous) {
  return {.check = check,
          .pattern = check == Check::kCollect
                         ? random.Pick({"%p", "%p-%m"})
                         : random.Pick({"one", "%p", "%m", "%2m", "%p-%m", "new/%h-%m"}),
          .continuous = may_be_continuous && random.OneIn(3),
          .steps = ProgramGenerator(random, check).Generate()};
}

}  // namespace profvet::fuzz::programs
