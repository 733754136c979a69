// What the structural reducer leaves of an instrumentation profile.

#include <gmock/gmock.h>

#include "absl/strings/match.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/reduce/instr_profile.h"
#include "tests/support/results.h"

namespace profvet::reduce {
namespace {

using instr::Name;
using instr::Profile;
using instr::Record;
using ::testing::ElementsAre;

Profile Reduced(const Result<std::string>& file, absl::FunctionRef<bool(const Profile&)> fails) {
  return Must(instr::ReadProfile(ShrinkInstrProfile(Must(file), [&](Bytes candidate) {
    const Result<Profile> read = instr::ReadProfile(candidate);
    return read.ok() && fails(*read);
  })));
}

Profile ThreeTraced() {
  Profile profile{.flags = format::kTemporal, .traces = {{}}, .trace_stream_size = 1};
  for (const char* name : {"first", "second", "third"}) {
    profile.records.push_back({Name(name), profile.records.size(), {1, 2, 3}});
    profile.records.back().sites[format::kMemopSize] = {{{8, 1}}};
    profile.traces[0].name_refs.push_back(Name(name).ref());
  }
  return profile;
}

TEST(ReducedProfiles, KeepOnlyTheTracedCallThatMatters) {
  const uint64_t second = Name("second").ref();
  for (const auto& file :
       {instr::WriteRaw(ThreeTraced()), instr::WriteIndexed(ThreeTraced(), 12)}) {
    const Profile left = Reduced(file, [&](const Profile& profile) {
      return !profile.traces.empty() && std::ranges::count(profile.traces[0].name_refs, second) > 0;
    });
    EXPECT_THAT(left.traces, ElementsAre(instr::Trace{1, {second}}));
    for (const Record& record : left.records) EXPECT_EQ(record.counters.size(), 1U);
  }
}

TEST(ReducedProfiles, KeepANameThatMattersAndGoOnToTheOtherFunctions) {
  const Profile left = Reduced(instr::WriteRaw(ThreeTraced()), [](const Profile& profile) {
    return profile.records.size() == 3 && profile.records[0].name.text() == "first";
  });
  EXPECT_THAT(left.records, ElementsAre(Record{Name("first"), 0, {3}}, Record{Name("f"), 1, {3}},
                                        Record{Name("f"), 2, {3}}));
}

TEST(ReducedProfiles, KeepTheTargetOfAValueThatMatters) {
  for (const uint32_t kind : {format::kCallTarget, format::kVtableTarget}) {
    Profile profile = ThreeTraced();
    profile.vtable_names = {Name("other"), Name("table")};
    const instr::ValueCount target{Name(kind == format::kCallTarget ? "third" : "table").ref(), 7};
    profile.records[0].sites[kind] = {{}, {{0, 9}, target}};
    const Profile left = Reduced(instr::WriteRaw(profile), [&](const Profile& it) {
      return !it.records.empty() && !it.records[0].sites[kind].empty() &&
             std::ranges::count(it.records[0].sites[kind].back(), target) > 0;
    });
    EXPECT_THAT(left.records.at(0).sites[kind], ElementsAre(ElementsAre(target)));
    EXPECT_EQ(left.records.size() + left.vtable_names.size(), 2U);
  }
}

TEST(ReducedProfiles, AreLeftAsTheyAreIfWritingThemAgainCuresThem) {
  const std::string file = Must(instr::WriteIndexed(ThreeTraced(), 12)) + "tail";
  int runs = 0;
  const auto has_tail = [&](Bytes candidate) { return ++runs, absl::EndsWith(candidate, "tail"); };
  EXPECT_EQ(ShrinkInstrProfile(file, has_tail), file);
  EXPECT_EQ(runs, 1);
}

TEST(ReducedRawFiles, KeepEachKindOfDamageAndLoseWhatSurroundsIt) {
  const std::string good = Must(instr::WriteRaw(ThreeTraced(), {.compress_names = true}));
  const instr::RawSections at = Must(instr::RawSegment::Open(good)).sections();
  const auto spoiled = [&](size_t offset) { return std::string(good).replace(offset, 2, "\7\7"); };
  const std::string gap(16, '\0');
  for (const auto& [bad, complaint, records] :
       {std::tuple(spoiled(at.names.offset + 2), "in the names", 0U),
        {spoiled(at.values_offset + 40), "second: a value block claims 1799 bytes", 1},
        {good.substr(0, at.names.offset), "inside the names", 3}}) {
    const std::string small =
        ShrinkInstrProfile(good + gap + good + bad, [&text = complaint](Bytes candidate) {
          return absl::StrContains(Complaint(instr::ReadProfile(candidate)), text);
        });
    EXPECT_THAT(Complaint(instr::ReadProfile(small)), testing::HasSubstr(complaint));
    EXPECT_EQ(Must(instr::RawSegment::Open(small)).header().num_records, records) << complaint;
    EXPECT_LE(small.size(), bad.size());
  }
}

}  // namespace
}  // namespace profvet::reduce
