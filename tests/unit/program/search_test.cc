// The searches that look into the system's own folders, run with a scratch folder as the root.

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/objects/elf_writer.h"
#include "program/debug_link.h"
#include "program/library_search.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

class MadeUpSystem : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(space_.Path("here"));
    if (Inside([] { return "entered"; }).empty()) GTEST_SKIP() << "needs root or user namespaces";
  }

  // What `ask` gives in a process whose root is the scratch folder, and whose own folder is /here.
  template <typename Ask>
  std::string Inside(Ask ask) const {
    const fuzz::MemoryFile answer;
    const std::string root = space_.Path("");
    const pid_t child = fork();
    if (child == 0) {
      if (geteuid() != 0) unshare(CLONE_NEWUSER);
      if (chroot(root.c_str()) != 0 || chdir("/here") != 0) _exit(1);
      const std::string text = ask();
      _exit(write(answer.descriptor(), text.data(), text.size()) < 0 ? 1 : 0);
    }
    if (child > 0) waitpid(child, nullptr, 0);
    return answer.Read();
  }

  // The paths of the libraries of /bin/app, which has these dynamic entries.
  std::string Libraries(const std::vector<std::pair<uint64_t, std::string>>& entries,
                        const char* environment = "") const {
    fuzz::ElfImage program = plain_;
    program.AddDynamic(entries);
    space_.Write("bin/app", program.Write());
    return Inside([&] {
      setenv("LD_LIBRARY_PATH", environment, 1);
      Result<LibrarySearch> search = LibrarySearch::Start(**OpenObject("/bin/app"));
      for (std::string paths;;) {
        const auto library = search->Next();
        if (!library.ok() || *library == nullptr) return paths + Complaint(library);
        paths += (*library)->path() + " ";
      }
    });
  }

  Workspace space_;
  fuzz::ElfImage plain_;
};

TEST_F(MadeUpSystem, EachFolderWinsOverThoseAfterIt) {
  for (const auto& [machine, own] :
       {std::pair(EM_X86_64, "/lib/x86_64-linux-gnu/"), {EM_AARCH64, "/lib/aarch64-linux-gnu/"}}) {
    plain_.machine = machine;
    for (const std::string& folder :
         std::vector<std::string>{"/usr/local/lib/", "", "/bin/", "/usr/lib/", "/usr/lib64/",
                                  absl::StrCat("/usr", own), "/lib/", "/lib64/", own}) {
      space_.Write((folder.empty() ? "here/" : folder) + "x.so", plain_.Write());
      EXPECT_EQ(Libraries({{DT_NEEDED, "absent.so"}, {DT_NEEDED, "x.so"}}), folder + "x.so ok");
    }
  }
  // An empty entry stands for the current folder, though an empty list does not.
  EXPECT_EQ(Libraries({{DT_NEEDED, "x.so"}}, "/absent:"), "x.so ok");
  EXPECT_EQ(Libraries({{DT_NEEDED, "x.so"}, {DT_RPATH, ""}}), "/lib/aarch64-linux-gnu/x.so ok");
  const std::string platform = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));
  space_.Write(absl::StrCat("bin/", platform, "/", platform, "/y.so"), plain_.Write());
  EXPECT_EQ(Libraries({{DT_NEEDED, "$ORIGIN/$PLATFORM/${PLATFORM}/y.so"}}),
            absl::StrCat("/bin/", platform, "/", platform, "/y.so ok"));
}

TEST_F(MadeUpSystem, AGuessWinsOverTheSystemsLibraryOnlyIfItAloneHasCounters) {
  fuzz::ElfImage instrumented;
  instrumented.Add({"__llvm_prf_cnts", "8 bytes."});
  space_.Write("bin/x.so", instrumented.Write());
  space_.Write("lib/x.so", plain_.Write());
  EXPECT_EQ(Libraries({{DT_NEEDED, "x.so"}}), "/bin/x.so ok");
  space_.Write("lib/x.so", instrumented.Write());
  EXPECT_EQ(Libraries({{DT_NEEDED, "x.so"}}), "/lib/x.so ok");
}

TEST_F(MadeUpSystem, TheLinkersCacheGivesTheFirstEntryThatAnyProcessorCanRun) {
  // Four entries, and then the strings from byte 144.
  const std::string strings("x.so\0y.so\0/a/x\0/b/x\0/c/x\0", 25);
  const auto entry = [](int name, int path, uint64_t features) {
    return fuzz::Packed(0x303, 144 + name, 144 + path, 0, features);
  };
  const std::string rest = std::string(24, '\0') + entry(5, 10, 0) + entry(0, 10, 1) +
                           entry(0, 15, 0) + entry(0, 20, 0) + strings;
  for (const char* path : {"a/x", "b/x", "c/x", "lib/x.so"}) space_.Write(path, plain_.Write());
  const std::string magic = "glibc-ld.so.cache1.1";
  for (const auto& [header, found] : {std::pair(magic + fuzz::Packed(3), "/b/x /a/x ok"),
                                      {"ld.so-1.7.0" + magic + fuzz::Packed(-1), "/b/x /a/x ok"},
                                      {magic + fuzz::Packed(2), "/lib/x.so /a/x ok"},
                                      {"glibc-ld.so.cache9.9" + fuzz::Packed(4), "/lib/x.so ok"}}) {
    space_.Write("etc/ld.so.cache", header + rest);
    EXPECT_EQ(Libraries({{DT_NEEDED, "x.so"}, {DT_NEEDED, "y.so"}}), found);
  }
}

TEST_F(MadeUpSystem, ADebugFileIsSoughtByBuildIdAndThenByName) {
  plain_.AddBuildId("\xab\xcd\xef");
  fuzz::ElfImage stripped = plain_;
  stripped.Add({".gnu_debuglink", std::string("dbg\0crc!", 8)});
  space_.Write("bin/app", stripped.Write());
  for (const std::string path : {"/usr/lib/debug/bin/dbg", "/bin/.debug/dbg", "/bin/dbg",
                                 "/usr/lib/debug/.build-id/ab/cdef.debug"}) {
    space_.Write(path, plain_.Write());
    const auto find = [] {
      const auto found = FindDebugFile(**OpenObject("/bin/app"));
      return found.ok() && *found != nullptr ? (*found)->path() : "none";
    };
    EXPECT_EQ(Inside(find), path);
  }
}

}  // namespace
}  // namespace profvet::program
