#include <dwarf.h>
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/packed.h"
#include "fuzz/objects/elf_writer.h"
#include "fuzz/objects/plain_dwarf.h"
#include "instr/correlate/correlator.h"
#include "instr/correlate/restore.h"
#include "instr/correlate/yaml.h"
#include "instr/io/raw_header.h"
#include "instr/io/read.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::correlate {
namespace {

using fuzz::Packed;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_literals;

// The DWARF of a function with two counters at `address`, whose hash is 0xAB.
std::string DebugEntry(const std::string& name, uint64_t address, const std::string& linkage = "",
                       char line = 0) {
  return "\2" + linkage + '\0' + line + "\3__profc_\0\x09\3"s + Packed(address) +
         "\4Function Name\0"s + name + "\0\5CFG Hash\0\xab\5Num Counters\0\2\0\0"s;
}

// A program with four counters at 0x2000.
fuzz::ElfImage ImageWith(const std::string& entries) {
  std::string abbreviations;
  const auto add = [&](std::initializer_list<int> numbers) {
    ByteWriter out;
    for (const int number : numbers) out.Uleb(number);
    abbreviations += out.Take() + "\0\0"s;
  };
  add({1, DW_TAG_compile_unit, 1});
  add({2, DW_TAG_subprogram, 1, DW_AT_name, DW_FORM_string, DW_AT_decl_line, DW_FORM_data1});
  add({3, DW_TAG_variable, 1, DW_AT_name, DW_FORM_string, DW_AT_location, DW_FORM_exprloc});
  add({4, 0x6000, 0, DW_AT_name, DW_FORM_string, DW_AT_const_value, DW_FORM_string});
  add({5, 0x6000, 0, DW_AT_name, DW_FORM_string, DW_AT_const_value, DW_FORM_data1});
  return {.sections = {{"__llvm_prf_cnts", std::string(32, '\0'), 0x2000},
                       {".debug_abbrev", abbreviations + '\0'},
                       {".debug_info", fuzz::DwarfUnit("\0\0\0\0\x08\1"s + entries + '\0')}}};
}

// A run of that program, whose build ID is "12345678".
std::string RunWithoutRecords() {
  ByteWriter out;
  instr::AppendRawHeader({.magic = format::kRawMagic64,
                          .version = 10,
                          .binary_ids_size = 16,
                          .num_counters = 4,
                          .last_value_kind = 2},
                         out);
  for (const uint64_t word : {8UL, 0x3837363534333231UL, 5UL, 6UL, 7UL, 8UL}) out.U64(word);
  return out.Take();
}

class Correlation : public testing::Test {
 protected:
  Result<Program> Read(const fuzz::ElfImage& image) const {
    return Program::FromDebugInfo(folder_.Write("app", image.Write()));
  }
  std::string Yaml(const std::string& entries) const {
    return Must(DebugRecordsAsYaml(Must(Read(ImageWith(entries)))));
  }

