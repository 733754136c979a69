// The audit sees what the process sees, and says so where it cannot. Privileges come from user
// namespaces, so these tests fail where the system forbids those.

#include <gmock/gmock.h>
#include <sys/syscall.h>

#include "absl/strings/str_cat.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

class EnvironmentTest : public AuditedTest {
 protected:
  void Build(const std::string& output, const std::string& flags = "") {
    workspace_.Must(absl::StrCat("mkdir -p $(dirname ", output,
                                 ")\nclang-22 -w -fprofile-instr-generate -fcoverage-mapping ",
                                 flags, " $SOURCE/tests/toolchain/audit/environment.c -o ",
                                 output));
  }

  // `before` goes in front of the audit's command line.
  std::string Try(const std::string& command, const std::string& before = "") {
    return Findings(absl::StrCat("rm -rf report p\nexport LLVM_PROFILE_FILE=$PWD/p/%m.profraw\n",
                                 before, " ", kAudit, " ", command));
  }

  void ExpectClean(const std::string& command, int64_t calls = 100,
                   const std::string& before = "") {
    SCOPED_TRACE(before + " " + command);
    EXPECT_EQ(Try(command, before), "-") << outcome_;
    EXPECT_EQ(Recovered(), calls);
  }
};

// The audit has no privileges outside this namespace, even if the test has.
constexpr char kUnprivileged[] = "unshare -r";

TEST_F(EnvironmentTest, ThreadsThatHaveTrappedSurviveALockOutAfterTheAuditGaveUp) {
  Build("a", "-pthread");
  EXPECT_THAT(Try("./a lock-out-behind-traps", "unshare -r setpriv --bounding-set -sys_ptrace"),
              HasSubstr("[out-of-resources]"));
  EXPECT_EQ(outcome_.out, "unharmed\n");
}

TEST_F(EnvironmentTest, APathNamesAnotherProgramInTheSandbox) {
  Build("inside/a");
  Build("app/a", "-DOTHER_BUILD");
  ExpectClean("unshare -m sh -c 'mount --bind inside app && app/a plain'", 100, kUnprivileged);
  EXPECT_THAT(workspace_.Read("report"), HasSubstr("/inside/a"));
  EXPECT_EQ(Recovered("other_work"), -1);
}

TEST_F(EnvironmentTest, OneFileHasTwoPathsAndOnePathTwoFiles) {
  Build("a");
  workspace_.Write("in", "mkdir -p $1 p; unshare -m sh -c \"mount --bind $1 p; ./a plain\"");
  ExpectClean("sh -c 'sh in one; sh in two'", 200, "LLVM_PROFILE_FILE=p/x.profraw unshare -r");
  EXPECT_THAT(
      Try("sh -c 'sh in three; : >three/x.profraw'", "LLVM_PROFILE_FILE=p/x.profraw unshare -r"),
      "clobbered:1");
}

TEST_F(EnvironmentTest, AbsoluteLinksStayInsideAnotherRoot) {
  Build("jail/a", "-static");
  workspace_.Must("mkdir jail/real jail/old; ln -s /real jail/link");
  const std::string before = "LLVM_PROFILE_FILE=/link/x.profraw unshare -r";
  ExpectClean("unshare --root=jail /a plain", 100, before);
  EXPECT_THAT(workspace_.Read("report"), HasSubstr("/jail/real/x.profraw"));
  ExpectClean("unshare --root=jail /a plain", 100,
              absl::StrCat("LLVM_PROFILE_FILE=/real/y.profraw jail/a launch-without ", SYS_openat2,
                           " unshare -r"));
  EXPECT_THAT(workspace_.Must(R"(grep '"event":"open"' log)"), HasSubstr("/jail/real/y.profraw"));
  workspace_.Write("pivot", "mount --bind jail jail; cd jail; pivot_root . old; exec /a plain");
  ExpectClean("unshare -m sh pivot", 100, "PATH=$PATH:/usr/sbin:/sbin " + before);
  EXPECT_THAT(Try("sh -c 'unshare --root=jail /a plain; unshare -m sh pivot; :'",
                  "PATH=$PATH:/usr/sbin:/sbin " + before),
              MatchesRegex("clobbered:[0-9]+"));
}

TEST_F(EnvironmentTest, PidAndUserNamespaces) {
  Build("a");
  ExpectClean("unshare -rpf ./a fork-and-reset");
  ExpectClean("unshare -rpf --mount-proc ./a timer");
  ExpectClean("unshare --map-user=7 ./a same-user", 100,
              "unshare -r setpriv --bounding-set -sys_ptrace");
  // Both processes are number 1.
  EXPECT_THAT(Try("sh -c 'for i in 1 2; do unshare -rpf ./a plain; done'",
                  "LLVM_PROFILE_FILE=p/%p.profraw"),
              MatchesRegex("clobbered:[0-9]+"));
}

