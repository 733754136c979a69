#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "base/rules.h"
#include "fuzz/objects/elf_writer.h"
#include "fuzz/objects/plain_dwarf.h"
#include "fuzz/profgen/built_program.h"
#include "sample/profgen/perf.h"
#include "sample/profgen/profgen.h"
#include "sample/profgen/unsymbolized.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::sample::profgen {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SmallProgram : public testing::Test {
 protected:
  // The code of f, all of it on line 1 and unrolled twice: nop, nop, nop, call, nop, nop, ret. That
  // of g, which has no DWARF, starts at 0x1008: nop, je, jmp *%rax, and after a label nop, jmp,
  // nop.
  SmallProgram() {
    using std::string_literals::operator""s;
    const std::string extent = fuzz::Packed(uint64_t{0x1000}, uint32_t{8});
    image_ = fuzz::ElfImage::Of(
        {{".text", "\x90\x90\x90\xff\xd0\x90\x90\xc3\x90\x74\1\xff\xe0\x90\xeb\1\x90"},
         {".debug_abbrev", "\1\x11\1\x10\x17\0\0\2\x2e\0\3\x08\x11\1\x12\6\0\0\0"s},
         {".debug_info", fuzz::DwarfUnit("\0\0\0\0\x08\1\0\0\0\0\2f\0"s + extent + '\0')},
         {".debug_line", fuzz::DwarfLineTable("a.c", 0x1000, "\0\2\4\x09\1\2\x08"s)}});
    image_.AddSymbols({{"f", 1, 0x1000, 8}, {"g", 1, 0x1008, 9}, {"label", 1, 0x100d}});
  }

  Result<std::unique_ptr<ProfiledProgram>> Open() {
    return ProfiledProgram::Open({space_.Write("app", image_.Write())});
  }

  Job JobFor(InputKind kind, Bytes input) {
    return {.kind = kind,
            .input = space_.Write("input", input),
            .program = {space_.Write("app", image_.Write())}};
  }

  Workspace space_;
  fuzz::ElfImage image_;
  Remarks remarks_;
};

TEST_F(SmallProgram, TellsWhereControlCanPassAndWhereAFrameMayBeMissing) {
  const auto program = Must(Open());
  std::string points, frames;
  for (uint64_t at = 0xfff; at <= 0x1011; ++at) {
    const Code::Point point = program->At(at);
    points += point.call_before != 0     ? 'a'
              : point.starts_instruction ? 'i'
              : point.in_code            ? '-'
                                         : ' ';
    frames += program->InPrologueOrEpilogue(at) ? '?' : '.';
  }
  EXPECT_EQ(points, " iiii-aiiii-i-ii-i ");
  EXPECT_EQ(frames, ".??....??..........");
  EXPECT_EQ(program->At(0x1005).call_before, 0x1003U);
  for (const auto& [start, last] :
       {std::pair(0x1000, 0x1003), {0x1005, 0x1007}, {0x1008, 0x100e}}) {
    EXPECT_TRUE(program->FallsThrough(start, start) && program->FallsThrough(start, last)) << start;
    EXPECT_FALSE(program->FallsThrough(last, start) || program->FallsThrough(start, last + 1))
        << start;
  }
  EXPECT_TRUE(program->FallsThrough(0x1010, 0x1011));
}

TEST_F(SmallProgram, IsKnownByBothNamesAndSpansAllItsCode) {
  image_.Add({".cold", "\x90", 0x1000 + kLargestCode - 1, SHF_EXECINSTR});
  image_.Add({".empty", "", 0x500, SHF_EXECINSTR});
  image_.AddBuildId("id");
  std::filesystem::create_symlink(space_.Write("app", image_.Write()), space_.Path("link"));
  const Image image = Must(ProfiledProgram::Open({space_.Path("link")}))->image();
  EXPECT_THAT(image.file_names, ElementsAre("link", "app"));
  EXPECT_EQ(image.build_id, "id");
  EXPECT_EQ(image.code.address, 0x1000U);
  EXPECT_EQ(image.code.size, kLargestCode);
  EXPECT_FALSE(image.position_independent);
  image_.Add({".far", "\x90", 0x1000 + kLargestCode, SHF_EXECINSTR});
  EXPECT_THAT(Complaint(Open()), HasSubstr("app: the code spans more than 4 GiB [limit-exceeded]"));

  image_ = {.sections = {{".text", "\x90", 0xfff, SHF_EXECINSTR}}};
  EXPECT_TRUE(Must(Open())->image().position_independent);
  EXPECT_EQ(Must(Open())->first_page(), 0U);
}

