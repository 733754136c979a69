// PROFVET_LOG, as `profvet audit --from-log` judges it.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

class LogTest : public RuntimeTest {
 protected:
  Outcome AuditScenario(const std::string& name) const {
    return Run(absl::StrCat("rm -f log *.profraw; run=$SOURCE/corpus/scenarios/run\n$run build ",
                            name, " $RUNTIME\nPROFVET_LOG=log $run exec ", name,
                            "\nprofvet audit --from-log log 2>&1"));
  }
};

TEST_F(LogTest, HealthyRunIsCleanWithEveryKindOfName) {
  BuildLibrary("__attribute__((destructor)) void last(void) { lib_work(); }");
  Build(R"(
    __attribute__((destructor)) void finish(void) { run(1); }
    int main(void) {
      run(100), lib_work();
      if (fork() == 0) { run(10); return 0; }
      wait(NULL);
      __llvm_profile_write_file();
      run(1);
    })",
        "./lib.so");
  for (const char* pattern : {"a", "%p", "%m", "a%c", "%c%m", "%c%p"}) {
    const Outcome outcome =
        Run(absl::StrCat("rm -f log *.profraw; PROFVET_LOG=log LLVM_PROFILE_FILE=", pattern,
                         ".profraw ./app\nprofvet audit --from-log log --recover recovered 2>&1"));
    EXPECT_EQ(outcome.status, 0) << pattern << outcome;
    EXPECT_FALSE(absl::StrContains(outcome.out, "warning")) << pattern << outcome;
    EXPECT_EQ(CountsIn("recovered")["work#0"], 113) << pattern;
    EXPECT_EQ(CountsIn("recovered"), AllCounts()) << pattern;
  }
  EXPECT_EQ(Must("profvet check --binary app --binary lib.so *.profraw 2>&1 | grep -c -e 'error:' "
                 "-e 'warning:' || true"),
            "0\n");
}

TEST_F(LogTest, FaultsThatNoRuntimeCanPreventAreFound) {
  const std::pair<const char*, const char*> cases[] = {
      {"exit_immediate", "lost-to-exit"},      {"corrupt_file_counter", "changed-on-file"},
      {"dump_then_work", "earned-after-dump"}, {"reset_unwritten", "lost-to-reset"},
      {"continuous_unlinked", "file-removed"},
  };
  for (const auto& [scenario, rule] : cases) {
    const Outcome outcome = AuditScenario(scenario);
    EXPECT_TRUE(absl::StrContains(outcome.out, rule)) << scenario << outcome;
  }
}

TEST_F(LogTest, SelectedCountersAreLoggedInMemoryAndOnFile) {
  Build("int main(int argc, char** argv) { run(atoi(argv[1])); }");
  const std::string logged = Must(R"sh(
    export PROFVET_LOG=log PROFVET_LOG_FUNCTIONS=absent,work
    export LLVM_PROFILE_FILE=$'%m "\t\xff\xc3\xa9.profraw'
    ./app 100; ./app 10
    jq -c 'select(.event == "counter") | [.function, .value, .value_before, .value_after]' log
    offset=$(jq 'select(.event == "counter").offset' log | uniq)
    od -An -t u8 -N 8 -j "$offset" *.profraw | tr -d ' '
    profvet audit --from-log log >/dev/null 2>&1)sh");
  EXPECT_EQ(logged, "[\"work\",100,0,100]\n[\"work\",10,100,110]\n110\n");
}

TEST_F(LogTest, AMappedFileIsNotTakenForRemovedAfterChdir) {
  Build("int main(void) { run(10); return chdir(\"/\"); }");
  Must("PROFVET_LOG=log LLVM_PROFILE_FILE=a%c.profraw ./app; profvet audit --from-log log");
  EXPECT_EQ(Must("tail -n 1 log | jq -r .event"), "unload\n");
}

TEST_F(LogTest, AProfileStillWaitsForTheReaderOfItsPipe) {
  Build("int main(void) { run(10); }");
  Must(R"sh(
    mkfifo pipe
    PROFVET_LOG=log LLVM_PROFILE_FILE=pipe ./app &
    until grep -qs '"open"' log; do sleep 0.05; done
    sleep 0.2  # A runtime that does not wait is gone by now.
    timeout 60 cat pipe >a.profraw
    wait)sh");
  EXPECT_EQ(Calls(), "10");
}

TEST_F(LogTest, LogThatCannotBeWrittenNeverHarmsTheProgram) {
  Build("int main(void) { run(10); }");
  for (const char* setup : {"log=absent/log", "log=.", "log=/dev/full", "log=fifo; mkfifo fifo",
                            "log=big; truncate -s 1M big; ulimit -f 100"}) {
    const Outcome outcome = Run(absl::StrCat(setup, "; PROFVET_LOG=$log ./app"));
    EXPECT_EQ(outcome.status, 0) << setup;
    EXPECT_TRUE(absl::StartsWith(outcome.err, "profvet runtime: warning: cannot write the log"))
        << outcome;
    EXPECT_EQ(Calls(), "10") << setup;
  }
}

}  // namespace
}  // namespace profvet