  const Workspace folder_;
  const std::string run_ = RunWithoutRecords();
};

TEST_F(Correlation, YamlListsTheFunctionsThatTheLinkerKeptWithWhatIsKnownOfThem) {
  EXPECT_EQ(Yaml(DebugEntry("gone", 0) + DebugEntry("f", 0x2010, "g", 1) + DebugEntry("h", 0x2000)),
            R"(---
Probes:
  - Function Name:   f
    Linkage Name:    g
    CFG Hash:        0xAB
    Counter Offset:  0x10
    Num Counters:    2
    Line:            1
  - Function Name:   h
    CFG Hash:        0xAB
    Counter Offset:  0x0
    Num Counters:    2
...
)");
}

TEST_F(Correlation, YamlQuotesJustTheNamesThatWouldReadAsSomethingElse) {
  const auto expect = [&](const std::string& name, const std::string& written) {
    EXPECT_THAT(Yaml(DebugEntry(name, 0x2000)), HasSubstr("Name:   " + written + "\n"));
  };
  for (const char* name : {"_Z1f.2", "a-b", "a, ^b", "inf", "nan", "1st"}) expect(name, name);
  for (const std::string name : {"", "-a", ",a", " a", "a ", "null", "FALSE", "7", "1e3", "a;b"}) {
    expect(name, "'" + name + "'");
  }
  expect("it's", "'it''s'");
  expect("a\t\"\\", R"("a\x09\"\\")");
}

TEST_F(Correlation, AProgramSaysWhyItsDwarfGivesNoRecords) {
  EXPECT_THAT(Complaint(Read(ImageWith(""))),
              HasSubstr("app: has no __profc_ variables in its DWARF [no-correlation-data]"));
  fuzz::ElfImage damaged = ImageWith(DebugEntry("f", 0x2000));
  fuzz::ElfImage unlinked = damaged;
  fuzz::ElfImage shared = damaged;
  damaged.sections.back().content[4] = 99;  // The unit's version.
  EXPECT_THAT(Complaint(Read(damaged)), testing::ContainsRegex("DWARF.*no-correlation-data"));
  unlinked.type = ET_REL;
  EXPECT_THAT(Complaint(Read(unlinked)), HasSubstr("it has not been linked [no-correlation-data]"));
  shared.Add({".gnu_debugaltlink", "x"});
  EXPECT_THAT(Complaint(Read(shared)), HasSubstr("to a shared file [unsupported]"));
}

TEST_F(Correlation, EachCounterGoesToTheFirstRecordThatPointsAtIt) {
  const Program program = Must(Read(ImageWith(DebugEntry("gone", 0x2020) + DebugEntry("f", 0x2010) +
                                              DebugEntry("copy", 0x2010))));
  const std::string file = Must(Restore(run_, {program}));
  EXPECT_THAT(Must(instr::ReadProfile(file)).records,
              ElementsAre(instr::Record{instr::Name("f"), 0xab, {7, 8}}));
  EXPECT_EQ(Must(instr::RawSegment::Open(file)).header().last_value_kind, 2U);
  EXPECT_EQ(Must(Restore("text", {program})), "text");
  EXPECT_THAT(Complaint(Restore(run_, {Must(Read(ImageWith(DebugEntry("gone", 0))))})),
              HasSubstr("app points at a counter [other-program]"));
}

TEST_F(Correlation, ACutProfileIsFilledWithZerosUnlessItsSizesAreAbsurd) {
  Program program = Must(Read(ImageWith(DebugEntry("f", 0x2010))));
  const auto restore = [&](uint64_t counters, uint64_t bitmap_bytes) {
    std::string cut = run_.substr(0, run_.size() - 8);
    Store(&cut[40], counters);
    Store(&cut[56], bitmap_bytes);
    return RestoreSegment(Must(instr::RawSegment::Open(cut)), program);
  };
  program.module.bitmaps.size = 3;
  EXPECT_THAT(Must(instr::ReadProfile(Must(restore(4, 3)))).records.at(0).counters,
              ElementsAre(7, 0));
  EXPECT_THAT(Complaint(restore(4, 4)), HasSubstr("its sections cannot be those of"));

  // Without records, the next step fails before it allocates what the header claims.
  constexpr uint64_t kMost = uint64_t{4} << 30;
  program = {.module = {.bitmaps = {0, 2 * kMost}}};
  EXPECT_THAT(Complaint(restore(kMost / 8, kMost)), HasSubstr("no record in"));
  EXPECT_THAT(Complaint(restore(kMost / 8 + 1, 0)), HasSubstr("its sections cannot be"));
  EXPECT_THAT(Complaint(restore(4, kMost + 1)), HasSubstr("its sections cannot be"));
}

TEST_F(Correlation, AProgramInADebugFolderIsReadOnceAndOnlyIfNoneWasNamed) {
  static int reads;
  reads = 0;
  const auto read = [](const std::string& path) { return ++reads, Program::FromEither(path); };
  const fuzz::ElfImage image = ImageWith(DebugEntry("f", 0x2000));
  folder_.Write("debug/.build-id/31/32333435363738.debug", image.Write());
  Must(Correlator({Must(Read(image))}, {folder_.Path("debug")}, read).Restore(run_));
  EXPECT_EQ(reads, 0);
  Must(Correlator({}, {folder_.Path("debug")}, read).Restore(run_ + run_));
  EXPECT_EQ(reads, 1);
}

TEST_F(Correlation, OnlyLinkedModulesWithoutRecordsOfTheirOwnAreTaken) {
  const std::string path = folder_.Write("app", ImageWith(DebugEntry("f", 0x2000)).Write());
  Correlator correlator({});
  Must(correlator.AddModules({{.path = path, .linked = false},
                              {.path = path, .record_bytes = "x"},
                              {.path = folder_.Path("absent")}}));
  EXPECT_TRUE(correlator.empty());
  EXPECT_EQ(Complaint(correlator.Restore(run_)),
            "byte 0: was written by a program with 32 bytes of counters and build ID "
            "3132333435363738, which was not found [other-program]");
  Must(correlator.AddModules({{.path = path}}));
  EXPECT_EQ(Complaint(correlator.Restore(run_)), "ok");
}

}  // namespace
}  // namespace profvet::correlate
