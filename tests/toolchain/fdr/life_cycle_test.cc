// The logger in real processes: signals, threads, fork, crashes and the ways to start it.

#include <sstream>

#include "tests/toolchain/fdr/traced_program.h"

namespace profvet {
namespace {

using testing::HasSubstr;

class FdrProcess : public testing::Test, public TracedProgram {
 protected:
  using Workspace::Run;

  std::string CountCalls(const std::string& logs) const {
    return Must(
        "for log in " + logs +
        "; do profvet xray account --json $log | jq '[.functions[].count] | add'; done | sort -n");
  }
};

TEST_F(FdrProcess, EventsFromSignalHandlersAreLoggedOrCounted) {
  const Outcome outcome = Run(Command("signals", "buffer_size=65536 buffer_max=10000"));
  ASSERT_EQ(outcome.status, 0) << outcome;
  uint64_t calls = 0;
  uint64_t dropped = 0;
  std::istringstream(outcome.out) >> calls >> dropped;
  EXPECT_THAT(outcome.err, HasSubstr(absl::StrCat("dropped ", dropped, " events: from signal")));
  EXPECT_EQ(CountCalls("xray-log.*"), absl::StrCat(calls - dropped / 2, "\n"));
  EXPECT_THAT(Must("profvet check xray-log.*"), HasSubstr(absl::StrCat("dropped ", dropped)));
}

TEST(FdrStack, AnEventAndAFlushFitOnASmallSignalStack) {
  // The program's own calls are bound beforehand, which takes more stack than the logger does.
  const TracedProgram program(22, "-Wl,-z,now");
  size_t event = 0;
  size_t flush = 0;
  std::istringstream(program.Must(TracedProgram::Command("stack"))) >> event >> flush;
  EXPECT_GT(event, 0);
  EXPECT_LE(event, 1024);
  EXPECT_LE(flush, 1024);
  EXPECT_EQ(program.Must("profvet xray account --json xray-log.* | jq '.functions[].count'"),
            "1\n");
}

TEST_F(FdrProcess, EndingThreadsReturnTheirBuffers) {
  const Outcome outcome = Run(Command("threads 100", "buffer_max=2"));
  EXPECT_EQ(outcome.err, "");
  Must("rm xray-log.*; " + Command("threads 100", "buffer_max=400"));
  EXPECT_EQ(CountCalls("xray-log.*"), "400\n");
}

TEST_F(FdrProcess, AChildHasItsOwnLog) {
  for (const std::string config : {"file_backed=false", "file_backed=true"}) {
    Must("rm -f xray-log.*; " + Command("fork", config));
    EXPECT_EQ(CountCalls("xray-log.*"), "21\n500\n") << config;
    EXPECT_EQ(Must("profvet salvage -o both xray-log.* > /dev/null\n"
                   "profvet xray convert both | jq '[.traceEvents[].pid] | unique | length'"),
              "2\n");
  }
}

TEST_F(FdrProcess, FlushesAndRestartsWhileThreadsRun) {
  Must(Command("restarts 9", "buffer_size=512 buffer_max=16"));
  EXPECT_EQ(Must("profvet check xray-log.*"), "checked 10 files: no findings\n");
}

TEST_F(FdrProcess, SalvageRecoversTheLastMomentsBeforeSigkill) {
  EXPECT_EQ(Run(Command("killed", "file_backed=true buffer_size=512 buffer_max=16")).status, 137);
  Must("profvet salvage -o log xray-log.traced.*.ring; llvm-xray-22 fdr-dump --verify log");
  EXPECT_EQ(Must("profvet check log"), "checked 1 file: no findings\n");
  EXPECT_THAT(Must("llvm-xray-22 convert -f yaml -y -m traced log"),
              HasSubstr("'WithArgument(long)', args: [ 4242 ]"));
}

TEST_F(FdrProcess, ACrashHandlerCanFlush) {
  Must(Command("crash"));
  EXPECT_EQ(CountCalls("xray-log.*"), "3\n");
}

TEST_F(FdrProcess, BuffersInMemoryEqualTheFile) {
  Must(Command("memory 100", "buffer_size=256") + " > buffers; cmp buffers xray-log.*");
  EXPECT_EQ(CountCalls("buffers"), "100\n");
  EXPECT_EQ(Must("rm xray-log.*; " + Command("memory 1", "no_file_flush=true") + " > buffers; ls"),
            "buffers\ntraced\n");
}

TEST_F(FdrProcess, DescriptorZeroServesLikeAnyOtherAndIsGivenBack) {
  EXPECT_EQ(Must(Command("closed-input", "file_backed=true") + " <&- 2>&1"), "");
  EXPECT_EQ(CountCalls("xray-log.* ring"), "3\n3\n");
}

TEST_F(FdrProcess, AFailedFlushSaysWhyAndCanBeRepeated) {
  const Outcome outcome = Run("XRAY_OPTIONS=xray_logfile_base=later/t. " + Command("retry"));
  EXPECT_THAT(outcome.err, testing::ContainsRegex("cannot create .*later/t.traced.*No such file"));
  EXPECT_EQ(CountCalls("later/t.traced.??????"), "3\n");

  const Outcome full = Run("trap '' XFSZ; ulimit -f 1; " + Command("memory 1000") + " > /dev/null");
  EXPECT_THAT(full.err, HasSubstr("File too large"));
  EXPECT_EQ(Must("ls"), "later\ntraced\n");
}

TEST_F(FdrProcess, AnInterruptedCloseNeitherCostsTheLogNorHidesAnError) {
  Must(
      "clang-22 -shared -fPIC \"$SOURCE\"/tests/toolchain/resources/interrupt_close.c -o close.so");
  const std::string command = "LD_PRELOAD=./close.so " + Command("memory 1000") + " > /dev/null";
  EXPECT_THAT(Run("trap '' XFSZ; ulimit -f 1; " + command).err, HasSubstr("File too large"));
  Must(command);
  EXPECT_EQ(CountCalls("xray-log.traced.*"), "1000\n");
}

TEST_F(FdrProcess, HasRealCpuNumbersAndTimeWithOrWithoutRseq) {
  for (const std::string rseq : {"1", "0"}) {
    std::istringstream naps(Must("rm -f xray-log.*; GLIBC_TUNABLES=glibc.pthread.rseq=" + rseq +
                                 " " + Command("cpus")));
    const double rate =
        std::stod(Must("profvet xray account --json xray-log.* | jq .ticks_per_second"));
    const std::vector<xray::Event> events = Decode().events;
    ASSERT_FALSE(events.empty());
    for (size_t i = 0; i < events.size(); i += 2) {
      int cpu = -1;
      double at_most = 0;
      naps >> cpu >> at_most;
      const double nanoseconds =
          static_cast<double>(events.at(i + 1).tsc - events[i].tsc) / rate * 1e9;
      EXPECT_EQ(events[i].cpu, cpu);
      EXPECT_GT(nanoseconds, 0.99 * 20e6);
      EXPECT_LT(nanoseconds, 1.01 * at_most);
    }
  }
}

TEST_F(FdrProcess, AnInjectedClockDecidesWrapsCpusAndErasing) {
  Must(Command("clock 5000000000"));
  const std::vector<xray::Event> events = Decode().events;
  ASSERT_EQ(events.size(), 6U);
  for (size_t i = 0; i < events.size(); ++i) {
    EXPECT_EQ(events[i].tsc, i * 5'000'000'000);
    EXPECT_EQ(events[i].cpu, i / 3);
  }
  // Only the call that changes CPU is kept.
  Must("rm xray-log.*; " + Command("clock 4", "func_duration_threshold_us=5"));
  EXPECT_EQ(CountCalls("xray-log.*"), "1\n");
}

TEST_F(FdrProcess, EventsArriveWithAnyStackAlignment) {
  EXPECT_THAT(Run(Command("alignments", "buffer_size=128")).err,
              HasSubstr("dropped 1 event: empty"));
  const std::vector<xray::Event> events = Decode().events;
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[1].data, "a payload that fills most of a small buffer");
}

class FdrFromEnvironment : public testing::TestWithParam<int> {};

INSTANTIATE_TEST_SUITE_P(Fdr, FdrFromEnvironment, testing::Values(14, 19, 22),
                         testing::PrintToStringParamName());

TEST_P(FdrFromEnvironment, NeedsNoChangeToTheSource) {
  const Workspace workspace;
  workspace.Write("plain.c",
                  "__attribute__((constructor)) void early(void) {}\n"
                  "void work(void) {}\n"
                  "int main(void) { work(); work(); }\n");
  workspace.Must(absl::StrCat("clang-", GetParam(), " $(profvet flags fdr) -fxray-modes=none ",
                              "-fxray-instruction-threshold=1 plain.c -o plain"));
  EXPECT_EQ(workspace.Must("./plain; ls"), "plain\nplain.c\n");
  EXPECT_EQ(workspace.Must(R"sh(
    XRAY_FDR_OPTIONS=func_duration_threshold_us=0 \
      XRAY_OPTIONS='xray_mode=profvet-fdr patch_premain=true xray_logfile_base=t.' ./plain
    profvet xray stack -m plain --all-stacks --aggregate-threads --aggregation-type=count t.plain.*
  )sh"),
            "early 1\nmain 1\nmain;work 2\n");

  const std::string start = "XRAY_OPTIONS=xray_mode=profvet-fdr ./plain";
  EXPECT_THAT(workspace.Run(start).err, HasSubstr("has no events; was the code patched"));
  const Outcome misspelt = workspace.Run("XRAY_FDR_OPTIONS=bufer_max=3 " + start);
  EXPECT_EQ(misspelt.status, 0);
  EXPECT_THAT(misspelt.err, HasSubstr("not started: the option 'bufer_max=3' is unknown"));
}

TEST(FdrArchive, NeedsOnlyLibcAndXray) {
  const Workspace workspace;
  const std::string undefined = workspace.Must(R"sh(
    ld -r --whole-archive "$BUILD"/lib/profvet/libprofvet_fdr.a -o all.o
    nm -u all.o
  )sh");
  EXPECT_THAT(undefined, HasSubstr("__xray_log_register_mode"));
  EXPECT_THAT(
      undefined,
      testing::Not(testing::ContainsRegex(" _Z|__cxa|__gxx|san_|alloc$|mutex|tls_get_addr")));
}

}  // namespace
}  // namespace profvet
