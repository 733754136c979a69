// Fails each allocation, each start of a thread or process, and each new descriptor in turn, once
// and for good. Every run must give the right result, or an `out-of-resources` finding and no
// output.

#include <gmock/gmock.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "os/child.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"
#include "tests/toolchain/resources/plan.h"

namespace profvet {
namespace {

struct Job {
  const char* name;
  const char* words;  // The output, if there is one, is out/result.
  int failure_status;
};

// The lenient modes are the ones in which a shortage could pass for a bad input.
constexpr Job kJobs[] = {
    {"merge", "merge -j2 --failure-mode=all runs a.profdata a.proftext -o out/result", 1},
    {"piped_merge", "merge -j2 a.profdata a.proftext -o -", 1},
    {"salvaging_merge", "merge -j2 --salvage runs cut.profraw -o out/result", 1},
    {"sample_merge", "merge --sample -j2 --failure-mode=all a.prof b.prof -o out/result", 1},
    {"check", "check -j2 --binary a runs a.prof", 2},
    {"collect", "collect -o out/result --inbox=out -- ./a", 2},
    {"audit", "audit --recover out/result -- ./a", 2},
    {"audit_sites", "audit --max-lost-lines=9 --write-baseline out/result -- ./quits", 2},
};

struct Trial {
  Plan plan;  // As the run left it.
  Ending ending;
  std::optional<std::string> output;
  bool left_temporary = false;
};

class Sweep : public testing::TestWithParam<std::tuple<Job, Resource>> {
 protected:
  void SetUp() override {
    space_.Must(R"(
      clang-22 -shared -fPIC -O1 "$SOURCE/tests/toolchain/resources/fail_nth.c" -o fail_nth.so
      echo 'int main(void) { return 0; }' >a.c
      clang-22 -fprofile-instr-generate a.c -o a
      echo 'void _exit(int); int main(void) { _exit(0); }' >quits.c
      clang-22 -fprofile-instr-generate -fcoverage-mapping quits.c -o quits
      LLVM_PROFILE_FILE=runs/1.profraw ./a
      cp runs/1.profraw runs/2.profraw
      head -c -8 runs/1.profraw >cut.profraw
      profvet merge runs -o a.profdata
      profvet merge runs --text -o a.proftext
      printf 'main:10:1\n 1: 10\n' | tee a.prof >b.prof)");
  }

  const Job& job() const { return std::get<Job>(GetParam()); }

  Trial Try(long first_to_fail, bool for_good) const {
    std::filesystem::remove_all(space_.Path("out"));
    std::filesystem::create_directory(space_.Path("out"));
    Trial trial{{std::get<Resource>(GetParam()), first_to_fail, for_good}};
    space_.Write("plan", {reinterpret_cast<const char*>(&trial.plan), sizeof(Plan)});
    std::vector<std::string> words = absl::StrSplit(absl::StrCat("profvet ", job().words), ' ');
    std::vector<char*> argv(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
    const std::string program = BuildRoot() + "/bin/profvet";
    trial.ending = Must(RunInChild([&] {
      setenv("LD_PRELOAD", space_.Path("fail_nth.so").c_str(), 1);
      setenv("FAIL_NTH_PLAN", "plan", 1);
      setenv("LLVM_PROFILE_FILE", "out/a.profraw", 1);
      if (chdir(space_.Path("").c_str()) == 0) execv(program.c_str(), argv.data());
      abort();
    }));
    std::memcpy(&trial.plan, space_.Read("plan").data(), sizeof(Plan));
    if (space_.Exists("out/result")) trial.output = space_.Read("out/result");
    for (const auto& entry : std::filesystem::directory_iterator(space_.Path("out"))) {
      trial.left_temporary |= absl::StartsWith(entry.path().filename().string(), ".profvet-");
    }
    return trial;
  }

  // Empty if the run kept the promise.
  std::string FaultOf(const Trial& trial, const Trial& right) const {
    const Ending& ending = trial.ending;
    if (ending.kind != Ending::Kind::kExited) return absl::StrCat("signal or hang ", ending.code);
    if (trial.left_temporary) return "a temporary file is left";
    if (ending.code == 0) {
      return trial.output == right.output && ending.out == right.ending.out ? "" : "a wrong result";
    }
    if (!absl::StrContains(ending.err + ending.out, "[out-of-resources]")) return "wrong blame";
    if (trial.output || absl::StrContains(ending.out, "lprofi")) return "an output after a failure";
    return ending.code == job().failure_status ? "" : absl::StrCat("status ", ending.code);
  }

  Workspace space_;
};

TEST_P(Sweep, GivesTheRightResultOrAFindingAndNoOutput) {
  const Trial right = Try(LONG_MAX, false);
  ASSERT_TRUE(right.ending.succeeded()) << right.ending.err;
  ASSERT_EQ(right.output.has_value(), absl::StrContains(job().words, "out/result"));
  ASSERT_GT(right.plan.calls, 0);
  RecordProperty("calls", right.plan.calls);

  std::map<std::string, std::string> examples;  // By fault and first line of the message.
  for (long call = 1; call <= right.plan.calls; ++call) {
    for (const bool for_good : {true, false}) {
      const Trial trial = Try(call, for_good);
      if (const std::string fault = FaultOf(trial, right); !fault.empty() && examples.size() < 10) {
        const std::string said = trial.ending.err + trial.ending.out;
        examples.emplace(
            fault + said.substr(0, 30),
            absl::StrCat(fault, " when call ", call, " of ", right.plan.calls,
                         for_good ? " and all later ones fail:\n" : " fails:\n", said));
      }
      // If no later call was made, failing just this one would be the same run again.
      if (trial.plan.failures <= 1) break;
    }
  }
  for (const auto& [kind, example] : examples) ADD_FAILURE() << example;
}

std::string NameOfSweep(const testing::TestParamInfo<Sweep::ParamType>& info) {
  constexpr const char* kResources[] = {"memory", "threads", "descriptors"};
  return absl::StrCat(std::get<Job>(info.param).name, "_",
                      kResources[std::get<Resource>(info.param)]);
}

INSTANTIATE_TEST_SUITE_P(Commands, Sweep,
                         testing::Combine(testing::ValuesIn(kJobs),
                                          testing::Values(kMemory, kThreads, kDescriptors)),
                         NameOfSweep);

}  // namespace
}  // namespace profvet
