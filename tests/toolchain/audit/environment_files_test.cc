// How the audit tells what became of a file, with a real runtime.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <system_error>

#include "absl/strings/str_cat.h"
#include "audit/trace/address_space.h"
#include "tests/support/lowered_limit.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

using testing::HasSubstr;

class FilesTest : public AuditedTest {
 protected:
  // With arguments, the program runs the first as a command while it has counts.
  void Build(const std::string& flags = "") {
    workspace_.Write("a.c", R"(
      int system(const char*);
      void work(void) {}
      int main(int argc, char** argv) { if (argc > 1) work(), system(argv[1]); })");
    workspace_.Must(absl::StrCat("clang-22 -fprofile-instr-generate ", flags, " a.c -o a"));
  }

  std::string Try(const std::string& script, const std::string& shell = "sh") {
    workspace_.Write("script", script);
    return Findings(absl::StrCat(kAudit, " ", shell, " script"));
  }
};

TEST_F(FilesTest, AFileThatIsMadeThroughALinkHasItsOwnName) {
  Build();
  workspace_.Must("mkdir real; ln -s real/x.profraw link.profraw");
  // The runtime makes the file when it starts, and makes it again if that is gone.
  EXPECT_EQ(Try("LLVM_PROFILE_FILE=link.profraw ./a 'rm real/x.profraw'; : >real/x.profraw"),
            "clobbered:1");
}

TEST_F(FilesTest, TwoFilesThatSwapNamesLoseNothing) {
  Build();
  workspace_.Write("swap.c", R"(
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <stdio.h>
    int main(void) { return renameat2(AT_FDCWD, "x", AT_FDCWD, "y", RENAME_EXCHANGE); })");
  workspace_.Must("clang-22 swap.c -o swap");
  EXPECT_EQ(Try("LLVM_PROFILE_FILE=x ./a; LLVM_PROFILE_FILE=y ./a :; ./swap"), "-") << outcome_;
}

TEST_F(FilesTest, APoolOfOneByteCountersCanBeRefused) {
  Build("-mllvm -enable-single-byte-coverage");
  // Byte 170 is in the hash of the first record.
  EXPECT_THAT(Try("export LLVM_PROFILE_FILE=p-%m; ./a; echo x >x\n"
                  "dd if=x of=$(echo p-*) bs=1 seek=170 conv=notrunc; ./a :"),
              HasSubstr("incompatible-pool:"));
}

TEST_F(FilesTest, AFailedWriteDoesNotTearACorrelatedPool) {
  Build("-mllvm -profile-correlate=binary");
  EXPECT_THAT(Try("export LLVM_PROFILE_FILE=p-%m; ./a; trap '' XFSZ; (ulimit -f 0; ./a 2>&-); :"),
              testing::MatchesRegex("write-failed:[0-9]+"));
}

TEST_F(FilesTest, AMappedFileInASandboxIsKnownByItsNewName) {
  Build("-mllvm -runtime-counter-relocation");
  Try("mkdir p; mount -t tmpfs none p; LLVM_PROFILE_FILE=p/x%c.profraw ./a "
      "'mv p/x.profraw p/y; cp p/y copy; cat copy >p/y'",
      "unshare -rm sh");
  EXPECT_THAT(workspace_.Read("report"), HasSubstr("its mapped file was emptied while in use"));
}

// cp opens a file that exists without O_CREAT.
TEST_F(FilesTest, ACopyOverAProfileEmptiesIt) {
  Build();
  EXPECT_EQ(Try("LLVM_PROFILE_FILE=x ./a; cp a.c x; :"), "clobbered:3") << outcome_;
  Build("-mllvm -runtime-counter-relocation");
  Try("LLVM_PROFILE_FILE=y%c ./a 'cp y copy; cp copy y'");
  EXPECT_THAT(workspace_.Read("report"), HasSubstr("its mapped file was emptied while in use"));
}

