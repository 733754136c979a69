// The logger against LLVM's reader, and the reader against LLVM's loggers and tools.

#include "fuzz/xray/log_builder.h"
#include "tests/toolchain/fdr/traced_program.h"

namespace profvet {
namespace {

using fuzz::FdrBuilder;
using testing::HasSubstr;

// `events` turns either tool's YAML into the lines that the traced program prints, by thread.
constexpr const char* kEventsFunction = R"sh(
events() {
  tr -d ",\"'" | awk '/kind:/ {
    delete f
    for (i = 1; i < NF; i++) f[$i] = $(i + 1)
    line = f["thread:"] " " f["kind:"]
    if (f["kind:"] == "typed-event") line = line " " f["type:"]
    if (f["kind:"] ~ /event/) line = line " " f["data:"]; else line = line " " f["func-id:"]
    if ("[" in f) line = line " " f["["]
    print line (TIMES ? " " f["tsc:"] " " f["cpu:"] " " f["process:"] : "")
  }' TIMES="${1:-}" | sort -s -k1,1n
}
)sh";

class EachClang : public testing::TestWithParam<int> {
 protected:
  static std::string Prelude() {
    return absl::StrCat(kEventsFunction, "xray=llvm-xray-", GetParam(), "\n");
  }
};

INSTANTIATE_TEST_SUITE_P(Fdr, EachClang, testing::Values(14, 19, 22),
                         testing::PrintToStringParamName());

TEST_P(EachClang, LlvmReadsWhatTheProgramDidAcrossThousandsOfBufferSwitches) {
  const TracedProgram program(GetParam(), "-DEVENTS");
  program.Must(TracedProgram::Command("walk 150", "buffer_size=160 buffer_max=10000") + " > made");
  EXPECT_GT(std::stoi(program.Must("profvet xray dump xray-log.* | grep -c NewBuffer")), 2000);
  EXPECT_THAT(program.Read("made"), HasSubstr("typed-event"));
  program.Must(Prelude() + R"sh(
    sort -s -k1,1n made > expected
    $xray fdr-dump --verify xray-log.* > /dev/null
    $xray convert -f yaml xray-log.* | events | diff expected - | head
    profvet xray convert -f yaml xray-log.* | events | diff expected - | head
    profvet check --fail-on=warning --binary traced xray-log.*
  )sh");
}

TEST_P(EachClang, StockLogsReadAsInLlvm) {
  const TracedProgram program(GetParam());
  for (const std::string mode : {"xray-fdr", "xray-basic"}) {
    program.Must("rm -f xray-log.*; XRAY_BASIC_OPTIONS=func_duration_threshold_us=0 " +
                 TracedProgram::Command("walk-alone 100", "grace_period_ms=0", mode) + " > made");
    program.Must(Prelude() + R"sh(
      profvet check --binary traced xray-log.*
      $xray convert -f yaml xray-log.* | events with-times > expected
      test "$(wc -l < expected)" -gt 1000
      profvet xray convert -f yaml xray-log.* | events with-times | diff expected - | head

      for flag in --sort=funcid --recursive-calls-only; do
        $xray account $flag -f csv -m traced xray-log.* | sed 's/"traced.cc[0-9:]*"//' > expected
        profvet xray account $flag -f csv -m traced xray-log.* |
          sed 's/"traced.cc[0-9:]*"//; s/,[^,]*$//' | diff expected -
      done

      stacks='stack -m traced --all-stacks --stack-format=flame --aggregation-type=count'
      $xray $stacks xray-log.* | sed 's/; / /' | sort > expected
      profvet xray $stacks xray-log.* | sort | diff expected -
    )sh");
  }
}

TEST(XrayErrata, AccountIsRightBeyondSixteenBuffers) {
  const TracedProgram program;
  program.Must(TracedProgram::Command("walk 50", "buffer_size=256 buffer_max=1000") + " > made");
  const std::string count = " -k -f csv $log | awk -F, '{ n += $2 } END { print n }'";
  const std::string made = program.Must("grep -c function-enter made");
  EXPECT_EQ(program.Must("log=xray-log.*; profvet xray account" + count), made);
  EXPECT_NE(program.Must("log=xray-log.*; llvm-xray-22 account" + count), made);
  program.Must("profvet xray convert -f raw -o basic xray-log.*");
  EXPECT_EQ(program.Must("log=basic; llvm-xray-22 account" + count), made);
}

