// All that check, salvage and explain say of rare damage, of two damages at once, and at the bounds
// of their heuristics. reports.txt holds what is expected of each case, under its title.

#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "instr/io/indexed_reader.h"
#include "instr/salvage/explain.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

using instr::Name;
using instr::Profile;

std::string Summary(const Retention& retention, const std::vector<Profile>& salvaged) {
  std::string text = "kept";
  for (const Profile& profile : salvaged) {
    for (const instr::Record& record : profile.records) {
      absl::StrAppend(&text, " ", record.name.text().substr(0, 8));
      for (const instr::ValueSite& site : record.sites[format::kMemopSize])
        text += site.empty() ? "[]" : "[v]";
    }
  }
  return absl::StrCat(
      text, " (", retention.counts_kept, "), lost ", retention.records_lost,
      retention.records_unknown ? "?" : "", " (", retention.counts_lost,
      retention.counts_estimated > 0 ? absl::StrCat("+", retention.counts_estimated) : "",
      retention.counts_unknown ? "?" : "", retention.extras_lost ? ") and extras" : ")",
      retention.details.empty() ? "" : ": ", absl::StrJoin(retention.details, "; "), "\n");
}

// The findings, what is kept and lost with the sums of its counts, and what the byte map marks.
std::string ReportOn(const std::string& file, const std::vector<std::string>& siblings) {
  std::vector<merge::Input> inputs = {{"file", 1, file}};
  for (const std::string& sibling : siblings)
    inputs.push_back({absl::StrCat("s", inputs.size()), 1, sibling});
  const salvage::Survey survey = Must(salvage::Survey::Run(inputs, {}));
  std::string report;
  for (const Finding& finding : survey.files()[0].findings.list()) {
    absl::StrAppend(&report, SeverityName(finding.severity), ": ", Describe(finding), "\n");
  }
  report += Summary(survey.files()[0].retention, *Must(survey.Salvaged(0)));
  std::vector<std::string> marked;
  salvage::Explain(file, {.depth = 0, .survey = &survey}, [&](const MapEntry& entry) {
    if (entry.damaged)
      marked.push_back(absl::StrCat(entry.field, " ", entry.extent.offset, "+", entry.extent.size));
  });
  return marked.empty() ? report : report + "marked " + absl::StrJoin(marked, ", ") + "\n";
}

void Expect(const std::string& title, const std::string& file,
            const std::vector<std::string>& siblings = {}) {
  std::ifstream reports(SourceRoot() + "/tests/unit/check/reports.txt");
  std::string line, expected;
  while (std::getline(reports, line) && line != "# " + title) continue;
  while (std::getline(reports, line) && !line.starts_with("# ")) expected += line + "\n";
  const std::string report = ReportOn(file, siblings);
  EXPECT_TRUE(report == expected) << "\n# " << title << "\n"
                                  << report << "instead of\n"
                                  << expected;
}

std::string Zeroed(std::string file, uint64_t from, uint64_t to) {
  return file.replace(from, to - from, to - from, '\0');
}

std::string Added(const std::string& file, uint64_t offset, int64_t amount) {
  return With(file, offset, Load<uint64_t>(&file[offset]) + amount);
}

// Functions a, b, c and so on, with two counters, a bitmap byte and a value each if asked for.
Profile Letters(size_t count, bool with_extras = false) {
  Profile profile{.binary_ids = Specimen().binary_ids};
  for (size_t i = 0; i < count; ++i) {
    instr::Record& record = profile.records.emplace_back(
        instr::Record{Name(std::string(1, 'a' + i)), i, {1, uint64_t{10} << i}});
    if (!with_extras) continue;
    record.bitmap = {3};
    record.sites[format::kMemopSize] = {{{8, 1}}};
  }
  return profile;
}

