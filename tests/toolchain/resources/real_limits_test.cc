// Limits that the kernel enforces, and under which a sanitizer could not start.

#include <gmock/gmock.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class RealLimits : public testing::Test {
 protected:
  RealLimits() {
    for (int i = 0; i < 200; ++i) {
      space_.Write(absl::StrCat("counts/", i), "work\n1\n1\n1\n");
      space_.Write(absl::StrCat("samples/", i), "work:1:1\n 1: 1\n");
    }
    space_.Must("profvet merge counts -o right");
  }

  Workspace space_;
};

TEST_F(RealLimits, OneFreeDescriptorIsEnoughForAnyNumberOfThreads) {
  space_.Must(R"(
    for fd in $(seq 3 9); do eval "exec $fd>&-"; done
    prlimit --nofile=4 profvet merge -j16 counts -o out
    cmp out right
    prlimit --nofile=4 profvet check -j16 counts samples
    prlimit --nofile=4 profvet merge --sample --text -j16 samples -o out
    grep -qx work:200:200 out)");
}

TEST_F(RealLimits, ManyThreadsAreNoReasonToRunOutOfAddressSpace) {
  space_.Must("prlimit --as=$((400 << 20)) profvet merge -j64 counts -o out; cmp out right");
}

TEST_F(RealLimits, ASecondThreadStartsOnlyWithRoomForTwo) {
  for (const char* limit : {"as", "data"}) {
    const auto calls_within = [&](int mebibytes) {
      return space_.Must(absl::StrCat("strace -e trace=clone,clone3 prlimit --", limit, "=",
                                      mebibytes << 20, " profvet merge -j2 counts -o out 2>&1"));
    };
    EXPECT_THAT(calls_within(255), Not(HasSubstr("clone"))) << limit;
    EXPECT_THAT(calls_within(256), HasSubstr("clone")) << limit;
  }
}

TEST_F(RealLimits, TooLittleAddressSpaceIsAFinding) {
  space_.Must("truncate -s 1G counts/huge");
  const Outcome outcome =
      space_.Run("prlimit --as=$((400 << 20)) profvet merge --failure-mode=all counts -o out");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("[out-of-resources]"));
  EXPECT_FALSE(space_.Exists("out"));
}

TEST_F(RealLimits, HugePagesAreOnlyEverTransparent) {
  const std::string calls =
      space_.Must("strace -f -e trace=mmap,madvise profvet merge -j2 counts -o out 2>&1");
  EXPECT_THAT(calls, HasSubstr("MADV_HUGEPAGE"));
  EXPECT_THAT(calls, Not(HasSubstr("MAP_HUGETLB")));
}

// These mount in a user namespace: where those are turned off, `unshare` says so and they fail.
TEST_F(RealLimits, AQuotaOfOneProcessorStartsNoThread) {
  EXPECT_THAT(space_.Must(R"(unshare -rm sh -ec '
    mount -t tmpfs none /sys/fs/cgroup
    (cd /sys/fs/cgroup; mkdir cpu; echo 50000 100000 >cpu.max
     echo 50000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us)
    strace -e trace=clone,clone3 profvet merge counts -o out 2>&1')"),
              Not(HasSubstr("clone")));
}

TEST_F(RealLimits, NeitherInputNorOutputNeedsProc) {
  space_.Must(R"(unshare -rm bash -ec '
    mount -t tmpfs none /proc
    profvet merge counts -o out
    profvet merge <(cat out) -o out
    cmp out right')");
}

TEST_F(RealLimits, TheRuntimeIsFoundWithoutProc) {
  const std::string flags = "profvet flags runtime --compiler clang-22";
  EXPECT_EQ(space_.Must("unshare -rm sh -c 'mount -t tmpfs none /proc && " + flags + "'"),
            space_.Must(flags));
}

}  // namespace
}  // namespace profvet
