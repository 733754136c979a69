// Files that hold several objects, or several parts of one section.

#include <gmock/gmock.h>

#include "fuzz/harness/packed.h"
#include "fuzz/objects/archive_members.h"
#include "fuzz/objects/elf_writer.h"
#include "program/libraries.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

TEST(Containers, AModuleOpensAgainAsItsOwnMemberOfAnArchive) {
  const Workspace space;
  const std::string plain = fuzz::ElfImage{.type = ET_REL}.Write();
  const std::string counted =
      fuzz::ElfImage{.type = ET_REL, .sections = {{"__llvm_prf_cnts", "8 bytes."}}}.Write();
  const std::string start =
      "!<arch>\n" + fuzz::MemberOf("a.o/", counted) + fuzz::MemberOf("b.o/", plain);
  const std::string path = space.Write("l.a", start + fuzz::MemberOf("c.o/", counted));
  const std::vector<Module> modules = Must(LoadModules({path, path}));
  std::string visited;
  const auto visit = [&](const Module& module, const ObjectFile& file) {
    EXPECT_EQ(module.path, file.path());
    visited += file.path().substr(path.size());
    space.Write("l.a", start);
    return Status();
  };
  // The archive is read once for all its modules, so only the second round sees it shrink.
  EXPECT_EQ(Complaint(ForEachModuleFile(modules, visit)), "ok");
  EXPECT_EQ(Complaint(ForEachModuleFile(modules, visit)),
            path + ": changed while it was being read [io-error]");
  EXPECT_EQ(visited, "(a.o)(c.o)(a.o)");
}

TEST(Containers, SectionsOfOneKindAreJoinedUnlessTheyOverlap) {
  const std::string name = "__llvm_prf_names";
  std::string bytes =
      fuzz::WriteElf({{name, "8 bytes."}, {name, "abc"}, {"other", "x"}, {name, "de"}});
  const auto joined = [&] {
    return Must(
        JoinSections(*Must(OpenObject(ObjectSource::FromBytes(bytes))), format::kNamesSection));
  };
  EXPECT_EQ(joined(), Bytes("8 bytes.abc\0\0\0\0\0de", 18));
  const uint64_t second = bytes.find("abc");
  bytes.replace(bytes.rfind(fuzz::Packed(second)), 8, fuzz::Packed(second - 1));
  EXPECT_EQ(joined(), "8 bytes.de");
}

TEST(Containers, TheMarkersOfAWindowsProgramMayBeAllThatASectionHas) {
  using fuzz::Packed;
  const auto zeros = [](size_t count) { return std::string(count, '\0'); };
  // The headers of a program with one section take 160 bytes.
  const std::string headers = "MZ" + zeros(58) + Packed(64) + "PE" + zeros(2) + Packed(0x18664) +
                              zeros(12) + Packed(32, 0x20b) + zeros(28);
  for (const auto& [name, content, start, size] : {std::tuple(".lprfn", zeros(1), 1U, 0U),
                                                   {".lprfn", zeros(1) + "a" + zeros(1), 1, 1},
                                                   {".lprfd", zeros(7) + "a record.", 0, 16},
                                                   {".lprfd", zeros(15) + "a" + zeros(8), 8, 8},
                                                   {".lprfd", zeros(128), 128, 0},
                                                   {".lprfc", zeros(2), 2, 0},
                                                   {".lprfc", zeros(9), 8, 0},
                                                   {".lprfc", zeros(1) + "\xff" + zeros(6), 1, 6},
                                                   {".lprfc", "\xff" + zeros(2), 0, 3}}) {
    const uint32_t stored = content.size();
    const auto file = Must(OpenObject(ObjectSource::FromBytes(
        headers + name + zeros(2) + Packed(stored, 0x1000, stored, 160) + zeros(16) + content)));
    const Section& section = file->sections().at(0);
    EXPECT_EQ(std::tuple(section.address - 0x1000, section.offset - 160, section.size),
              std::tuple(start, start, size))
        << name << stored;
  }
}

}  // namespace
}  // namespace profvet::program