// In raw version 10 with a build ID.
constexpr uint64_t kNumData = 24, kPaddingBefore = 32, kNumCounters = 40, kPaddingAfter = 48;
constexpr uint64_t kHash = 8, kCounterPtr = 16, kBitmapPtr = 24, kCount = 48, kMemopSites = 54;
constexpr uint64_t Record(uint64_t index) { return 160 + 64 * index; }
constexpr uint64_t kPointer = 0x7ffd'1234'5678;

TEST(ReportsTest, RecordsThatContradictEachOther) {
  const std::string file = Raw(Letters(5)), rich = Raw(Letters(3, true));
  Expect("A long claim covers two functions", Added(file, Record(1) + kCount, 4));
  Expect("A long claim hides an overlap",
         Added(Added(file, Record(0) + kCount, 8), Record(3) + kCounterPtr, -8));
  Expect("The first pointer is one counter late", Added(file, Record(0) + kCounterPtr, 8));
  Expect("The last pointer is one counter early", Added(file, Record(4) + kCounterPtr, -8));
  Expect("Two claims fit equally",
         Added(Added(file, Record(1) + kCounterPtr, 8), Record(2) + kCounterPtr, -8));
  Expect("A pointer is not aligned",
         Added(Added(file, Record(1) + kCounterPtr, 3), Record(1) + kCount, -1));
  Expect("A bitmap is claimed twice", Added(rich, Record(2) + kBitmapPtr, -2));
  const std::string late = Added(Added(file, Record(0) + kCounterPtr, 8), Record(0) + kCount, -1);
  Expect("A count before the first function", late);
  Expect("An idle counter before the first function", With(late, Record(5), uint64_t{0}));
  Expect("A pointer in a gap", With(Added(file, Record(1) + kCount, -1), Record(5) + 24, kPointer));
  Expect("A pointer among the counters of a wild record",
         With(Added(file, Record(1) + kCount, 99), Record(5) + 24, kPointer));
  std::string renamed = file;
  for (size_t i = 0; i < 4; ++i) renamed[Record(i) + 7] ^= '\x80';
  Expect("Four name hashes get hints", renamed);
  Expect("Five name hashes get none", Added(renamed, Record(4), 1));

  Profile weak = Letters(2);
  weak.records.insert(weak.records.begin() + 1, {Name("a"), 9, {0, 0, 0}});
  const std::string copies = Added(Raw(weak), Record(1) + kCounterPtr, -16);
  Expect("A weak copy with a longer body", Added(copies, Record(1) + kCount, 3));
  Expect("A weak copy with the same body that is longer",
         Added(Added(copies, Record(1) + kCount, 3), Record(1) + kHash, -9));

  Profile stamped = Letters(3);
  stamped.flags = format::kIrLevel | format::kTemporal | format::kOneByteCounters;
  for (instr::Record& record : stamped.records) record.counters.assign(12, 0);
  stamped.records[0].counters[0] = 1;
  // Six unreached bytes are left, and then the four zeros that align the next timestamp.
  const std::string gap = Added(Raw(stamped), Record(0) + kCount, -6);
  Expect("Unreached bytes and padding in a gap", gap);
  Expect("A reached byte in a gap", With(gap, Record(3) + 14, '\0'));
  Expect("A reached byte where a timestamp could start", With(gap, Record(3) + 16, '\0'));

  const std::string newer = Raw(Letters(5), {.version = 11});
  Expect("The last record is of a newer release",
         std::string(file).replace(Record(4), 64,
                                   Added(newer.substr(184 + 4 * 72, 64), kCounterPtr, 4 * 8)));
  const std::string older = Raw(Letters(5), {.version = 8});
  Expect("Two records are of an older release",
         std::string(file).replace(Record(3), 96, older.substr(120 + 3 * 48, 96)));
  Expect("An absolute pointer", With(With(file, 96, kPointer), Record(1) + kCounterPtr, kPointer));
  Expect("A pointer too far from the names",
         With(With(file, 96, kPointer), Record(1) + kCounterPtr, kPointer + (uint64_t{1} << 31)));
  const std::string oldest = Raw(Letters(2), {.version = 7});
  Expect("A relative pointer", With(oldest, 120 + kCounterPtr, int64_t{-8}));
  Expect("A null pointer", With(oldest, 120 + kCounterPtr, uint64_t{0}));
}

