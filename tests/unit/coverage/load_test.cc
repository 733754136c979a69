#include "coverage/load.h"

#include <gmock/gmock.h>

#include "fuzz/objects/archive_members.h"
#include "fuzz/objects/elf_writer.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::coverage {
namespace {

class Architectures : public testing::Test, public Workspace {
 protected:
  Architectures() {
    for (const auto& [name, machine] :
         {std::pair("intel", EM_X86_64), std::pair("arm", EM_AARCH64), std::pair("odd", EM_S390)}) {
      fuzz::ElfImage image = fuzz::ElfImage::Of({{".data", "x"}});
      image.machine = machine;
      image.AddBuildId(name);
      Write(name, image.Write());
    }
    Write("both", "!<arch>\n" + fuzz::MemberOf("a.o/", Read("intel")) +
                      fuzz::MemberOf("b.o/", Read("arm")));
    Write("old", "\x4c\x01" + std::string(18, '\0'));  // The header of a COFF object for i386.
  }

  // The build IDs of the objects that are taken, or else the complaint and its remedy.
  std::string Taken(std::vector<std::string> files, const std::vector<std::string>& wanted) const {
    for (std::string& file : files) file = Path(file);
    const auto maps = LoadMaps(files, {.architectures = wanted});
    if (!maps.ok()) return Complaint(maps) + " " + maps.finding().remedy;
    std::string ids;
    for (const CoverageMap& map : *maps) ids += map.build_id + ";";
    return ids;
  }
};

TEST_F(Architectures, OneIsGivenForAllFilesOrForEach) {
  EXPECT_EQ(Taken({"arm", "intel", "odd"}, {}), "arm;intel;odd;");
  EXPECT_EQ(Taken({"both", "arm", "odd"}, {"arm64"}), "arm;arm;odd;");
  EXPECT_EQ(Taken({"both", "both"}, {"arm64", "x86_64"}), "arm;intel;");
  const std::string refusal = "give --arch once, or once for each program [usage] ";
  EXPECT_EQ(Taken({"both"}, {"arm64", "arm64"}), refusal);
  EXPECT_EQ(Taken({"both", "both", "both"}, {"arm64", "arm64"}), refusal);
}

TEST_F(Architectures, EachSpellingIsKnown) {
  for (const char* name : {"aarch64", "arm64-apple-macos", "aarch64-linux-gnu"}) {
    EXPECT_EQ(Taken({"both"}, {name}), "arm;") << name;
  }
  EXPECT_EQ(Taken({"both"}, {"amd64"}), "intel;");
  for (const char* name : {"i386", "i486", "i586", "i686"}) EXPECT_EQ(Taken({"old"}, {name}), ";");
}

TEST_F(Architectures, ARefusalNamesTheFileAndWhatItHolds) {
  EXPECT_EQ(Taken({"arm", "both"}, {}),
            Path("both") + ": holds code for arm64 and x86_64 [usage] Give --arch=arm64.");
  EXPECT_EQ(Taken({"intel", "old"}, {"riscv64"}),
            Path("intel") + ": holds code for x86_64, not for riscv64 [usage] Give --arch=x86_64.");
}

}  // namespace
}  // namespace profvet::coverage
