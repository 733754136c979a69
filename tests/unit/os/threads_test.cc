#include <gmock/gmock.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <new>
#include <thread>

#include "os/child.h"
#include "os/cpu_quota.h"
#include "os/keep_threads.h"
#include "os/parallel.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

TEST(ParallelFor, HandsAnotherThreadsExceptionToTheCaller) {
  std::atomic<bool> thrown = false;
  const auto work = [&](size_t, unsigned worker) {
    if (worker != 0) {
      thrown = true;
      throw std::bad_alloc();
    }
    while (!thrown) std::this_thread::yield();
  };
  EXPECT_THROW(ParallelFor(2, 2, work), std::bad_alloc);
}

TEST(ParallelFor, AKeptHelperTakesNoSignalThatTheCallerBlocks) {
  const auto block_and_raise = [] {
    const KeepThreads kept;
    ParallelFor(2, 2, [](size_t, unsigned) {});
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr);
    kill(getpid(), SIGTERM);
    _exit(0);
  };
  EXPECT_TRUE(Must(RunInChild(block_and_raise)).succeeded());
}

TEST(ParallelFor, ReusesItsHelperOnlyWhileThreadsAreKept) {
  const auto jobs_that_the_helper_has_done = [] {
    std::atomic<int> jobs = 0;
    std::atomic<int> arrived = 0;
    ParallelFor(2, 2, [&](size_t, unsigned worker) {
      thread_local int own_jobs = 0;
      if (worker != 0) jobs = ++own_jobs;
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
    return jobs.load();
  };
  {
    const KeepThreads outer;
    EXPECT_EQ(jobs_that_the_helper_has_done(), 1);
    {
      const KeepThreads inner;
      EXPECT_EQ(jobs_that_the_helper_has_done(), 2);
    }
    EXPECT_EQ(jobs_that_the_helper_has_done(), 3);
  }
  EXPECT_EQ(jobs_that_the_helper_has_done(), 1);
  EXPECT_EQ(jobs_that_the_helper_has_done(), 1);
}

TEST(AvailableThreads, IsOneOnOneProcessor) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(AvailableThreads(), 1U);
  }).join();
}

TEST(CpuQuota, OfVersion2IsTheLowestOnTheWayUpAndIsRoundedUp) {
  const Workspace mounts;
  mounts.Write("pod/cpu.max", "250000 100000\n");
  mounts.Write("pod/box/cpu.max", "max 100000\n");
  mounts.Write("pod/box/job/cpu.max", "800000 100000\n");
  mounts.Write("free/cpu.max", "max 100000\n");
  EXPECT_EQ(CpuQuota("0::/pod/box/job\n", mounts.Path("")), 3);
  EXPECT_EQ(CpuQuota("0::/free\n", mounts.Path("")), std::nullopt);
  mounts.Write("a.slice:runtime:1/cpu.max", "200000 100000\n");
  EXPECT_EQ(CpuQuota("0::/a.slice:runtime:1\n", mounts.Path("")), 2);
  mounts.Write("cpu.max", "1000 100000\n");
  EXPECT_EQ(CpuQuota("0::/\n", mounts.Path("")), 1);
}

TEST(CpuQuota, OfVersion1IsFoundWhereOnlyTheContainersPartIsMounted) {
  const Workspace mounts;
  for (const char* group : {"", "/job"}) {
    mounts.Write(std::string("cpu,cpuacct") + group + "/cpu.cfs_period_us", "50000\n");
  }
  mounts.Write("cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  mounts.Write("cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  const char* membership = "5:cpuset:/other\n4:cpu,cpuacct:/docker/1a2b/job\n0::/\n";
  EXPECT_EQ(CpuQuota(membership, mounts.Path("")), 4);
  mounts.Write("cpu,cpuacct/job/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(CpuQuota(membership, mounts.Path("")), 2);
}

TEST(CpuQuota, IsAbsentWhereNothingMakesSense) {
  const Workspace mounts;
  mounts.Write("cpu.max", "100000 0\n");
  for (const char* membership : {"", "junk", "0::", "0::/", "0::relative", "1:cpu:/gone"}) {
    EXPECT_EQ(CpuQuota(membership, mounts.Path("")), std::nullopt) << membership;
  }
}

}  // namespace
}  // namespace profvet
