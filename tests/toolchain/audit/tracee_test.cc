// The tracer's parts, on a copy of the test that it traces itself.

#include "audit/trace/tracee.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <new>
#include <stdexcept>

#include "audit/trace/processor.h"
#include "audit/trace/tracer.h"
#include "tests/support/lowered_limit.h"
#include "tests/support/results.h"
#include "tests/toolchain/audit/audited.h"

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
TEST(Tracee, AnEmulatedInstructionDoesWhatTheProcessorWould) {
  static std::array<int64_t, 4> words = {0, 1, -1, 0};
  const StoppedCopy copy;
  const auto first = reinterpret_cast<uint64_t>(words.data());
  // Runs `code` as if it were at `first`, with all six arithmetic flags set.
  const auto after = [&](uint64_t code, uint64_t length) {
    user_regs_struct all{};
    ptrace(PTRACE_GETREGS, copy.tid, nullptr, &all);
    all.rbx = 11;
    all.rbp = 22;
    all.rsp = first + 32;
    all.eflags |= 0x8d5;
    ptrace(PTRACE_SETREGS, copy.tid, nullptr, &all);
    EXPECT_TRUE(EmulateInstruction(copy.tid, first, code));
    ptrace(PTRACE_GETREGS, copy.tid, nullptr, &all);
    EXPECT_EQ(all.rip, first + length);
    return all;
  };
  for (const auto& [push, value] : {std::pair{0x53, 11}, {0x55, 22}}) {
    EXPECT_EQ(after(push, 1).rsp, first + 24);
    EXPECT_EQ(ptrace(PTRACE_PEEKDATA, copy.tid, first + 24, nullptr), value);
  }
  EXPECT_EQ(after(0x9090'9087654321bf, 5).rdi, 0x87654321);  // mov
  after(0x90909090'fa1e0ff3, 4);                             // endbr64
  // cmpq of each word with 0 gives zero and parity, nothing, and sign and parity.
  for (const auto& [offset, flags] : {std::pair{-8, 0x44}, {0, 0}, {8, 0x84}}) {
    const uint64_t code = 0x3d8348 | uint64_t{static_cast<uint32_t>(offset)} << 24;
    EXPECT_EQ(after(code, 8).eflags & 0x8d5, flags) << offset;
  }
  EXPECT_FALSE(EmulateInstruction(copy.tid, first, 0x01'00000000'3d8348));  // With 1.
}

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
  for (const rlim_t above : {7, 8}) {
    const LoweredLimit limit(RLIMIT_NOFILE, file.get() + 1 + above);
    EXPECT_EQ(CanSpare(file), above == 8);
  }
}

TEST(Trace, SaysWhyItCannotStartAndGivesBackTheHandlerForMemory) {
  const TraceOptions options{.command = {"true"}, .sink = [](const Event&) {}};
  ImageCache images;
  {
    const LoweredLimit none(RLIMIT_NOFILE, 0);
    EXPECT_EQ(Complaint(Trace(options, images)),
              "/proc: cannot read: Too many open files [out-of-resources]");
  }
  const std::new_handler own = [] { abort(); };
  const std::new_handler outer = std::set_new_handler(own);
  EXPECT_EQ(Complaint(Trace(options, images)), "ok");
  EXPECT_EQ(std::set_new_handler(outer), own);
}

}  // namespace
}  // namespace profvet::audit
