// Each erratum that the differential targets allow for is real: on its example, llvm-profdata and
// profvet disagree. An erratum that LLVM fixes, or that has no example, fails here.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "format/releases.h"
#include "fuzz/errata/merging.h"
#include "fuzz/errata/profdata.h"
#include "fuzz/errata/reading.h"
#include "fuzz/generate/model.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "os/input_file.h"
#include "tests/support/llvm_releases.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::fuzz {
namespace {

using instr::Name;
using instr::Profile;
using ::testing::HasSubstr;

std::string OurAnswer(const Workload& workload) {
  return Dump(merge::Merge(InputsOf(workload)).profile);
}

std::string LlvmAnswer(const Workload& workload, uint32_t release = 22) {
  const Result<std::string> file = ProfdataMerge(release, workload);
  const Result<Profile> profile = file.ok() ? instr::ReadProfile(*file) : file.status();
  return profile.ok() ? Dump(*profile) : profile.finding().message;
}

void ExpectRowInTheDocs(absl::string_view erratum) {
  EXPECT_THAT(Must(ReadFile(SourceRoot() + "/docs/errata.md")),
              HasSubstr(absl::StrCat("`", erratum, "`")));
}

// Function "foo" calls itself, and has seen the second of two vtables.
Profile Caller() {
  Profile profile{.flags = format::kIrLevel,
                  .records = {{Name("foo"), 1, {7}}, {Name("bar"), 1, {8}}},
                  .vtable_names = {Name("vt1"), Name("vt2")}};
  profile.records[0].sites[format::kCallTarget] = {{{Name("foo").ref(), 5}}};
  profile.records[0].sites[format::kVtableTarget] = {{{Name("vt2").ref(), 5}}};
  return profile;
}

Profile Plain() { return {.records = {{Name("foo"), 1, {7}}}}; }

// A valid raw file, with one field of one section overwritten.
template <typename T>
std::string RawWith(Extent instr::RawSections::* section, size_t offset, T value,
                    uint32_t pointer_size = 8) {
  std::string file = Must(instr::WriteRaw(Caller(), {.pointer_size = pointer_size}));
  Store(&file[(Must(instr::RawSegment::Open(file)).sections().*section).offset + offset], value);
  return file;
}

std::map<absl::string_view, std::string> ReadingExamples() {
  using Sections = instr::RawSections;
  const std::string plain = Must(instr::WriteRaw(Plain()));
  std::string early_temporal = Must(instr::WriteIndexed(Plain(), 9));
  Store(&early_temporal[8], 9 | format::kTemporal);
  constexpr size_t kHighHalfOfCountersDelta = 84;
  const std::string caller = Must(instr::WriteRaw(Caller()));
  const uint64_t second_vtable = Must(instr::RawSegment::Open(caller)).VtableAt(1).address;
  return {
      {"other-raw-version", Must(instr::WriteRaw(Plain(), {.version = 9}))},
      {"newer-indexed-version", Must(instr::WriteIndexed(Plain(), 14))},
      {"blanks-in-text", "foo\n1\n1\n7 \n"},
      {"text-starts-with-non-ascii", "gr\xc3\xb6\xc3\x9f\n1\n1\n7\n"},
      {"name-starts-with-dollar", "foo\n1\n1\n7\n$s4main\n1\n1\n7\n"},
      {"empty-name-in-list", RawWith<char>(&Sections::names, 6, '\x01')},
      {"empty-name-in-index", Must(instr::WriteIndexed({.records = {{Name(), 1, {7}}}}, 13))},
      {"temporal-flag-before-traces", early_temporal},
      {"pointer-wraps-at-32-bits", RawWith<int>(&Sections::header, kHighHalfOfCountersDelta, 1, 4)},
      {"named-only-as-vtable", RawWith(&Sections::records, 0, Name("vt1").ref())},
      {"unaligned-profile", plain + '\0' + plain},
      {"overlapping-vtables", RawWith(&Sections::vtables, 8, second_vtable)},
      {"vtable-names-of-earlier-profiles", caller + plain},
  };
}

TEST(Errata, TheToolsAgreeOnTheFilesThatTheExamplesAreMadeFrom) {
  for (const Profile& profile : {Caller(), Plain()}) {
    const std::string file = Must(instr::WriteRaw(profile));
    EXPECT_TRUE(LlvmMergesAsRead(file));
    EXPECT_EQ(LlvmAnswer({{file}}), OurAnswer({{file}}));
  }
}

TEST(Errata, EachReadingErratumIsRealAndDocumented) {
  const auto examples = ReadingExamples();
  for (const ReadingErratum& erratum : ReadingErrata()) {
    SCOPED_TRACE(erratum.name);
    const std::string& file = examples.at(erratum.name);
    EXPECT_TRUE(erratum.applies(file, Must(instr::ReadProfile(file))));
    EXPECT_NE(LlvmAnswer({{file}}), OurAnswer({{file}}));
    ExpectRowInTheDocs(erratum.name);
  }
}

// The text of "foo" with one site of a kind, which has the given VALUE:COUNT lines.
std::string WithSite(int kind, const std::string& values) {
  return absl::StrCat("foo\n1\n1\n7\n1\n", kind, "\n1\n", std::ranges::count(values, '\n'), "\n",
                      values);
}

std::map<absl::string_view, Workload> MergingExamples() {
  std::string full;
  for (int size = 1; size <= 255; ++size) absl::StrAppend(&full, size, ":10\n");
  const std::string unknown = "** External Symbol **:";
  return {
      {"shapes-differ", {{"foo\n1\n1\n7\n"}, {"foo\n1\n2\n7\n8\n"}}},
      {"pseudo-count-is-summed", {{"foo\n1\n1\n18446744073709551615\n"}, {"foo\n1\n1\n7\n"}}},
      {"new-value-has-weight", {{WithSite(1, "8:1\n")}, {WithSite(1, "16:1\n"), 3}}},
      {"repeated-value-is-summed",
       {{WithSite(0, unknown + "1\n" + unknown + "9\n")},
        {WithSite(0, unknown + "1\n" + unknown + "9\n")}}},
      {"site-is-cut", {{WithSite(1, full)}, {WithSite(1, "999:6\n")}, {WithSite(1, "999:6\n")}}},
  };
}

TEST(Errata, EachMergingErratumIsRealAndDocumented) {
  const auto examples = MergingExamples();
  for (const MergingErratum& erratum : MergingErrata()) {
    SCOPED_TRACE(erratum.name);
    const Workload& workload = examples.at(erratum.name);
    const std::vector<WeightedProfile> inputs = Decode(workload);
    std::vector<Contribution> parts;
    parts.reserve(inputs.size());
    for (const auto& [profile, weight] : inputs) parts.push_back({profile.records.data(), weight});
    EXPECT_TRUE(erratum.applies(parts));
    EXPECT_NE(LlvmAnswer(workload), OurAnswer(workload));
    ExpectRowInTheDocs(erratum.name);
  }
}

TEST(Errata, LlvmLeaksABitmapToTheNextRecordOfAText) {
  const std::string text = "foo\n1\n1\n7\n$1\n0x2f\nbar\n1\n1\n8\n";
  const Workload workload = {{"foo\n1\n1\n7\n$1\n0x01\n"}, {text}};
  EXPECT_FALSE(LlvmMergesAsRead(text));
  EXPECT_THAT(LlvmAnswer(workload), HasSubstr("'bar' hash 1\n  counters 8\n  bitmap 47\n"));
  EXPECT_THAT(OurAnswer(workload), HasSubstr("'bar' hash 1\n  counters 8\n'foo'"));
}

TEST(Errata, LlvmMishandlesARecordWithAReservedHash) {
  const std::string text = "foo\n18446744073709551615\n1\n7\nbar\n1\n1\n8\n";
  EXPECT_FALSE(LlvmMergesAsRead(text));
  EXPECT_THAT(OurAnswer({{text}}), HasSubstr("'foo'"));
  EXPECT_NE(LlvmAnswer({{text}}), OurAnswer({{text}}));
}

TEST(Errata, OldReleasesGarbleTheCallTargetsOfABigEndianFile) {
  Profile profile = Caller();
  profile.vtable_names.clear();
  profile.records[0].sites[format::kVtableTarget].clear();
  for (const uint32_t release : kInstalledReleases) {
    if (NeedsLackingLlvm("llvm-profdata-" + std::to_string(release))) continue;
    const Workload workload = {{Must(instr::WriteRaw(
        profile, {.version = format::FindRelease(release)->raw, .order = std::endian::big}))}};
    EXPECT_EQ(LlvmAnswer(workload, release) == OurAnswer(workload),
              release >= kFirstToNameBigEndianTargets)
        << release;
  }
}

}  // namespace
}  // namespace profvet::fuzz
