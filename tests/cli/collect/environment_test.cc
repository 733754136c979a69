// `collect` in containers, sandboxes and servers: each run is kept whole, or fails --max-loss.

#include <gmock/gmock.h>

#include <string>

#include "tests/cli/collect/fixture.h"

namespace profvet::collect {
namespace {

using ::testing::HasSubstr;

class CollectInNamespaces : public Collect {
 protected:
  void SetUp() override {
    if (Run("unshare -rmpf true").status != 0) GTEST_SKIP() << "user namespaces are turned off";
    Collect::SetUp();
  }
};

class CollectAsRoot : public Collect {
 protected:
  void SetUp() override {
    Collect::SetUp();
    Write("as_nobody", "#!/bin/sh\nexec setpriv --reuid=65534 --regid=65534 --clear-groups \"$@\"");
    if (Run("chmod +x as_nobody; ./as_nobody true").status != 0) {
      GTEST_SKIP() << "only root can start a process as another user";
    }
  }
};

TEST_F(CollectInNamespaces, WaitsForAMappedFileOnOverlayfs) {
  // That the second worker is counted shows that the collector has passed over the daemon's file,
  // and that it still saves disk. In the second run, the command adds %c by itself.
  Write("command", R"sh(
    export LLVM_PROFILE_FILE=$LLVM_PROFILE_FILE$1
    { await 'test -e go'; } | ./worker 10 daemon &
    await 'test -n "$(find . -path "*/taken/*")"'
    ./worker 1; await 'counted 1'
    touch go)sh");
  EXPECT_EQ(Do(R"sh(
    build -fprofile-instr-generate -mllvm -runtime-counter-relocation
    mkdir lower upper scratch merged
    cp worker command lower
    export -f calls
    unshare -rmpf --mount-proc bash -ec '
      mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=scratch merged
      cd merged
      collect="profvet collect -o out --inbox=. --max-loss=0 --wait=100"
      $collect --pattern=%p-%m%c.profraw -- bash -e command; calls; rm go
      $collect --pattern=%p-%m -- bash -e command %c; calls')sh"),
            "111\n111\n");
}

TEST_F(CollectInNamespaces, KeepsProcessesThatShareAPid) {
  EXPECT_EQ(Do(R"sh(
    profvet collect -o out --max-loss=0 -- bash -ec '
      for n in 1 2 3; do unshare -rpf ./worker $n; await "counted $n"; done'
    calls)sh"),
            "6\n");
}

TEST_F(CollectInNamespaces, ReportsAFileThatWasEmptiedBeforeItCouldBeTaken) {
  Write("command", R"sh(
    kill -STOP $PPID
    # The other threads run on until one of them has taken the signal.
    while grep -qs '^State:.[^T]' /proc/$PPID/task/*/status; do sleep 0.01; done
    for n in 1 2; do unshare -rpf ./worker $n; done
    kill -CONT $PPID)sh");
  for (const std::string how : {"-- bash command", "--resume --unknown-loss=estimate"}) {
    const Outcome outcome = Try("profvet collect -o out --max-loss=99 --report=report " + how);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("[shared-pid]"));
    EXPECT_EQ(Do("jq -c '[.ok, .loss.percent]' report"), "[false,null]\n");
  }
  // The remedy works.
  EXPECT_EQ(Do(R"sh(
    rm -r out.collect
    profvet collect -o out --max-loss=0 --pattern=%p-%m.profraw -- bash command
    calls)sh"),
            "3\n");
}

TEST_F(CollectInNamespaces, ReportsAKilledProcessWhosePidAnotherHasToo) {
  const Outcome outcome = Try(R"sh(
    profvet collect -o out --max-loss=0 -- bash -ec '
      unshare -rpf ./worker 1 vanish; ./worker 1; await "counted 1"; unshare -rpf ./worker 2')sh");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("[too-much-loss]"));
}

TEST_F(CollectInNamespaces, DoesNotVouchForSharedPidsThatNobodyWatched) {
  const Outcome outcome = Try(R"sh(
    profvet collect -o out -- bash -c '
      kill -KILL $PPID; for n in 1 2; do unshare -rpf ./worker $n; done' || true
    profvet collect -o out --resume --wait=100 --max-loss=0)sh");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("[shared-pid]"));
}

TEST_F(CollectInNamespaces, ReportsAProcessThatCannotReachTheInbox) {
  // The runtime makes the folder anew in the first case, and fails to in the second.
  for (const std::string options : {"rw", "ro"}) {
    const Outcome outcome = Try("export options=" + options + R"sh(
      rm -rf out.collect; mkdir -p hidden
      profvet collect -o out --max-loss=0 --inbox=hidden -- bash -c '
        ./worker 1
        await "compgen -G \"out.collect/notes/inbox-*\" >/dev/null" |
          unshare -rm sh -c "mount -t tmpfs -o $options none hidden && ./worker 2 wait"')sh");
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("[inbox-unreachable]"));
  }
}

// The workspace is closed to other users, and /var/tmp is always fit.
TEST_F(CollectInNamespaces, RootsInboxGoesToTheFirstSystemFolderThatIsFit) {
  if (!Path("").starts_with("/tmp/")) GTEST_SKIP() << "the mounts might hide the workspace";
  Write("script", R"sh(
    inbox() { profvet collect -o out "$@" -- sh -c './worker 1; echo "${LLVM_PROFILE_FILE%/profvet-inbox-*}"'; }
    mount -t tmpfs -o size=2g none /var/tmp
    for options in 1g 1g,mode=755 1023m 1g,mode=757 1g,mode=775 1g,mode=700 1g,ro; do
      mount -t tmpfs -o size=$options none /dev/shm
      inbox
      find /dev/shm /var/tmp -mindepth 1
    done
    test "$(inbox --inbox=.)" -ef .
    export -f inbox
    test "$(unshare --map-user=5 bash -c inbox)" = "$(pwd -P)/out.collect")sh");
  EXPECT_EQ(Do("unshare -rm bash -e script | xargs"),
            "/dev/shm /dev/shm /var/tmp /var/tmp /var/tmp /var/tmp /var/tmp\n");
}

TEST_F(CollectAsRoot, KeepsWorkersOfAnotherUserWithAnyUmaskAndBelowAClosedFolder) {
  for (const std::string mode : {"755", "700"}) {
    EXPECT_EQ(Do("chmod 755 . worker; chmod " + mode + R"sh( ..
      umask 077
      profvet collect -o out --max-loss=0 -- sh -c '
        ./worker 1 serve; ./as_nobody ./worker 2; dirname "$(dirname "$LLVM_PROFILE_FILE")" >inbox'
      test ! -e "$(<inbox)"
      calls)sh"),
              "103\n");
  }
}

TEST_F(CollectAsRoot, ShowsNothingToOtherUsers) {
  Write("command", R"sh(
    ./worker 1; await 'counted 1'; ./worker 1 vanish
    drop=$(dirname "$LLVM_PROFILE_FILE")
    for path in $(find out.collect "$(dirname "$drop")" ! -type l ! -path "$drop/*" ! -path "*/${drop##*/}*"); do
      ./as_nobody test -r "$path" -o -w "$path" && echo "$path"
    done
    ./as_nobody test -r "$drop" && echo "$drop"
    echo checked)sh");
  EXPECT_EQ(Do("chmod 755 . ..; umask 0; profvet collect -o out -- bash command"), "checked\n");
}

TEST_F(Collect, ReadsNothingThroughWhatIsPlantedInTheInbox) {
  for (const std::string plant :
       {"ln -s $PWD/private/secret", "ln private/secret", "mkfifo", "mkdir"}) {
    const Outcome outcome = Try("export plant=\"" + plant + R"sh("
      rm -rf out.collect; mkdir -p private
      LLVM_PROFILE_FILE=private/secret ./worker 50; chmod 600 private/secret
      profvet collect -o out --inbox=. --max-loss=0 -- bash -ec '
        ./worker 1; $plant "$(dirname "$LLVM_PROFILE_FILE")/4000000000.profraw"')sh");
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("[inbox-disturbed]"));
    EXPECT_EQ(Do("profvet collect -o out --resume; test -s private/secret; calls"), "1\n");
  }
}

TEST_F(Collect, ReportsAnInboxThatIsGone) {
  const Outcome outcome = Try(R"sh(
    mkdir elsewhere
    profvet collect -o out --inbox=elsewhere -- bash -c './worker 1; await "counted 1"; kill -KILL $PPID' || true
    rm -r elsewhere
    profvet collect -o out --resume --max-loss=0)sh");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("[inbox-disturbed]"));
}

TEST_F(Collect, ReportsTheDeletionOfAFileFromBeforeTheResuming) {
  const Outcome outcome = Try(R"sh(
    profvet collect -o out -- bash -c 'echo "${LLVM_PROFILE_FILE%/*}" >drop; kill -KILL $PPID' || true
    export live=$(<drop)/$$.profraw
    LLVM_PROFILE_FILE=$live ./worker 1
    profvet collect -o out --resume -- bash -c './worker 1; await "counted 1"; rm "$live"')sh");
  EXPECT_THAT(outcome.err, HasSubstr("[inbox-disturbed]")) << outcome;
}

TEST_F(Collect, NamesTheLossOfARunThatLeftNoFile) {
  const Outcome outcome = Try(R"sh(
    profvet collect -o out --max-loss=1 -- bash -c 'mkfifo "${LLVM_PROFILE_FILE%/*}/pipe"')sh");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("[inbox-disturbed]"));
}

TEST_F(Collect, ALateProcessNeitherBlocksNorJoinsTheNextRun) {
  EXPECT_EQ(Do(R"sh(
    chmod 755 . ..  # So that root's inbox too lies in the folder.
    late='./worker 1; (await "test -e go"; rm go; ./worker 2; touch done) &'
    profvet collect -o out --wait=0 -- bash -c "$late"
    touch go; await 'rm done 2>/dev/null'; test -d out.collect
    profvet collect -o out --wait=0 -- bash -c "$late"
    profvet collect -o out -- bash -c 'touch go; await "test -e done"; ./worker 4'
    test ! -e out.collect
    calls)sh"),
            "4\n");
}

TEST_F(Collect, ALateProcessFailsTheLimitAndIsKeptForResuming) {
  const Outcome outcome = Try(R"sh(
    profvet collect -o out --wait=0 --max-loss=0 -- bash -c './worker 1; (await "test -e go"; ./worker 2) &')sh");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("[still-running]"));
  EXPECT_EQ(Do("touch go; profvet collect -o out --resume --wait=100 --max-loss=0; calls"), "3\n");
}

TEST_F(Collect, ResumingWaitsForADaemonThatKeepsOnlyOneSignOfItsRun) {
  // The first keeps its environment. The second keeps its descriptors, of which it may have few.
  for (const std::string daemon :
       {"exec 10<&- 100<&-; exec bash -c \"$0\"", "exec env -u LLVM_PROFILE_FILE bash -c \"$0\""}) {
    Write("daemon", daemon);
    EXPECT_EQ(Do(R"sh(
      rm -f go
      prlimit --nofile=64 profvet collect -o out -- bash -c "./worker 1; $(<daemon)" \
        'kill -KILL $PPID; await "test -e go"' || true
      profvet collect -o out --resume --wait=0 2>&1 | grep -c 'still running' || true
      touch go
      profvet collect -o out --resume --wait=100 --max-loss=0
      calls)sh"),
              "1\n1\n");
  }
}

TEST_F(Collect, DoesNotListManyEmptyFilesAtEveryStep) {
  const std::string listings = Do(R"sh(
    ASAN_OPTIONS=detect_leaks=0 strace -o trace -e trace=openat profvet collect -o out -- bash -ec '
      cd "$(dirname "$LLVM_PROFILE_FILE")"; touch 40000{10000..10499}.profraw; cd "$OLDPWD"
      for n in {1..12}; do ./worker 1; await "counted $n"; done' 2>/dev/null
    sed -n '/taken\/.*profraw/,$p' trace | grep -cE 'inbox-[0-9a-f]+/[0-9a-f]+", .*O_DIRECTORY')sh");
  EXPECT_LT(std::stoi(listings), 8);
}

TEST_F(Collect, NestsWithTheAuditEitherWay) {
  EXPECT_EQ(Do(R"sh(
    export ASAN_OPTIONS=detect_leaks=0
    command='./worker 1; await "counted 1"; ./worker 2'
    profvet audit -- profvet collect -o out --max-loss=0 -- bash -ec "$command" >&2; calls
    profvet collect -o out --max-loss=0 -- profvet audit -- bash -ec "$command" >&2; calls)sh"),
            "3\n3\n");
}

// The run has an intact file and a damaged one. Nothing that the command does is made to fail.
class CollectWhenShort : public Collect {
 protected:
  // Runs `collect` under `wrapper`, with $n from `first` on, until `finished` holds.
  std::string Sweep(const std::string& wrapper, int first, const std::string& finished) const {
    return Do("wrapped() { " + wrapper + " \"$@\"; }; finished() { " + finished +
              "; }; n=" + std::to_string(first) + R"sh(
      export ASAN_OPTIONS=detect_leaks=0
      LLVM_PROFILE_FILE=whole ./worker 4; head -c -20 whole >cut
      for ((failures = 0; ; ++n)); do
        rm -rf out* ran; status=0
        wrapped profvet collect -o out --inbox=. --max-loss=0 -- sh -c '
          touch ran; ./worker 1; cp cut "$(dirname "$LLVM_PROFILE_FILE")"' 2>err || status=$?
        finished && break
        # That call was the sanitizer's, for its options. Without them it cannot run under strace.
        grep -qs '"/proc/self/environ".*INJECTED' trace && continue
        if ((status != 0)) && ! grep -q 'shared libraries' err; then
          failures=$((failures + 1))
          [[ $status == 2 && ! -e out ]] && grep -q out-of-resources err || { echo "$n: $status"; cat err; }
          [[ ! -e ran ]] || profvet collect -o out --resume --max-loss=0
        fi
        [[ ! -e ran || $(profvet show --function=Work out) == *'count: 5'* ]] || echo "$n: wrong"
      done
      ((failures > 0)) || echo "nothing failed")sh");
  }
};

TEST_F(CollectWhenShort, OfOneOpen) {
  EXPECT_EQ(Sweep("strace -o trace -e trace=openat -e inject=openat:error=EMFILE:when=$n", 1,
                  "! grep -q INJECTED trace"),
            "");
}

TEST_F(CollectWhenShort, OfDescriptors) {
  EXPECT_EQ(Sweep("prlimit --nofile=$n", 4, "((n > 16))"), "");
}

TEST_F(Collect, NeedsNoRoomBesideItsOutput) {
  EXPECT_EQ(Do(R"sh(mkdir tmp; export TMPDIR=$PWD/tmp
      profvet collect -o /dev/fd/5 -- ./worker 3 5>out
      calls; ls tmp
      mkdir closed; : >closed/out
      unshare -rm sh -ec 'mount --bind closed closed; mount -o remount,bind,ro closed
        mount --bind out closed/out
        profvet collect -o closed/out -- sh -c "./worker 4; echo torn >\${LLVM_PROFILE_FILE%/*}/1"'
      calls; ls tmp | sed 's/.*[.]//')sh"),
            "3\n4\ndamaged\n");
}

TEST_F(Collect, GoesOnWithoutThreadsOrEvents) {
  for (const std::string call : {"clone3", "inotify_init1", "inotify_add_watch"}) {
    EXPECT_EQ(
        Do("ASAN_OPTIONS=detect_leaks=0 strace -o trace -e inject=" + call + R"sh(:error=EAGAIN \
      profvet collect -o out --max-loss=0 -- bash -ec './worker 1; await "counted 1"; ./worker 2'
      grep -q INJECTED trace
      calls)sh"),
        "3\n");
  }
}

}  // namespace
}  // namespace profvet::collect
