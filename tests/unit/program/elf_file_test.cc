#include "program/object_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ElfFileTest : public ::testing::Test {
 protected:
  void SetUp() override {
    space_.Write("a.c", R"(
      __attribute__((section("greeting"), used)) static const char text[5] = "hello";
      int main(void) { return 0; })");
    space_.Must("clang-22 a.c -o a -Wl,--build-id=0x00ff0102,-rpath,/one:/two");
  }

  Workspace space_;
};

TEST_F(ElfFileTest, ReadsAProgramFromPathBytesOrDescriptor) {
  Descriptor descriptor(open(space_.Path("a").c_str(), O_RDONLY | O_CLOEXEC));
  for (const std::unique_ptr<ObjectFile>& opened :
       {Must(OpenObject(space_.Path("a"))),
        Must(OpenObject(ObjectSource::FromBytes(space_.Read("a")))),
        Must(OpenObject(Must(ObjectSource::FromDescriptor(std::move(descriptor), "elsewhere"))))}) {
    const ObjectFile& file = *opened;
    const Section* section = file.FindSection("greeting");
    ASSERT_NE(section, nullptr);
    EXPECT_EQ(Must(file.Read(section)), "hello");
    EXPECT_EQ(Must(file.ReadAt(section->address + 1, 3)), "ell");
    EXPECT_EQ(space_.Read("a").substr(section->offset, section->size), "hello");
    EXPECT_EQ(Must(file.Read(file.FindSection("absent"))), "");
    EXPECT_EQ(file.build_id(), Bytes("\0\xff\1\2", 4));
    EXPECT_TRUE(std::ranges::any_of(file.segments(), &Segment::executable));
    EXPECT_TRUE(std::ranges::any_of(file.segments(), [&](const Segment& segment) {
      const uint64_t within = section->address - segment.address;
      return within < segment.file_size && segment.offset + within == section->offset;
    }));

    const absl::Span<const Symbol> symbols = Must(file.Symbols());
    const auto text = std::ranges::find(symbols, "text", &Symbol::name);
    ASSERT_NE(text, symbols.end());
    EXPECT_EQ(text->address, section->address);
    EXPECT_FALSE(text->function);

    const Linkage linkage = Must(file.ReadLinkage());
    EXPECT_THAT(linkage.needed, Contains("libc.so.6"));
    EXPECT_THAT(linkage.search_path, ElementsAre("/one", "/two"));
  }
}

TEST_F(ElfFileTest, NamesWhatItCannotRead) {
  EXPECT_THAT(Complaint(OpenObject(space_.Path("a.c"))), HasSubstr("a.c: is not an ELF file"));
  EXPECT_THAT(Complaint(OpenObject(space_.Path("b"))), HasSubstr("No such file"));
  EXPECT_THAT(Complaint(OpenObject(ObjectSource::FromBytes(space_.Read("a").substr(0, 2000)))),
              HasSubstr("[bad-binary]"));
}

}  // namespace
}  // namespace profvet::program
