// Healthy profiles as other platforms and releases write them. Each must pass the check, be kept
// whole by salvage, and merge to the same counts.

#include "instr/io/raw_reader.h"
#include "instr/merge/merge.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

// Where a field of the header lies in `file`.
uint64_t FieldAt(Bytes file, uint64_t format::RawHeader::* member) {
  const uint32_t version = Must(instr::RawSegment::Open(file)).version();
  uint64_t offset = 0;
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (field.member == member) break;
    if (field.IsIn(version)) offset += 8;
  }
  return offset;
}

void AddToField(std::string& file, uint64_t format::RawHeader::* member, int64_t amount) {
  const std::endian order = Must(instr::RawSegment::Open(file)).order();
  char* field = &file[FieldAt(file, member)];
  Store(field, Load<uint64_t>(field, order) + amount, order);
}

// Starts the counter section `before` bytes earlier, and ends it `after` bytes later.
std::string WithIdleBytes(std::string file, int before, int after) {
  const instr::RawSegment segment = Must(instr::RawSegment::Open(file));
  const Extent counters = segment.sections().counters;
  AddToField(file, &format::RawHeader::num_counters, (before + after) / segment.counter_size());
  AddToField(file, &format::RawHeader::counters_delta, -before);
  return file.insert(counters.end(), after, '\0').insert(counters.offset, before, '\0');
}

std::string AsWindows(std::string file) { return WithIdleBytes(std::move(file), 7, 1); }

void EditRecord(std::string& file, uint64_t index,
                absl::FunctionRef<void(format::RawRecord&)> edit) {
  const instr::RawSegment segment = Must(instr::RawSegment::Open(file));
  format::RawRecord record = segment.RecordAt(index);
  edit(record);
  segment.codec().Encode(record, &file[segment.RecordOffset(index)]);
}

// Points record `copy` at the counters of record `original`, as the linker does with a weak
// function.
void ShareCounters(std::string& file, uint64_t copy, uint64_t original) {
  const instr::RawSegment segment = Must(instr::RawSegment::Open(file));
  const uint64_t delta = segment.header().counters_delta;
  const format::RawRecord first = segment.RecordAt(original);
  const uint64_t offset = segment.SectionOffset(first, first.counter_ptr, delta);
  EditRecord(file, copy, [&](format::RawRecord& record) {
    record.counter_ptr = segment.codec().PointerTo(copy, offset, delta);
  });
}

std::vector<instr::Record> Merged(Bytes file) {
  const merge::Input input{.path = "file", .content = file};
  merge::Merged merged = merge::Merge({input, input});
  instr::Canonicalize(merged.profile);
  return merged.profile.records;
}

void ExpectHealthy(Bytes file) {
  const std::vector<instr::Record> records = Must(instr::ReadRaw(file)).records;
  LayoutCache cache;
  EXPECT_TRUE(Examine(file, cache, nullptr).findings.empty());
  const Checked checked(file);
  EXPECT_EQ(checked.said, "");
  EXPECT_EQ(checked.records, records);
  EXPECT_EQ(checked.retention.counts_lost, 0);
  EXPECT_FALSE(checked.retention.counts_unknown);
}

instr::Profile Coverage(uint64_t flags) {
  instr::Profile profile = Specimen();
  profile.flags = format::kOneByteCounters | flags;
  for (instr::Record& record : profile.records) record.counters = {1, 0, 1};
  return profile;
}

TEST(ProducersTest, CountersAtAnySkewAreReadWhereTheRecordsPutThem) {
  for (const uint32_t version : {8, 9, 10, 11}) {
    for (const uint32_t width : {4, 8}) {
      for (const std::endian order : {std::endian::little, std::endian::big}) {
        for (const int skew : {7, 4}) {
          SCOPED_TRACE(testing::Message() << version << " " << width << " " << skew);
          const std::string aligned = Raw(Specimen(5), {version, width, order});
          const std::string file = WithIdleBytes(aligned, skew, 8 - skew);
          ExpectHealthy(file);
          EXPECT_EQ(Checked(file).records, Specimen(5).records);
          EXPECT_EQ(Checked(file).retention.counts_kept, 500);
          EXPECT_EQ(Merged(file), Merged(aligned));
        }
      }
    }
  }
}

TEST(ProducersTest, DamageToAWindowsProfileIsStillFoundAndLocated) {
  const std::string file = AsWindows(Raw(Specimen()));
  const instr::RawSections at = SectionsOf(file);
  const uint64_t counter = at.counters.offset + 7 + 24;
  const Checked overwritten(With(file, counter, uint64_t{0x7ffd12345678}));
  EXPECT_THAT(overwritten.said, HasSubstr("byte " + std::to_string(counter) +
                                          ": ns::work(int): counter 1 is suspect"));
  EXPECT_THAT(overwritten.kept, ElementsAre("main", "a.c:helper"));

  EXPECT_EQ(Checked(file.substr(0, at.names.offset), {file}).records, Specimen().records);
  EXPECT_THAT(Checked(With(file, at.counters.offset, uint8_t{1})).said,
              HasSubstr("no record claims 7 bytes"));

  std::string shifted = file;
  EditRecord(shifted, 2, [](format::RawRecord& record) { ++record.counter_ptr; });
  EXPECT_THAT(Checked(shifted).said, HasSubstr("record 2 puts its counters at 0 modulo 8"));
  EXPECT_THAT(Checked(shifted).kept, ElementsAre("main", "_ZN2ns4workEi"));
}