TEST_F(EnvironmentTest, Overlayfs) {
  Build("lower/a");
  workspace_.Write("overlay", R"(
    set -e
    mkdir -p layers merged
    mount -t tmpfs none layers
    mkdir layers/upper layers/work
    mount -t overlay none -o lowerdir=lower,upperdir=layers/upper,workdir=layers/work merged
    LLVM_PROFILE_FILE=$PWD/merged/p/%m.profraw "$@")");
  const std::string twice = "sh -c 'merged/a plain; merged/a plain";
  ExpectClean(twice + "'", 200, "unshare -rm sh overlay");
  ExpectClean("unshare -m sh overlay " + twice + "'", 200, kUnprivileged);
  EXPECT_THAT(Try("unshare -m sh overlay " + twice + "; rm merged/p/*'", kUnprivileged),
              MatchesRegex("file-removed:[0-9]+"));
}

TEST_F(EnvironmentTest, AProfileThatEndsWithItsSandboxIsNotClean) {
  Build("a");
  EXPECT_EQ(Try("unshare -rm sh -c 'mkdir p; mount -t tmpfs none p; ./a plain'"),
            "warning:not-audited:0");
  EXPECT_EQ(Recovered(), 100);
}

TEST_F(EnvironmentTest, ProgramsWithNoNameOrAnotherProgramsName) {
  Build("a", "-Wl,--build-id=none");
  workspace_.Write("plugin.c", "void plugin_call(void) {}");
  workspace_.Must("clang-22 -fprofile-instr-generate -shared -fPIC plugin.c -o plugin.so");
  ExpectClean("./a memfd-exec", 100, kUnprivileged);
  ExpectClean("./a memfd-plugin", 100, kUnprivileged);
  EXPECT_EQ(Recovered("plugin_call"), 1);
  ExpectClean("sh -c 'cp a b; exec 3<b; rm b; echo >b; /proc/self/fd/3 plain'", 100, kUnprivileged);

  // Neither has a build ID, and both have one counter.
  Build("renamed", "-Wl,--build-id=none -Dwork=play");
  ExpectClean("sh -c './a plain; mv renamed a; rm -f b; LLVM_PROFILE_FILE=b ./a plain'");
  EXPECT_EQ(Recovered("play"), 100);
}

TEST_F(EnvironmentTest, SignalsAndOtherThreadsAtBreakpoints) {
  Build("a");
  ExpectClean("./a timer");
  ExpectClean("./a signals-from-thread");
  ExpectClean("./a traps-from-thread");
  ExpectClean("./a threads-at-one-breakpoint");
#ifdef __x86_64__
  EXPECT_EQ(workspace_.Must(R"(grep -c '"event":"reset"' log)"), "2000\n");
#endif
}

TEST_F(EnvironmentTest, ProgramsThatStartTogetherEmptyAndMapOneFile) {
  Build("mapped", "-mllvm -runtime-counter-relocation");
  workspace_.Write("many", "for i in $(seq 30); do ./mapped plain & done; wait");
  // The other findings depend on when each program's file is emptied: the runtime may fail to map
  // it, or count on among a newcomer's counters.
  EXPECT_THAT(Try("sh many", "LLVM_PROFILE_FILE=p/one%c.profraw"),
              testing::ContainsRegex("clobbered|warning:not-audited"));
  // Counts may be missing only where the audit says so.
  EXPECT_LE(Recovered(), 3000);
  if (Recovered() != 3000) {
    EXPECT_THAT(workspace_.Read("report"), HasSubstr("emptied while in use; put %m in"));
  }
  EXPECT_EQ(workspace_.Must("ls p"), "one.profraw\n");
}

TEST_F(EnvironmentTest, RecoveryDoesNotReplaceTheProgramsProfile) {
  Build("a");
  const Outcome before = workspace_.Run(
      "LLVM_PROFILE_FILE=x%c.profraw profvet audit --recover ./x.profraw -- touch ran");
  EXPECT_FALSE(workspace_.Exists("ran"));
  const Outcome after = workspace_.Run(
      "profvet audit --recover x.profraw -- env LLVM_PROFILE_FILE=x.profraw ./a plain");
  const Outcome linked = workspace_.Run(
      "ln -s y.profraw link; LLVM_PROFILE_FILE=y.profraw profvet audit --recover link -- true");
  for (const Outcome& outcome : {before, after, linked}) {
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("is the command's own profile"));
  }
  EXPECT_THAT(workspace_.Read("x.profraw"), testing::StartsWith("\x81rforpl"));
}

TEST_F(EnvironmentTest, SeccompFiltersOfTheProgramAndOfTheAudit) {
  Build("a");
  ExpectClean("./a ask-for-tracer");
  EXPECT_EQ(Try("./a forbid-open"), "open-failed:1") << outcome_;
  ExpectClean("./a plain", 100, absl::StrCat("./a launch-without ", SYS_process_vm_readv));
  EXPECT_THAT(Try("touch ran", absl::StrCat("./a launch-without ", SYS_seccomp)),
              HasSubstr("seccomp failed: Operation not permitted [cannot-trace]"));
  EXPECT_FALSE(workspace_.Exists("ran"));
  EXPECT_EQ(workspace_.Must("unshare -r setpriv --bounding-set -sys_admin "
                            "profvet audit -- grep NoNewPrivs /proc/self/status"),
            "NoNewPrivs:\t1\n");
}