TEST(XrayErrata, ATypedEventSledDoesNotSpoilTheMap) {
  const TracedProgram program(22, "-DEVENTS");
  program.Must(TracedProgram::Command("walk 5") + " > made");
  EXPECT_NE(program.Run("llvm-xray-22 extract traced").status, 0);
  EXPECT_THAT(program.Must("profvet xray account -m traced xray-log.*"),
              testing::ContainsRegex("WithEvents\\(unsigned int\\)  traced.cc:[0-9]+"));
  EXPECT_THAT(program.Must("profvet xray convert --no-demangle -m traced xray-log.*"),
              HasSubstr("_Z10WithEventsj"));
}

TEST(XrayAccount, ReportsIdsOutsideTheMapInJsonToo) {
  const TracedProgram program;
  program.Write("log", FdrBuilder().Buffer(7, 100).Enter(999).Exit(999).Finish());
  EXPECT_EQ(program.Must("profvet xray account --json -m traced log | jq -r '.findings[].rule'"),
            "xray-unknown-function\n");
}

TEST(XrayErrata, TheToolsDisagreeOnWhatIsDamage) {
  const FdrBuilder call = FdrBuilder().Buffer(7, 100).Enter(1).Exit(1);
  const std::string whole = FdrBuilder(call).Enter(1).Exit(1).Finish();
  std::string filled = FdrBuilder(1, 128).Buffer(7, 100).Enter(1).Exit(1).Finish();
  filled.replace(112, 48, 48, '\xff');
  const struct {
    const char* what;
    std::string log;
    int llvm;
    int profvet;
  } cases[] = {
      {"cut between records", whole.substr(0, whole.size() - 16), 0, 1},
      {"argument after an exit", FdrBuilder(call).Argument(1).Finish(), 0, 1},
      {"header only", FdrBuilder().Finish(), 1, 0},
      {"zeros at the end", whole + std::string(64, '\0'), 1, 0},
      {"version 1 filler", filled, 1, 0},
      {"no CPU record", FdrBuilder(call).OpenWithoutCpu(7, 200).Enter(1).Finish(), 1, 1},
  };
  const Workspace workspace;
  for (const auto& [what, log, llvm, profvet] : cases) {
    workspace.Write("log", log);
    EXPECT_EQ(workspace.Run("llvm-xray-22 convert -f yaml log").status, llvm) << what;
    EXPECT_EQ(workspace.Run("profvet xray convert -f yaml log").status, profvet) << what;
  }
}

TEST(XrayErrata, OnlyProfvetAccountsAWrappedRingAndWeighsStacksBySelfTime) {
  const Workspace workspace;
  workspace.Write("wrapped", FdrBuilder().Buffer(7, 100).Exit(1).Enter(2).Exit(2).Finish());
  EXPECT_EQ(workspace.Run("llvm-xray-22 account wrapped").status, 1);
  EXPECT_THAT(workspace.Must("profvet xray account wrapped"), HasSubstr("#2"));

  workspace.Write("nested",
                  FdrBuilder().Buffer(7, 100).Enter(1).Enter(2).Exit(2, 50).Exit(1).Finish());
  const std::string flame = " stack --all-stacks --stack-format=flame nested | head -1";
  EXPECT_THAT(workspace.Must("llvm-xray-22" + flame), testing::EndsWith(" 52\n"));
  EXPECT_THAT(workspace.Must("profvet xray" + flame), testing::EndsWith(" 2\n"));
}

TEST(XrayErrata, AccountTakesThreadsThatStartInAnyOrder) {
  const Workspace workspace;
  int llvm_failures = 0;
  for (const uint64_t start : {50, 150}) {
    workspace.Write(
        "log",
        FdrBuilder().Buffer(7, 100).Enter(1).Exit(1).Buffer(8, start).Enter(1).Exit(1).Finish());
    llvm_failures += workspace.Run("llvm-xray-22 account log").status;
    EXPECT_THAT(workspace.Must("profvet xray account -f csv log"), HasSubstr("\n1,2,"));
  }
  EXPECT_EQ(llvm_failures, 1);
}

TEST(XrayErrata, FieldsThatOldVersionsLackAreNotInvented) {
  const Workspace workspace;
  workspace.Write("log", FdrBuilder(2).Buffer(7, 100).NewCpu(3, 100).Custom("x", 101).Finish());
  EXPECT_THAT(workspace.Must("llvm-xray-22 convert -f yaml log"),
              HasSubstr("cpu: 43690, thread: 7, process: 7"));
  EXPECT_THAT(workspace.Must("profvet xray convert -f yaml log"),
              HasSubstr("cpu: 3, thread: 7, process: 0"));
}

}  // namespace
}  // namespace profvet