TEST(ProducersTest, WindowsCountersWithoutRecordsAreNotSuspected) {
  std::string file = AsWindows(Raw(Specimen()));
  const Extent records = SectionsOf(file).records;
  AddToField(file, &format::RawHeader::num_records, -3);
  const Checked checked(file.erase(records.offset, records.size));
  EXPECT_THAT(checked.said, Not(HasSubstr("suspect")));
  EXPECT_EQ(checked.retention.counts_kept, 100);
}

TEST(ProducersTest, WindowsLoadsAProgramAtTheSameAddressInEveryRun) {
  const std::string file = Raw(Specimen());
  const std::string linux_file =
      With(file, FieldAt(file, &format::RawHeader::names_delta), uint64_t{0x7ff612340000});
  LayoutCache cache;
  EXPECT_TRUE(Examine(linux_file, cache, nullptr).random_address);
  EXPECT_FALSE(Examine(AsWindows(linux_file), cache, nullptr).random_address);
}

TEST(ProducersTest, TimestampsAndOneByteCountersOnWindows) {
  instr::Profile timed = Specimen();
  timed.flags = format::kTemporal;
  ExpectHealthy(AsWindows(Raw(timed)));
  ExpectHealthy(AsWindows(Raw(Coverage(format::kTemporal))));
}

TEST(ProducersTest, PaddingBetweenOneByteCountersIsNoCounter) {
  std::string file = Raw(Coverage(format::kTemporal));
  const instr::RawSections at = SectionsOf(file);
  file.replace(at.counters.offset + 11, 3, "abc");
  ExpectHealthy(file);
  const Checked cut(file.substr(0, at.counters.end()), {file});
  EXPECT_EQ(cut.records, Coverage(0).records);
  EXPECT_EQ(cut.retention.counts_lost, 0);
}

TEST(ProducersTest, AnIdleGapIsTheLinkersOnlyAtTheStart) {
  ExpectHealthy(WithIdleBytes(Raw(Specimen()), 24, 0));
  EXPECT_THAT(Checked(WithIdleBytes(Raw(Specimen()), 0, 8)).said,
              HasSubstr("(all zero) [counter-gap]"));
}

TEST(ProducersTest, AWeakCopyWithAnotherBodyMayStateMoreCounters) {
  for (const uint64_t hash : {0x11, 0x12}) {
    instr::Profile profile = Specimen();
    profile.records.push_back({instr::Name("main"), hash, {0, 0, 0, 0}});
    std::string file = Raw(profile);
    ShareCounters(file, 3, 0);
    if (hash != profile.records[0].hash) {
      ExpectHealthy(file);
    } else {
      EXPECT_THAT(Checked(file).said, HasSubstr("[counter-overlap]"));
    }
  }
}

TEST(ProducersTest, Llvm13DoesNotPadABuildId) {
  std::string file = Raw(Specimen(), {.version = 7});
  const uint64_t end = SectionsOf(file).binary_ids.end();
  AddToField(file, &format::RawHeader::binary_ids_size, -4);
  file.erase(end - 4, 4);
  ExpectHealthy(file);
  EXPECT_EQ(Must(instr::ReadRaw(file)).binary_ids, Specimen().binary_ids);
  EXPECT_EQ(Checked(file.substr(0, SectionsOf(file).names.offset), {file}).records,
            Specimen().records);

  instr::Profile program = {.records = {{instr::Name("other"), 1, {7}}}};
  ExpectHealthy(file + Raw(program, {.version = 7}));
  EXPECT_EQ(Merged(file + Raw(program, {.version = 7})).size(), 4);
  EXPECT_THAT(Checked(With(file, 8, uint64_t{8})).said, Not(IsEmpty()));
}

TEST(ProducersTest, AnUnknownVersionIsNotAlwaysANewerOne) {
  const auto cause = [](uint64_t version) {
    return std::string(instr::ReadRaw(With(Raw(Specimen()), 8, version)).finding().cause);
  };
  for (const uint64_t version : {1, 2, 3})
    EXPECT_THAT(cause(version), HasSubstr("older than LLVM 3.9"));
  EXPECT_THAT(cause(6), HasSubstr("development build"));
  EXPECT_THAT(cause(0), HasSubstr("the header is damaged"));
}

TEST(ProducersTest, PaddingBeforeTheFirstTimestampIsNoLostCount) {
  instr::Profile profile = Specimen();
  profile.flags = format::kIrLevel | format::kOneByteCounters | format::kTemporal;
  for (instr::Record& record : profile.records) record.counters = {1, 0};
  const std::string file = AsWindows(Raw(profile));
  const Checked checked(file.substr(0, SectionsOf(file).names.offset), {file});
  EXPECT_EQ(checked.kept.size(), 3U);
  EXPECT_EQ(checked.retention.counts_lost, 0);
}

}  // namespace
}  // namespace profvet::check