TEST_F(EnvironmentTest, AnOpenThatASignalRestartsIsOneWrite) {
  Build("a");
  EXPECT_EQ(Try("./a restart-open", "LLVM_PROFILE_FILE=pipe.profraw"), "warning:not-audited:1");
  EXPECT_THAT(outcome_.err, HasSubstr("cannot read back"));
  EXPECT_THAT(outcome_.err, testing::Not(HasSubstr("in the middle of another write")));
}

TEST_F(EnvironmentTest, OnlyTheAuditNeedsProc) {
  Build("a");
  ExpectClean("unshare -rm sh -c 'mount -t tmpfs none /proc; ./a plain'");
  for (const std::string before :
       {"unshare -rpf", "unshare -rm sh -c 'mount -t tmpfs none /proc; \"$@\"' -"}) {
    const Outcome outcome = workspace_.Run(before + " profvet audit -- touch ran");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("/proc is missing, or belongs to another PID namespace"));
    EXPECT_THAT(outcome.err, HasSubstr("cause: The audit finds a process's modules and files"));
    EXPECT_THAT(outcome.err, HasSubstr("Mount it, as `unshare --mount-proc` does."));
    EXPECT_FALSE(workspace_.Exists("ran"));
  }
}

TEST_F(EnvironmentTest, MoreWritersThanDescriptors) {
  Build("a");
  ExpectClean("./a queue", 100, "ulimit -n 24;");
  Build("mapped", "-mllvm -runtime-counter-relocation");
  workspace_.Write("many", "for i in $(seq 30); do ./mapped linger & done; wait");
  ExpectClean("sh many", 3000, "ulimit -n 20; LLVM_PROFILE_FILE=p/%c%p.profraw");
}

TEST_F(EnvironmentTest, AnAuditThatGivesUpLeavesTheCommandUnharmed) {
  Build("a");
  // The command takes away its tracer's descriptors when there are breakpoints in it already.
  workspace_.Write("starve.c", R"(
    #define _GNU_SOURCE
    #include <sys/resource.h>
    #include <unistd.h>
    __attribute__((constructor)) static void starve(void) {
      prlimit(getppid(), RLIMIT_NOFILE, &(struct rlimit){3, 3}, 0);
    })");
  const Outcome outcome = workspace_.Run(R"(
    clang-22 -shared -fPIC starve.c -o starve.so
    export LLVM_PROFILE_FILE=p/%m.profraw
    profvet audit --recover out -- env LD_PRELOAD=./starve.so ./a timer || echo "status $?"
    profvet merge p -o merged
    profvet show --function=work merged)");
  EXPECT_THAT(outcome.out, HasSubstr("status 2"));
  EXPECT_THAT(outcome.out, HasSubstr("Function count: 100\n"));
  EXPECT_THAT(outcome.err, HasSubstr("the run was not audited"));
  EXPECT_FALSE(workspace_.Exists("out"));
}

TEST_F(EnvironmentTest, ALogThatOutgrowsItsLimitDoesNotKillTheCommand) {
  Build("a");
  const Outcome outcome = workspace_.Run(R"(
    (ulimit -Sf 1; profvet audit --log log -- sh -c 'ulimit -Sf unlimited; ./a timer; echo $?') |
      cat)");
  EXPECT_EQ(outcome.out, "0\n");
  EXPECT_EQ(outcome.status, 2);
}

TEST_F(EnvironmentTest, NestsWithCollectEitherWay) {
  Build("a");
  const std::string command = "sh -c './a plain; sleep 0.2; ./a plain; sleep 0.2'";
  ExpectClean("profvet collect -o inner -- " + command, 200);
  ExpectClean(command, 200, "profvet collect -o outer --");
  workspace_.Must("cmp inner outer");
}

TEST_F(EnvironmentTest, ALibraryOfClang13) {
  workspace_.Write("library.c", "void work(void) {}");
  workspace_.Write("main.c", "void work(void); int main(void) { work(); work(); }");
  workspace_.Must(R"(
    clang-13 -fprofile-instr-generate -shared -fPIC library.c -o library.so
    clang-13 -fprofile-instr-generate main.c ./library.so)");
  ExpectClean("sh -c './a.out; ./a.out'", 4);
}

TEST_F(EnvironmentTest, ARecoveryThatLeavesOutAModuleIsNotClean) {
  Build("a");
  ExpectClean("./a plain");
  const Outcome outcome = workspace_.Run("rm a; profvet audit --from-log log --recover again");
  EXPECT_THAT(outcome.out, HasSubstr("the recovered profile leaves out"));
  EXPECT_THAT(outcome.out, HasSubstr("verdict: partly not audited"));
}

}  // namespace
}  // namespace profvet::audit