TEST(ReportsTest, CountersThatMayBeShifted) {
  Profile profile = Letters(3);
  profile.records[0].name = Name(std::string(300, 'a'));
  const std::string file = Raw(profile);
  const uint64_t counters = Record(3), names = counters + 48;
  const std::string stray = With(file, counters + 24, kPointer);
  // The names repeat themselves, so most of their bytes are right even where they are shifted.
  Expect("Bytes are missing from the counters", std::string(file).erase(counters, 8), {file});
  Expect("Bytes are missing from the counters and the names",
         std::string(file).erase(names - 8, 16), {file});
  Expect("Bytes are inserted into the counters", std::string(file).insert(counters, 8, '\0'));
  Expect("A cut before the names, and one suspect", stray.substr(0, names), {file});
  Expect("A cut before the names, and two suspects",
         With(stray, counters, kPointer).substr(0, names), {file});
  Expect("15 bytes of names vouch for nothing", stray.substr(0, names + 15), {file});
  Expect("16 bytes of names vouch for a suspect", stray.substr(0, names + 16), {file});
  Expect("255 bytes without a name", file.substr(0, names + 255));
  Expect("256 bytes without a name", file.substr(0, names + 256));
  const std::string blank = std::string(file).replace(names, 20, 20, '?');
  Expect("21 of 41 bytes of names are right", blank.substr(0, names + 41), {file});
  Expect("20 of 40 bytes of names are right", blank.substr(0, names + 40), {file});
  Expect("A cut and a wild record", Added(file, Record(1) + kCount, 99).substr(0, names));
  std::string half = Raw(Letters(3));
  for (const uint64_t at : {0, 8, 24}) half = With(half, counters + at, kPointer);
  Expect("Half of the counters are suspect", half);
  Expect("Most counters are suspect", With(half, counters + 16, kPointer));
  Expect("63 zeros in the names", Zeroed(file, names + 50, names + 113));
  Expect("64 zeros in the names", Zeroed(file, names + 50, names + 114));
  Expect("Zeros from the counters to the end", Zeroed(file, counters + 32, file.size()), {file});
  profile.records[0].sites[format::kMemopSize] = {{{8, 1}}};
  const std::string wiped = Zeroed(Raw(profile), names, Raw(profile).size());
  Expect("Zeros from the names into the values", wiped);
  Expect("Zeros from the names into the values, and a suspect", With(wiped, counters, kPointer));
  Expect("Zeros in the records and in the names",
         Zeroed(Zeroed(file, Record(0), Record(1)), names + 50, names + 150));
  Expect("Zeros in the header and in the names",
         Zeroed(Zeroed(file, 0, 64), counters + 40, names + 30), {file});
}

TEST(ReportsTest, ValueDataAndWhatFollows) {
  const std::string file = Raw(Letters(3, true));
  const uint64_t values = SectionsOf(file).values_offset;
  const std::string resized = Added(file, Record(0) + kMemopSites, 1);
  Expect("Two records have other sites", Added(resized, Record(1) + kMemopSites, 1));
  Expect("Other sites, and junk", resized + "junk");
  Expect("A wild record, and a cut in the values",
         Added(file, Record(1) + kCount, 99).substr(0, values + 50));
  Expect("Zeros in the values", Zeroed(file, values + 40, values + 120));
  Expect("A suspect counter and a suspect value",
         With(With(With(file, Record(3), kPointer), values + 32, kPointer), values + 72, kPointer));
  Expect("Another version follows", file + Raw(Letters(1), {.version = 8}));
  Expect("Another machine follows", file + Raw(Letters(1), {.pointer_size = 4}));
  Expect("Torn in the header", file.substr(0, 50) + Raw(Letters(1), {.order = std::endian::big}));
  Expect("Torn, and the next is cut", file.substr(0, values + 40) + file.substr(0, values + 80),
         {file});
  Expect("Junk between two profiles", file + "junk" + Raw(Letters(1)));
  Expect("A build ID is longer than its section", Added(file, 128, 8));
  Profile virtual_calls = Letters(1);
  virtual_calls.vtable_names = {Name("_ZTV1A")};
  const std::string tables = Raw(virtual_calls);
  Expect("The vtable names are too long", Added(tables, SectionsOf(tables).vtable_names.offset, 9));
  Expect("Nothing at all", "");
}