TEST_F(SmallProgram, AddressesAreMeasuredFromTheChosenBase) {
  image_ = {.sections = {{".head", "x", 0x40},
                         {".data", "x", 0x2040},
                         {".text", "\xc3", 0x5040, SHF_EXECINSTR}}};
  image_.AddSymbols({{"f", 3, 0x5040}});
  Job job = JobFor(InputKind::kScript, "0x5040/0x5040\n");
  for (const auto& [base, counts] : {std::pair(AddressBase::kFirstCodePage, "0\n1\n40->40:1\n"),
                                     {AddressBase::kFirstPage, "0\n1\n3040->3040:1\n"},
                                     {AddressBase::kZero, "0\n1\n5040->5040:1\n"}}) {
    job.base = base;
    EXPECT_EQ(Must(MakeUnsymbolized(job, remarks_)), counts);
  }
  EXPECT_THAT(remarks_.warnings.list().at(0).message,
              HasSubstr("position-independent (PIE) 'app'"));
}

TEST_F(SmallProgram, ALineThatOverflowsByUnrollingIsMarked) {
  for (const uint64_t count : {uint64_t{1}, uint64_t{1} << 63}) {
    const Job job = JobFor(InputKind::kUnsymbolized, "1\n0-0:" + std::to_string(count) + "\n0\n");
    const Samples samples = Must(MakeProfile(job, remarks_)).records.at(0).samples;
    EXPECT_THAT(samples.lines, ElementsAre(Line{{1}, count == 1 ? 2 : UINT64_MAX}));
    EXPECT_EQ(samples.total, count);
    EXPECT_EQ(samples.saturated, count != 1);
  }
}

TEST_F(SmallProgram, AFunctionThatDidNotRunGetsZerosOnlyOnRequest) {
  fuzz::Random random(1);
  const fuzz::MadeUpProgram program(random);
  image_ = BuildProgram(program, {}, random).image;
  Job job = JobFor(InputKind::kUnsymbolized, "1\n0-0:1\n0\n");
  EXPECT_EQ(Must(MakeProfile(job, remarks_)).records.size(), 1U);
  job.counting.zeros_for_all_functions = true;
  EXPECT_EQ(Must(MakeProfile(job, remarks_)).records.size(), program.functions().size());
}

TEST_F(SmallProgram, OneCallIsEnoughForAProfile) {
  const Profile profile =
      Must(MakeProfile(JobFor(InputKind::kUnsymbolized, "0\n1\n9->0:1\n"), remarks_));
  EXPECT_EQ(profile.records.at(0).samples.head, 1U);
  EXPECT_EQ(profile.traits, Traits());
  EXPECT_THAT(profile.symbol_list, ElementsAre());
}

TEST_F(SmallProgram, AProfileThatIsReadIsTrimmedBelowTheColdCount) {
  Job job = JobFor(InputKind::kProfile, "f:5:0\n 1: 5\ncold:4:0\n 1: 4\n");
  job.finish = {.trim_cold = true, .cold_count = 5};
  job.list_symbols = true;
  const Profile profile = Must(MakeProfile(job, remarks_));
  EXPECT_EQ(remarks_.account, "read 2 profiles");
  EXPECT_EQ(profile.records.size(), 1U);
  EXPECT_THAT(profile.symbol_list, ElementsAre("f"));
}

TEST_F(SmallProgram, AnyAddressInTheCountersMakesItsFunctionSampled) {
  const auto file = image_.Opened();
  const auto map = Must(program::FunctionMap::Read(*file, {.fill_from_symbols = true}));
  using Functions = std::vector<uint32_t>;
  for (const auto& [text, functions] : {std::pair("[0x8]\n0\n0\n", Functions{1}),
                                        {"1\n7-7:1\n0\n", {0}},
                                        {"0\n1\n7->11:1\n", {0}},
                                        {"0\n1\n11->8:1\n", {1}},
                                        {"0\n1\n7->8:1\n", {0, 1}},
                                        {"0\n1\n8->7:1\n", {0, 1}}}) {
    Names names;
    EXPECT_EQ(SampledFunctions(Must(ReadUnsymbolized(text, 0x1000, true, names)), *map), functions)
        << text;
  }
}

