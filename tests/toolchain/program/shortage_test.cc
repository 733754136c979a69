// A lack of memory, descriptors or a library is never taken for a fact about a file. These tests
// lower real limits, which the sanitizers do not survive.

#include <elf.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <new>

#include "base/cursor.h"
#include "program/debug_link.h"
#include "program/dwarf_file.h"
#include "program/library_search.h"
#include "tests/support/lowered_limit.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

using ::testing::HasSubstr;

class ShortageTest : public testing::Test {
 protected:
  void SetUp() override {
    space_.Write("a.c", "int main(void) { return 0; }");
    space_.Must(R"(clang-22 -g a.c -o a
        llvm-objcopy-22 --strip-all --add-gnu-debuglink=a a stripped)");
  }

  Workspace space_;
};

TEST_F(ShortageTest, ASearchWithoutDescriptorsFails) {
  const auto file = Must(OpenObject(space_.Path("stripped")));
  LibrarySearch search = Must(LibrarySearch::Start(*file));
  const LoweredLimit limit(RLIMIT_NOFILE, 0);
  EXPECT_THAT(Complaint(FindDebugFile(*file)), HasSubstr("[out-of-resources]"));
  EXPECT_THAT(Complaint(search.Next()),
              testing::AllOf(HasSubstr("ld.so.cache"), HasSubstr("[out-of-resources]")));
}

TEST_F(ShortageTest, WithoutZydisThePackageIsNamed) {
  const Outcome outcome =
      space_.Run(R"(clang-22 --target=x86_64-linux-gnu -nostdlib -shared -fuse-ld=lld a.c -o x86
      for release in 4.{0..9}; do touch "libZydis.so.$release"; done
      LD_LIBRARY_PATH=$PWD profvet profgen --binary=x86 --perfscript=a.c -o out)");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              testing::AllOf(HasSubstr("x86: cannot decode x86-64 code"),
                             HasSubstr("Install the package that holds libZydis.so.4.")));
}

TEST_F(ShortageTest, OneFileThatIsTooLargeDoesNotSpoilTheNext) {
  constexpr uint64_t kHuge = uint64_t{4} << 30;
  const auto sound = Must(OpenObject(space_.Path("a")));
  std::string bytes = space_.Read("a");
  const uint64_t headers = Cursor(Bytes(bytes).substr(offsetof(Elf64_Ehdr, e_shoff))).U64();
  const uint64_t names = headers + sound->FindSection(".shstrtab")->index * sizeof(Elf64_Shdr);
  Store<uint64_t>(&bytes[names + offsetof(Elf64_Shdr, sh_size)], kHuge, std::endian::little);
  const std::string path = space_.Write("huge", bytes);
  std::filesystem::resize_file(path, bytes.size() + kHuge);  // A hole, which takes no room.
  const LoweredLimit limit(RLIMIT_AS, kHuge);
  EXPECT_THROW(std::ignore = OpenObject(path), std::bad_alloc);
  EXPECT_EQ(Complaint(DwarfFile::Read(*sound)), "ok");
}

}  // namespace
}  // namespace profvet::program
