#include <elfutils/version.h>
#include <gmock/gmock.h>

#include "program/function_names.h"
#include "program/xray_map.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class DwarfTest : public ::testing::Test {
 protected:
  // Only the DWARF knows Inlined. The linker may drop Dropped, which is large enough that its
  // lines, left at address 0, then overlap those of _start.
  void Build(const std::string& flags, const std::string& linker = "ld.lld-22") {
    space_.Write("a.c", R"(volatile int sink;
        static void Inlined(void) { sink = 1; }
        void _start(void) { Inlined(); })");
    space_.Write("b.c", R"(void Dropped(void) { __asm__(".zero 20000"); })");
    space_.Must("clang-22 -O1 -g -ffunction-sections -c a.c b.c " + flags + "\n" + linker +
                " -pie b.o a.o -o a");
  }

  void ExpectReadable(const std::string& how) {
    SCOPED_TRACE(how);
    const auto file = Must(OpenObject(space_.Path("a")));
    EXPECT_THAT(Must(FunctionNames(*file)), Contains("Inlined"));
    const uint64_t entry =
        std::stoull(space_.Must("readelf -h a | awk '/Entry point/ { print $NF }'"), nullptr, 16);
    EXPECT_THAT(Must(FunctionSymbolsAt(*file, {entry})), ElementsAre("_start"));
    // This release of libdw takes a 64-bit line table for an invalid one.
    if (_ELFUTILS_VERSION == 192 && how.starts_with("-gdwarf64")) return;
    EXPECT_THAT(Must(SourceLocationsAt(*file, {entry})), ElementsAre(StartsWith("a.c:")));
  }

  Result<std::vector<std::string>> Names() {
    return FunctionNames(*Must(OpenObject(space_.Path("a"))));
  }

  Workspace space_;
};

TEST_F(DwarfTest, ReadsEachVersionFormAndLinker) {
  for (const auto& [flags, linker] :
       {std::pair("-gdwarf-4", "ld.bfd --gc-sections --compress-debug-sections=zlib-gnu"),
        {"-gdwarf-5", "ld.gold --gc-sections --compress-debug-sections=zlib"},
        {"-gdwarf64", "ld.lld-22 --gc-sections --compress-debug-sections=zstd"},
        {"--target=i386-linux-gnu -fPIE", "ld.lld-22 --compress-debug-sections=zstd"},
        {"-gdwarf-4 -gsplit-dwarf", "ld.lld-22"},
        {"-gdwarf-5 -gsplit-dwarf=single -gz=zlib", "ld.lld-22"}}) {
    Build(flags, linker);
    ExpectReadable(std::string(flags) + " " + linker);
  }
}

TEST_F(DwarfTest, FollowsALinkToTheDebugFileOfTheSameBuild) {
  for (const std::string linker : {"ld.lld-22", "ld.lld-22 --build-id"}) {
    Build("-gdwarf-4", linker);
    space_.Must("llvm-objcopy-22 --only-keep-debug a other");
    Build("", linker);
    space_.Must(R"(mkdir -p .debug; llvm-objcopy-22 --only-keep-debug a .debug/a
        llvm-objcopy-22 --strip-all --add-gnu-debuglink=.debug/a a)");
    ExpectReadable(linker);
    space_.Must("mv other .debug/a");
    EXPECT_THAT(Must(Names()), Not(Contains("Inlined")));
  }
}

TEST_F(DwarfTest, NamesASplitFileThatIsStaleOrGone) {
  Build("-gsplit-dwarf");
  space_.Must("cp b.dwo a.dwo");
  EXPECT_THAT(Complaint(Names()), HasSubstr("a.dwo, which is of another build"));
  space_.Must("rm a.dwo");
  EXPECT_THAT(Complaint(Names()), HasSubstr("a.dwo, which cannot be found"));
}

TEST_F(DwarfTest, NamesACompressedSectionThatIsDamaged) {
  Build("");
  space_.Must("llvm-objcopy-22 --compress-debug-sections=zstd a");
  const uint64_t offset = Must(OpenObject(space_.Path("a")))->FindSection(".debug_info")->offset;
  std::string bytes = space_.Read("a");
  ++bytes[offset + 8];  // The size that it should have when decompressed.
  space_.Write("a", bytes);
  EXPECT_THAT(Complaint(Names()), ::testing::ContainsRegex("debug_info: .*zstd.*bad-binary"));
  bytes[offset] = 9;
  space_.Write("a", bytes);
  EXPECT_THAT(Complaint(Names()), HasSubstr("unknown method 9 [unsupported]"));
}

}  // namespace
}  // namespace profvet::program