TEST(ReportsTest, HeadersAndVotes) {
  const std::string file = Raw(Letters(3));
  Expect("Two flipped bits in the header", Added(Added(file, kNumData, 64), kNumCounters, 64));
  Expect("A cleared bit in the header", Added(file, kNumCounters, -4));
  std::string near = Raw(Letters(3), {.version = 8});
  near[120 + kCounterPtr + 2] ^= 1;
  Expect("A flipped bit near the header", near);
  Expect("Two wrong sizes, and a sibling", Added(Added(file, kNumData, 64), kNumCounters, 64),
         {file});
  Expect("Wrong padding, and a sibling", Added(file, kPaddingBefore, 8), {file});
  Expect("Padding that would reach a page", Added(file, kPaddingBefore, 4096 - Record(3)), {file});
  const std::string padded = Added(file, kPaddingAfter, 8).insert(Record(3) + 48, 8, '\0');
  Expect("Other padding, and a wild record", Added(padded, Record(1) + kCount, 99), {file});
  Expect("A cut, and a sibling with other padding", file.substr(0, Record(3) + 48), {padded});
  Expect("A wrong hash, and a cut in the next record",
         Added(file, Record(0) + kHash, 1).substr(0, Record(1) + 20), {file});
  const std::string other = Added(file, Record(1) + kHash, 1),
                    third = Added(file, Record(2) + kHash, 1);
  Expect("Three layouts, and the last has most votes", file, {other, other, third, third, third});
  Expect("Three layouts, and the rivals are tied", file, {other, other, third, third});
  Expect("The majority is right", file, {other, With(file, Record(3), uint64_t{2})});
  for (const size_t size : {8, 16, 128, 136}) {
    Profile profile = Letters(1);
    profile.binary_ids = {std::string(size, 'x')};
    const std::string same = Raw(profile);
    Expect(absl::StrCat("One bit of a build ID of ", size, " bytes"), With(same, 135 + size, 'y'),
           {same, same});
  }
  Expect("Two bits of a build ID", With(file, 136, '3'), {file, file});

  Profile profile = Letters(3);
  profile.binary_ids.clear();
  const std::string anonymous = Raw(profile);
  Expect("No ID, another hash and a bad ending",
         Added(anonymous, 128 + kHash, 1).substr(0, anonymous.size() - 1), {anonymous});
  Expect("No ID, and two wild records", Added(Added(anonymous, 128 + kCount, 99), 192 + kCount, 99),
         {anonymous});
  Expect("No ID, and two wrong sizes", Added(Added(anonymous, kNumData, 64), kNumCounters, 64),
         {anonymous});
  Expect("No ID, and a tie", Added(anonymous, 128 + kHash, 1), {anonymous});
  Expect("No header, and one of three names is right",
         Zeroed(Added(Added(anonymous, 128, 1), 192, 1), 0, 128), {anonymous});
  Expect("No header, and two of three names are right", Zeroed(Added(anonymous, 128, 1), 0, 128),
         {anonymous});
}

