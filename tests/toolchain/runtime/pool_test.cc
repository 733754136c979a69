// Whatever happens to one writer, the counts that others have stored stay readable.

#include <random>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

class PoolTest : public RuntimeTest {
 protected:
  void BuildWriters(const std::string& link = "-pie") const {
    Must("link=" + link + R"(
            $CC -I $SOURCE/include -fprofile-generate -mllvm -vp-counters-per-site=24 -fPIE -c $PROGRAMS/writer.c
            $CC $link -fprofile-generate writer.o -o stock
            $CC $link writer.o -o ours $RUNTIME)");
  }
};

struct Sweep {
  std::string name;
  std::string pattern;
  bool stored;  // Whether an earlier run has left counts in the file.
};

class SweepTest : public PoolTest, public testing::WithParamInterface<Sweep> {
 protected:
  Outcome RunWriter(const std::string& strace_options) const {
    // The variable makes a plain name append.
    return Run(absl::StrCat("rm -f *.profraw; cp -r stored/. .\n__LLVM_PROFILE_RT_INIT_ONCE=1 ",
                            "LLVM_PROFILE_FILE=", GetParam().pattern,
                            ".profraw timeout -s KILL 60 strace -o trace ", strace_options,
                            " ./ours 8"));
  }

  // "openat:when=3" for each system call that the runtime makes.
  std::vector<std::string> SystemCalls() const {
    std::map<std::string, int> seen;
    std::vector<std::string> calls;
    const std::string trace = folder_.Read("trace");
    for (const absl::string_view line : absl::StrSplit(trace, '\n')) {
      const std::string name(line.substr(0, line.find('(')));
      if (name == "exit_group") break;
      ++seen[name];
      if (seen.contains("sched_yield")) calls.push_back(absl::StrCat(name, ":when=", seen[name]));
    }
    return calls;
  }
};

TEST_P(SweepTest, FailingOrKillingEachSystemCallHarmsNothingStored) {
  // With fixed addresses, most faults leave the same bytes, which need to be judged only once.
  BuildWriters("-no-pie");
  Must("mkdir stored; LLVM_PROFILE_FILE=own.raw ./ours 8");
  if (GetParam().stored) {
    Must("LLVM_PROFILE_FILE=stored/" + GetParam().pattern + ".profraw ./ours 0");
  }
  Must("cp -r stored/. .");
  const CountTable before = AllCounts();
  const CountTable whole = Plus(before, CountsIn("own.raw"));
  ASSERT_EQ(RunWriter("").status, 0);
  ASSERT_EQ(AllCounts(), whole);

  const std::vector<std::string> calls = SystemCalls();
  ASSERT_GT(calls.size(), 10);
  std::set<std::pair<bool, std::string>> states;
  for (const std::string& call : calls) {
    for (const std::string fault : {":signal=KILL", ":error=ENOSPC", "+:error=EIO"}) {
      // This one cannot fail.
      if (fault != ":signal=KILL" && absl::StartsWith(call, "getpid")) continue;
      SCOPED_TRACE(call + fault);
      const Outcome outcome = RunWriter("-e inject=" + call + fault);
      ASSERT_EQ(outcome.status, fault == ":signal=KILL" ? 137 : 0) << outcome;
      const bool claims_success = outcome.status == 0 && !absl::StrContains(outcome.err, "error:");
      std::string bytes;
      for (const std::string& file : Profiles()) bytes += folder_.Read(file);
      if (!states.emplace(claims_success, bytes).second) continue;
      const CountTable after = AllCounts();
      ASSERT_EQ(Shortfall(after, claims_success ? whole : before), "");
      ASSERT_EQ(Shortfall(whole, after), "");
      if (bytes.empty()) continue;
      // LLVM reads what is left, and the next run adds to it.
      EXPECT_EQ(
          Run(absl::StrCat("$PROFDATA merge *.profraw -o merged; __LLVM_PROFILE_RT_INIT_ONCE=1 "
                           "LLVM_PROFILE_FILE=",
                           GetParam().pattern, ".profraw ./ours 8"))
              .err,
          "");
      ASSERT_TRUE(AllCounts() == Plus(after, CountsIn("own.raw")));
    }
  }
  EXPECT_GE(states.size(), 5);
}

INSTANTIATE_TEST_SUITE_P(Writes, SweepTest,
                         testing::Values(Sweep{"NewPool", "%m", false}, Sweep{"Merge", "%m", true},
                                         Sweep{"Append", "a", true},
                                         Sweep{"Continuous", "%c%m", false}),
                         [](const auto& it) { return it.param.name; });