TEST_F(SmallProgram, InlinedInitializersGoAndAllThatStaysCanBeMarkedAsPreinlined) {
  Job job = JobFor(InputKind::kProfile,
                   "f:5:0\n 1: g:2\n  1: __tls_init:1\n 2: __cxx_global_var_init.1:1\n");
  for (const bool mark : {false, true}) {
    job.finish.mark_all_preinlined = mark;
    const Profile profile = Must(MakeProfile(job, remarks_));
    EXPECT_EQ(profile.traits.pre_inlined, mark);
    std::vector<bool> marks;
    Walk(profile.records.at(0).samples,
         [&](const Samples& it) { marks.push_back(it.attributes == kShouldBeInlined); });
    EXPECT_THAT(marks, ElementsAre(mark, mark));
  }
}

TEST_F(SmallProgram, DamagedDwarfIsBlamedOnTheProgramWhateverTheInput) {
  for (const size_t section : {3, 2}) {
    image_.sections[section].content[4] = 9;  // The version.
    for (const auto& [kind, input] : {std::pair(InputKind::kUnsymbolized, "1\n0-1:1\n0\n"),
                                      {InputKind::kScript, "0x1003/0x1000 0x1003/0x1000\n"},
                                      {InputKind::kScript, "\t1002\n 0x1003/0x1000\n"}}) {
      EXPECT_THAT(Complaint(MakeProfile(JobFor(kind, input), remarks_)),
                  HasSubstr("app: cannot read the DWARF"))
          << input;
    }
  }
}

TEST(SampleDensity, IsThatOfTheLastFunctionThatTheCutoffNeeds) {
  const Profile profile{.records = {{{{1}}, {.lines = {{{1}, 10}, {{2}, 20}}}},
                                    {{{2}}, {.total = 7}},
                                    {{{3}}, {.lines = {{{1}, 10}, {{2}, 0}, {{3}, 0}, {{4}, 0}}}},
                                    {{{4}}, {.lines = {{{1}, 60}}}}}};
  for (const auto& [cutoff, density] :
       {std::pair(0, 0.0), {1, 60}, {600000, 60}, {600001, 15}, {900000, 15}, {900001, 2.5}}) {
    EXPECT_EQ(Density(profile, cutoff), density) << cutoff;
  }
}

TEST(PerfCommand, GetsThePidAndItsFailureIsReportedAfterTheReaders) {
  const Workspace space;
  space.Write("perf", "#!/bin/sh\necho \"$@\"\n[ \"$6\" = - ] || exit 3\n");
  space.Must("chmod +x perf");
  const std::string saved(absl::NullSafeStringView(getenv("PATH")));
  setenv("PATH", space.Path("").c_str(), 1);
  std::string printed;
  const auto run = [&](const std::string& recording, const Status& verdict) {
    return WithPerfScript(recording, 7, [&](InputStream& script) {
      printed.clear();
      for (char byte = 0; Must(script.Read(&byte, 1)) == 1;) printed += byte;
      return verdict;
    });
  };
  EXPECT_EQ(Complaint(run("-", {})), "ok");
  EXPECT_EQ(printed, "script --show-mmap-events -F pid,ip,brstack -i - --pid 7\n");
  const std::string data = space.Write("data", "");
  EXPECT_EQ(Complaint(run(data, Finding(kIoError, "unread"))), "unread [io-error]");
  const Status failed = run(data, {});
  EXPECT_EQ(Complaint(failed), data + ": `perf script` ended with status 3 [io-error]");
  EXPECT_THAT(failed.ok() ? "" : failed.finding().remedy, HasSubstr("perf record -b"));
  EXPECT_THAT(Complaint(run(space.Path("gone"), {})), HasSubstr("gone: cannot open"));
  setenv("PATH", saved.c_str(), 1);
}

}  // namespace
}  // namespace profvet::sample::profgen
