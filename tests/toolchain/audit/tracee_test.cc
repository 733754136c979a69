// The tracer's parts, on a copy of the test that it traces itself.

#include "audit/trace/tracee.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <new>
#include <stdexcept>

#include "audit/trace/processor.h"
#include "audit/trace/tracer.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::audit {
namespace {

struct StoppedCopy {
  explicit StoppedCopy(const std::function<bool()>& prepare = [] { return true; }) : tid(fork()) {
    if (tid == 0) _exit(prepare() && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 ? raise(SIGSTOP) : 1);
    int status = 0;
    if (tid < 0 || waitpid(tid, &status, 0) != tid || !WIFSTOPPED(status)) {
      throw std::runtime_error("the copy did not stop");
    }
  }
  ~StoppedCopy() {
    kill(tid, SIGKILL);
    waitpid(tid, nullptr, 0);
  }

  const Tid tid;
};

TEST(Tracee, AWorkingDirectoryMayBeOutsideTheRoot) {
  const Workspace workspace;
  workspace.Write("jail/file", "");
  const std::string outside = std::filesystem::canonical(workspace.Write("file", ""));
  const StoppedCopy copy([&] {
    return chdir(workspace.Path("").c_str()) == 0 && unshare(CLONE_NEWUSER) == 0 &&
           chroot("jail") == 0;
  });
  EXPECT_EQ(ResolvePath(copy.tid, AT_FDCWD, "file"), outside);
  EXPECT_EQ(ResolvePath(copy.tid, AT_FDCWD, "/file"),
            std::filesystem::canonical(workspace.Path("jail/file")).string());
}

#ifdef __x86_64__
TEST(Tracee, AnInstructionThatWouldFaultIsLeftToTheThread) {
  constexpr uint64_t kPush = 0x55, kCompare = 0x3d8348;
  const StoppedCopy copy;
  const uint64_t instruction = ReadRegisters(copy.tid)->instruction;
  ptrace(PTRACE_POKEUSER, copy.tid, offsetof(user_regs_struct, rsp), 16L);
  for (const uint64_t code : {kPush, kCompare}) {
    EXPECT_FALSE(EmulateInstruction(copy.tid, 16, code));
    EXPECT_EQ(ReadRegisters(copy.tid)->instruction, instruction);
  }
  ptrace(PTRACE_DETACH, copy.tid, nullptr, static_cast<long>(SIGSTOP));
  EXPECT_FALSE(EmulateInstruction(copy.tid, 16, kPush));
  EXPECT_EQ(EventMessage(copy.tid), 0);
}
#endif

TEST(Tracee, ADescriptorIsKeptOnlyIfEightMoreAreLeft) {
  const Descriptor file(open("/dev/null", O_RDONLY));
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  for (const rlim_t above : {7, 8}) {
    const rlimit few{file.get() + 1 + above, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    EXPECT_EQ(CanSpare(file), above == 8);
  }
  setrlimit(RLIMIT_NOFILE, &usual);
}

TEST(Trace, SaysWhyItCannotStartAndGivesBackTheHandlerForMemory) {
  const TraceOptions options{.command = {"true"}, .sink = [](const Event&) {}};
  ImageCache images;
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const Result<int> starved = Trace(options, images);
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_EQ(Complaint(starved), "/proc: cannot read: Too many open files [out-of-resources]");

  const std::new_handler own = [] { abort(); };
  const std::new_handler outer = std::set_new_handler(own);
  EXPECT_EQ(Complaint(Trace(options, images)), "ok");
  EXPECT_EQ(std::set_new_handler(outer), own);
}

}  // namespace
}  // namespace profvet::audit
