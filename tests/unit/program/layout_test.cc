// ELF files whose sections, symbols and records lie at the edges of what is valid.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/objects/elf_writer.h"
#include "program/machine_code.h"
#include "program/module.h"
#include "tests/support/results.h"

namespace profvet::program {
namespace {

using fuzz::ElfImage;
using fuzz::Packed;

TEST(ObjectSources, AnyDescriptorAndAnyPartOfAFileWillDo) {
  const std::string elf = fuzz::WriteElf({{"a", "content"}});
  const auto content = [](ObjectSource source) {
    const auto file = Must(OpenObject(std::move(source)));
    return Must(file->Read(file->FindSection("a")));
  };
  const fuzz::MemoryFile padded("12" + elf + "3");
  const ObjectSource outer =
      Must(Must(ObjectSource::Open(padded.path())).Slice({1, elf.size() + 1}, ""));
  EXPECT_EQ(content(Must(outer.Slice({1, elf.size()}, ""))), "content");
  EXPECT_EQ(Complaint(outer.Slice({2, elf.size()}, "it")),
            padded.path() + ": ends before the end of it [bad-binary]");

  const fuzz::MemoryFile whole(elf);
  const Descriptor input(dup(STDIN_FILENO));
  ASSERT_EQ(dup2(whole.descriptor(), STDIN_FILENO), STDIN_FILENO);
  ObjectSource lowest = Must(ObjectSource::FromDescriptor(Descriptor(STDIN_FILENO), "input"));
  EXPECT_EQ(lowest.descriptor(), STDIN_FILENO);
  errno = ENOMEM;  // Of some earlier call.
  EXPECT_EQ(content(std::move(lowest)), "content");
  dup2(input.get(), STDIN_FILENO);
}

TEST(ElfLayout, ASymbolIsInCodeByItsSectionOrElseByItsType) {
  ElfImage image{.sections = {{".text", "x", 0x2000, SHF_EXECINSTR}}};
  // Section 4 is the last, and holds the sections' names.
  image.AddSymbols({{"label", 1, 0, 0, STT_NOTYPE},
                    {"last", 4},
                    {"beyond", 5},
                    {"data", 5, 0, 0, STT_OBJECT},
                    {"chosen", SHN_ABS, 0, 0, STT_GNU_IFUNC},
                    {"a.c", SHN_ABS, 0, 0, STT_FILE}});
  const auto file = image.Opened();
  std::string found;
  for (const Symbol& it : Must(file->Symbols()))
    absl::StrAppend(&found, it.name, it.in_code ? "+" : "-");
  EXPECT_EQ(found, "label+last-beyond+data-chosen+");
}

TEST(ElfLayout, OnlyPaddingUpToTheNextPageIsCutOff) {
  for (const auto& [size, used, left] : {std::tuple(4096, 1, 1),
                                         {4096, 4095, 4095},
                                         {4096, 0, 4096},
                                         {4096, 4097, 4096},
                                         {8192, 4096, 8192},
                                         {8192, 4097, 4097},
                                         {4097, 8, 4097}}) {
    const ElfImage image{.sections = {{".profvet_marks", Packed(0, used - 0x1004), 0x3000},
                                      {"__llvm_prf_bits", std::string(size, '\0'), 0x2000}}};
    EXPECT_EQ(image.Opened()->sections()[1].size, static_cast<uint64_t>(left))
        << size << " " << used;
  }
}

TEST(ElfLayout, OnlyTheLoadersRelocationsWithinASectionAreApplied) {
  for (const uint32_t width : {4, 8}) {
    const auto relocations = [&](std::initializer_list<uint64_t> places) {
      ByteWriter out;
      for (const uint64_t place : places)
        fuzz::PutWords(out, width, {place, 8, 0x4141414141414141});
      return out.Take();
    };
    const ElfImage image{
        .width = width,
        .sections = {{"data", std::string(24, '.'), 0x2000},
                     {"loaded", relocations({0x2001, 0x1fff, 0x2019 - width}), 0x3000, 0, SHT_RELA},
                     {"kept", relocations({0x200a}), 0, 0, SHT_RELA}}};
    const auto file = image.Opened();
    EXPECT_EQ(Must(file->ReadRelocated(file->FindSection("data"))),
              std::string(24, '.').replace(1, width, width, 'A'));
  }
}

TEST(ElfLayout, SectionsOfCodeMayTouchAndAnOverlayIsPassedOver) {
  ElfImage image{.sections = {{".a", "\x90\x90", 0x2000, SHF_EXECINSTR},
                              {".overlay", "\xc3\xc3\xc3\xc3", 0x2001, SHF_EXECINSTR},
                              {".b", "\x90\x66\x90", 0x2002, SHF_EXECINSTR},
                              {".c", "\6", 0x2010, SHF_EXECINSTR},
                              {".d", "\x90", 0x2020, SHF_EXECINSTR}}};
  image.AddSymbols(
      {{"a", 1, 0x2000}, {"b", 3, 0x2002}, {"end", 3, 0x2005}, {"c", 4, 0x2010}, {"d", 5, 0x2020}});
  const auto code = Must(MachineCode::Read(*image.Opened()));
  std::string found;
  code->ForEach(0, UINT64_MAX, [&](const Instruction& it) {
    absl::StrAppend(&found, absl::Hex(it.address), " ");
  });
  EXPECT_EQ(found, "2000 2001 2002 2003 2020 ");
  EXPECT_EQ(code->StretchAt(0x2004).size(), 2U);
  EXPECT_TRUE(code->StretchAt(0x1fff).empty() && code->StretchAt(0x2005).empty());
  EXPECT_EQ(code->Before(0), nullptr);
  EXPECT_EQ(code->Before(0x2020), code->At(0x2003));
  const InstructionDecoder aarch64 = Must(DecoderFor(Processor::kAarch64));
  EXPECT_TRUE(aarch64("abcd", 4) && !aarch64("abc", 4) && !aarch64("abcd", 2));
}

std::string RecordOfVersion10(uint64_t counter_ptr, uint32_t num_counters) {
  const format::RawRecordCodec codec(10, 8, std::endian::little);
  std::string bytes(codec.stride(), '\0');
  codec.Encode({.name_ref = 1, .counter_ptr = counter_ptr, .num_counters = num_counters},
               bytes.data());
  return bytes;
}

TEST(ModuleRecords, HalfARelativePointerHasItsSign) {
  const Module module{.version_word = 10 | format::kOneByteCounters,
                      .counters = {0x1fff, 1},
                      .records = {0x2000, 64},
                      .record_bytes = RecordOfVersion10(UINT32_MAX, 1)};
  EXPECT_EQ(module.Functions().value().at(0).counters_address, 0x1fffU);
}

TEST(ModuleRecords, InAnObjectFileEachCounterTakesOneToEightBytes) {
  for (const auto& [counters, size, fits] :
       {std::tuple(2, 1, false), {2, 2, true}, {2, 16, true}, {2, 17, false}, {0, 0, false}}) {
    const ElfImage image{.type = ET_REL,
                         .sections = {{"__llvm_prf_cnts", std::string(size, '\0')},
                                      {"__llvm_prf_data", RecordOfVersion10(0, counters)}}};
    const Module module = Must(Module::Read(*image.Opened())).value();
    EXPECT_EQ(module.version_word, fits ? 10U : 0U) << counters << " " << size;
    EXPECT_EQ(module.Functions().has_value(), fits);
    EXPECT_FALSE(module.version_is_stated || module.member != 0);
  }
}

TEST(ModuleRecords, AStrippedProgramTakesTheFirstConstantThatCanBeItsVersionWord) {
  using format::kIrLevel;
  const auto word_of = [](const std::string& constants, const char* other = "other",
                          int count = 1) {
    const ElfImage image{.sections = {{"__llvm_prf_cnts", std::string(8, '\0'), 0x3000},
                                      {"__llvm_prf_data", RecordOfVersion10(0x1000, count), 0x2000},
                                      {".rodata", constants, 0x4000},
                                      {other, "x"}}};
    return Must(Module::Read(*image.Opened())).value().version_word;
  };
  const uint64_t flagged = 9 | kIrLevel | uint64_t{1} << 58;  // The entry block has a counter.
  EXPECT_EQ(word_of(Packed(flagged, 9 | kIrLevel)), flagged);
  EXPECT_EQ(word_of(Packed(9 | kIrLevel, 10 | kIrLevel)), 10 | kIrLevel);
  EXPECT_EQ(
      word_of(Packed(4 | kIrLevel, flagged | format::kMemProf, flagged | format::kOneByteCounters)),
      10U);
  EXPECT_EQ(word_of(Packed(flagged), "__llvm_covmap"), 10U);
  EXPECT_EQ(word_of(Packed(flagged), "other", 2), 0U);
}

}  // namespace
}  // namespace profvet::program