TEST(ReportsTest, ProfilesWhoseRecordsAreInTheProgram) {
  const auto correlated = [](const std::string& counters) {
    return With(Raw({.flags = format::kIrLevel | format::kDebugInfoCorrelated}), kNumCounters,
                counters.size() / 8) +
           counters;
  };
  const std::string zeros(24, '\0');
  Expect("Only counters", correlated(With(With(zeros, 0, '\5'), 16, '\7')));
  Expect("Only idle counters", correlated(zeros));
  Expect("Only counters, as Windows places them", correlated(With(With(zeros, 7, '\5'), 8, '\1')));
  Expect("Only counters, and one has a high byte",
         correlated(With(With(With(zeros, 8, '\5'), 16, '\7'), 23, '\1')));
  Expect("Only counters, and those are cut", correlated(With(zeros, 0, '\5')).substr(0, 128 + 20));
}

TEST(ReportsTest, IndexedFiles) {
  const auto indexed = [](const Profile& profile, uint32_t version = 12) {
    return Must(instr::WriteIndexed(profile, version));
  };
  const std::string file = indexed(Specimen());
  const format::IndexedHeader header = Must(instr::IndexedFile::Open(file)).header();
  const uint64_t item = file.find("main") - 24, table = header.directory_offset;
  Expect("An item claims too much", Added(file, item + 16, 8));
  Expect("A cut in the hash table", file.substr(0, table + 20));
  Expect("A cut in the binary IDs", file.substr(0, header.binary_ids_offset + 20));
  Expect("A cut in the summary", file.substr(0, 100));
  Expect("511 zeros for a hash table",
         file.substr(0, file.find_last_not_of('\0', table - 1) + 1) + std::string(511, '\0'));
  Expect("The table is said to be elsewhere", Added(file, 32, 8));
  Expect("An unknown version", Added(file, 8, 80));
  Expect("A memory profile",
         Added(Added(file, 8, int64_t{1} << 62), 40, static_cast<int64_t>(table)));
  Expect("Two wrong bytes in the magic number", Added(file, 0, -0x10001));
  Expect("A pointer that the summary does not know", With(file, item + 44, kPointer));
  Expect("A bad name, and more counts than the summary has",
         Added(Added(file, item, 1), file.find("helper") + 22, 11));
  Expect("A bad name, and all the counts of the summary",
         Added(Added(file, item, 1), file.find("helper") + 22, 10));
  Profile marked = Specimen();
  marked.records[0].counters = {UINT64_MAX, kPointer};
  marked.records[1].counters[1] = kPointer;
  Expect("A hot mark and a suspect", indexed(marked));
  Profile old = Specimen();
  old.records[0].counters[0] = UINT64_MAX;
  Expect("An old summary of a hot mark", Added(indexed(old, 7), 56, 1));
  Expect("A new summary of a hot mark", Added(indexed(old), 88, 1));
  for (const size_t size : {256, 257}) {
    Profile profile = Letters(1);
    profile.records[0].name = Name("long name" + std::string(size - 9, '\0'));
    const std::string odd = indexed(profile, 7);
    Expect(absl::StrCat("A cut, and a name of ", size, " bytes with zeros"),
           odd.substr(0, odd.size() - 1));
  }
}

TEST(ReportsTest, TextFiles) {
  Expect("An unknown flag", ":ir\n:what\nf\n1\n1\n5\n\ng\n1\n1\n7\n");
  Expect("Bad traces", ":ir\n:temporal_prof_traces\nx\n\nf\n1\n1\n5\n\ng\n1\n1\n7\n");
  Expect("A bad line, and a last one without its end", "f\nx\n\ng\n1\n1\n5\n\nh\n1\n1\n7");
  Expect("A paragraph that starts with a number",
         "f\nx\n\n12\n1\n1\n5\n\n$3\n1\n1\n5\n\nh3\n1\n1\n7\n");
}

}  // namespace
}  // namespace profvet::check