TEST_F(FilesTest, NoOtherWayToEmptyAProfileIsClean) {
  // `./empty HOW FILE` then gives the file the content of its input.
  workspace_.Write("empty.c", R"(
    #include <fcntl.h>
    #include <sys/sendfile.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      const int fd = open(argv[2], O_WRONLY);
      long how[3] = {O_WRONLY | O_TRUNC};
      if (*argv[1] == 'c') creat(argv[2], 0666);
      if (*argv[1] == 'o') syscall(SYS_openat2, AT_FDCWD, argv[2], how, sizeof how);
      if (*argv[1] == 'r') syscall(SYS_openat2, AT_FDCWD, argv[2], (long[3]){O_RDONLY}, sizeof how);
      if (*argv[1] == 't') truncate(argv[2], 0);
      if (*argv[1] == 'f') ftruncate(fd, 0);
      sendfile(fd, 0, 0, 1 << 20);
    })");
  workspace_.Must("clang-22 empty.c -o empty");
  Build("-mllvm -runtime-counter-relocation");
  const auto refill = [&](const std::string& how) {
    return Try("rm -f y; LLVM_PROFILE_FILE=y%c ./a 'cp y copy; ./empty " + how + " y <copy'");
  };
  EXPECT_EQ(refill("read"), "-") << outcome_;
  for (const char* how : {"creat", "openat2", "truncate", "ftruncate"}) {
    EXPECT_THAT(refill(how), HasSubstr("not-audited:")) << how;
    EXPECT_THAT(workspace_.Read("report"), HasSubstr("its mapped file was emptied while in use"));
  }
  Build();
  const std::string empty = "export LLVM_PROFILE_FILE=x; rm -f x; ./a; ./empty t x </dev/null; ";
  EXPECT_THAT(Try(empty + ":"), testing::MatchesRegex("changed-on-file:[0-9]+"));
  EXPECT_THAT(Try(empty + "./a"), HasSubstr("clobbered:"));
  EXPECT_THAT(Try("export LLVM_PROFILE_FILE=p-%m; ./a; ./empty t p-* </dev/null; ./a"),
              testing::MatchesRegex("file-removed:[0-9]+"));
}

// No test can time the kill that spare looks are for, so this process looks at itself. A stripped
// module needs no breakpoints.
TEST_F(FilesTest, SpareLooksAreKeptOfTheModulesThatAreCheapToRead) {
  workspace_.Write("small.c", "void work(void) {}");
  workspace_.Must(R"(
    (echo 'void work(int x) {'; seq -f 'if (x) x += %g;' 3000; echo '}') >large.c
    for name in small large; do
      clang-22 -fprofile-instr-generate -noprofilelib -shared -fPIC -s $name.c -o $name.so
    done)");
  void* const small = dlopen(workspace_.Path("small.so").c_str(), RTLD_NOW);
  void* const large = dlopen(workspace_.Path("large.so").c_str(), RTLD_NOW);
  ASSERT_TRUE(small != nullptr && large != nullptr) << dlerror();
  const auto work = reinterpret_cast<void (*)()>(dlsym(small, "work"));

  std::map<uint64_t, std::string> paths;
  std::vector<Counts> looks;
  const EventSink sink = [&](const Event& event) {
    if (const auto* load = std::get_if<events::Load>(&event.payload))
      paths[event.module] = load->path;
    const auto* snapshot = std::get_if<events::Snapshot>(&event.payload);
    // This program is instrumented too, when its coverage is measured.
    if (snapshot != nullptr && paths[event.module].ends_with(".so"))
      looks.push_back(*snapshot->look.memory);
  };
  ImageCache images;
  AddressSpace space(getpid(), images, sink);
  space.Rescan(getpid());
  for (const Tid tid : {getpid(), 0, getpid()}) {
    work();
    space.KeepSpareLooks(tid);
    work();
    space.EmitSpareLooks();
  }
  EXPECT_EQ(looks, (std::vector<Counts>{{{0, 1}}, {{0, 5}}}));
  dlclose(small);
  dlclose(large);
}

// Their breakpoints may yet have to be lifted.
TEST_F(FilesTest, AScanThatRunsOutOfDescriptorsForgetsNoModule) {
  workspace_.Write("lib.c", "void work(void) {}");
  workspace_.Must(R"(
    clang-22 -fprofile-instr-generate -noprofilelib -shared -fPIC -s lib.c -o old.so
    cp old.so new.so)");
  void* const old_library = dlopen(workspace_.Path("old.so").c_str(), RTLD_NOW);
  const EventSink sink = [](const Event&) {};
  ImageCache images;
  AddressSpace space(getpid(), images, sink);
  space.Rescan(getpid());
  const auto known = space.Audited();
  ASSERT_FALSE(known.empty());
  // It is mapped lower, so the scan meets it first.
  void* const new_library = dlopen(workspace_.Path("new.so").c_str(), RTLD_NOW);
  ASSERT_TRUE(old_library != nullptr && new_library != nullptr) << dlerror();

  // One descriptor is enough for the list of mappings, but not for reading a library.
  {
    const rlim_t lowest_free = Descriptor(dup(STDERR_FILENO)).get();
    const LoweredLimit limit(RLIMIT_NOFILE, lowest_free + 1);
    EXPECT_THROW(space.Rescan(getpid()), std::system_error);
  }
  EXPECT_EQ(space.Audited(), known);
  dlclose(old_library);
  dlclose(new_library);
}

}  // namespace
}  // namespace profvet::audit
