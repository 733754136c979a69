// A small profile for tests to damage.

#ifndef PROFVET_TESTS_UNIT_CHECK_SPECIMEN_H_
#define PROFVET_TESTS_UNIT_CHECK_SPECIMEN_H_

#include <gmock/gmock.h>

#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/salvage/survey.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::check {

using salvage::Examine;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Its counters add up to 100 times `scale`.
inline instr::Profile Specimen(uint64_t scale = 1) {
  return {.records = {{instr::Name("main"), 0x11, {scale, 9 * scale}},
                      {instr::Name("_ZN2ns4workEi"), 0x22, {40 * scale, 20 * scale, 10 * scale}},
                      {instr::Name("a.c:helper"), 0x33, {15 * scale, 5 * scale}}},
          .binary_ids = {"0123456789abcdefghij"}};
}

inline std::string Raw(const instr::Profile& profile, const instr::RawFormat& format = {}) {
  return Must(instr::WriteRaw(profile, format));
}

inline instr::RawSections SectionsOf(Bytes file) {
  return Must(instr::RawSegment::Open(file)).sections();
}

template <typename T>
std::string With(std::string file, uint64_t offset, T value) {
  Store(&file[offset], value);
  return file;
}

// What check and salvage make of a file, given some intact siblings.
struct Checked {
  explicit Checked(Bytes file, const std::vector<std::string>& siblings = {}) {
    LayoutCache cache;
    Donors donors;
    for (const std::string& sibling : siblings) {
      donors.AddProfile(Examine(sibling, cache, nullptr).layouts.at(0), "sibling");
    }
    const Examination examination =
        Examine(file, cache, &donors, [&](const instr::Profile& profile) {
          for (const instr::Record& record : profile.records) {
            records.push_back(record);
            kept.emplace_back(record.name.text());
          }
        });
    for (const Finding& finding : examination.findings.list()) said += Describe(finding) + "\n";
    retention = examination.retention;
  }

  std::string said;
  std::vector<instr::Record> records;
  std::vector<std::string> kept;
  Retention retention;
};

}  // namespace profvet::check

#endif  // PROFVET_TESTS_UNIT_CHECK_SPECIMEN_H_