TEST_F(PoolTest, SixtyFourWritersWithRandomKillsLoseNothingWritten) {
  BuildWriters();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::string script = "export LLVM_PROFILE_FILE=%2m.profraw\n";
  for (int writer = 0; writer < 64; ++writer) {
    absl::StrAppend(&script, "./ours ", random() % 64, " 3 ",
                    writer % 4 == 0 ? "" : absl::StrCat(1 + random() % 5000), " &\n");
  }
  // Alone, a writer spends its time in the write instead of waiting for the lock.
  script += "wait\n";
  for (int writer = 0; writer < 64; ++writer) {
    absl::StrAppend(&script, "LLVM_PROFILE_FILE=", writer / 4, "-%m.profraw ./ours ", 16 * writer,
                    " 1 ", 1 + random() % 1500, " || true\n");
  }
  const uint64_t written = Must(script).size();
  CountTable counts = AllCounts();
  EXPECT_GE(written, 64 * 2);
  EXPECT_GE(counts["work#1"], written);
  EXPECT_LE(counts["work#1"], 64 * 4);
  std::map<std::string, uint64_t> calls_at_site;
  for (const auto& [key, count] : counts) {
    if (absl::StrContains(key, ";caller")) {
      if (!absl::StrContains(key, '#')) calls_at_site[key.substr(0, key.rfind('/'))] += count;
    }
  }
  EXPECT_EQ(calls_at_site.size(), 32 * 8);
  for (const auto& [site, calls] : calls_at_site) EXPECT_GE(calls, 16 * written) << site;
  Must("$PROFDATA merge *.profraw -o merged");
}

TEST_F(PoolTest, StockWritersAndOursTakeTurnsOnOneFile) {
  BuildWriters();
  const Outcome outcome =
      Run("export LLVM_PROFILE_FILE=%m.profraw; for i in {1..16}; do ./ours $i & ./stock $i & "
          "done; wait");
  EXPECT_FALSE(absl::StrContains(outcome.err, "rror")) << outcome;
  EXPECT_EQ(Profiles().size(), 1);
  EXPECT_EQ(AllCounts()["work#1"], 32);
}

TEST_F(PoolTest, CallTargetsKeepTheirNamesWhenAddressesChange) {
  BuildWriters();
  Must(
      "for seed in 0 5; do LLVM_PROFILE_FILE=$seed.raw ./ours $seed; done\n"
      "export LLVM_PROFILE_FILE=%m.profraw; ./stock 0; ./ours 5");
  EXPECT_TRUE(AllCounts() == Plus(CountsIn("0.raw"), CountsIn("5.raw")));
}

TEST_F(PoolTest, DamagedPoolIsLeftAloneAndOneFileBesideItTakesTheCounts) {
  Build("int main(void) { run(10); }");
  Must("LLVM_PROFILE_FILE=%m.profraw ./app");
  const std::string pool = Profiles()[0];
  const std::string beside = pool.substr(0, pool.size() - 8) + ".1.profraw";
  const std::string good = folder_.Read(pool);
  const auto changed = [&](size_t offset) {
    std::string bytes = good;
    bytes[offset] ^= 1;
    return bytes;
  };
  const std::pair<std::string, std::string> cases[] = {
      {good.substr(0, 200), "it is cut short"},
      {changed(0), "it is not a raw profile"},
      {changed(8), "it has another raw version or kind of instrumentation"},
      {changed(24), "its sections have other sizes than this program's"},
      {changed(128 + 32 + 8), "its functions are not this program's"},
      {changed(good.size() - 9), "its names are not this program's"},
  };
  for (const auto& [bytes, reason] : cases) {
    folder_.Write(pool, bytes);
    EXPECT_EQ(
        Run("rm -f *.1.profraw; export LLVM_PROFILE_FILE=%m.profraw; ./app 2>/dev/null; ./app").err,
        absl::StrCat("profvet runtime: warning: left ", pool, " alone, since ", reason,
                     "; this run's counts are in ", beside, "\n"));
    EXPECT_EQ(folder_.Read(pool), bytes);
    EXPECT_EQ(CountsIn(beside)["work#0"], 20);
  }
}

TEST_F(PoolTest, DamageBetweenTwoWritesOfOneProcessIsNoticed) {
  Build(R"(
    int main(void) {
      run(100);
      __llvm_profile_write_file();
      usleep(20000);  // Past a tick of the file system's clock.
      CHECK(pwrite(open(__llvm_profile_get_filename(), O_WRONLY), "damage", 6, 128 + 32 + 8) == 6);
      run(10);
    })");
  const Outcome outcome = Run("LLVM_PROFILE_FILE=%m.profraw ./app");
  EXPECT_TRUE(absl::StrContains(outcome.err, "its functions are not this program's")) << outcome;
}

TEST_F(PoolTest, EachTemporalRunKeepsItsTrace) {
  Build("int main(void) { run(10); }", "-fprofile-generate -mllvm -pgo-temporal-instrumentation");
  Run("export LLVM_PROFILE_FILE=%m.profraw; ./app; ./app; ./app");
  EXPECT_EQ(Calls(), "30");
  EXPECT_EQ(Must("$PROFDATA merge --text *.profraw | grep -c '^main,run,work,'"), "3\n");
}

TEST_F(PoolTest, WriterThatWaitedForARemovedPoolMakesANewOne) {
  Build(R"(
    int main(void) {
      const char* name = __llvm_profile_get_filename();
      int fd = open(name, O_RDWR | O_CREAT, 0666);
      struct stat file;
      CHECK(lockf(fd, F_LOCK, 0) == 0 && fstat(fd, &file) == 0);
      if (fork() == 0) { run(10); return 0; }
      char command[99];
      sprintf(command, "until grep -q -- '->.*:%lu ' /proc/locks; do sleep 0.01; done", file.st_ino);
      CHECK(system(command) == 0 && unlink(name) == 0 && close(fd) == 0);
      wait(NULL);
      _exit(0);
    })");
  Must("LLVM_PROFILE_FILE=%m.profraw ./app");
  EXPECT_EQ(Calls(), "10");
}

}  // namespace
}  // namespace profvet
