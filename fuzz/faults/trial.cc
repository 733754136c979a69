#include <algorithm>
#include <numeric>

#include "fuzz/faults/faults.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"

namespace profvet::fuzz {
namespace {

bool IsComplaint(const Finding& finding) { return finding.severity != Severity::kNote; }

double SumOfCounters(const std::vector<uint64_t>& counters) {
  return std::accumulate(counters.begin(), counters.end(), 0.0);
}

}  // namespace

FaultTrial::Truth FaultTrial::TruthOf(Bytes file) {
  Truth truth;
  for (const instr::Record& record :
       RequireOk(instr::ReadProfile(file), "a specimen is intact").records) {
    truth.counters[{record.name.ref(), record.hash}] = record.counters;
    truth.total += SumOfCounters(record.counters);
  }
  return truth;
}

FaultTrial::FaultTrial(const Specimens& specimens)
    : raw_(TruthOf(specimens.raw)),
      other_run_(TruthOf(specimens.other_run)),
      indexed_(TruthOf(specimens.indexed)) {
  const check::Examination sibling = salvage::Examine(specimens.other_run, cache_, nullptr);
  Require(sibling.findings.empty(), "a specimen has no findings");
  // Two votes, as if there were two intact siblings, against the victim's one.
  for (const char* name : {"first", "second"}) siblings_.AddProfile(sibling.layouts[0], name);
}

Verdict FaultTrial::Judge(const Fault& fault, const Injury& injury) {
  Verdict verdict;
  const check::Donors none;
  verdict.detected_alone = std::ranges::any_of(
      salvage::Examine(injury.file, cache_, &none).findings.list(), IsComplaint);

  std::vector<instr::Record> records;
  const check::Examination examination =
      salvage::Examine(injury.file, cache_, &siblings_, [&](instr::Profile profile) {
        std::ranges::move(profile.records, std::back_inserter(records));
      });
  for (const Finding& finding : examination.findings.list()) {
    constexpr uint64_t kNear = 64;
    verdict.detected |= IsComplaint(finding);
    verdict.located |= IsComplaint(finding) && finding.offset &&
                       *finding.offset + kNear >= injury.place.offset &&
                       *finding.offset <= injury.place.end() + kNear;
  }
  verdict.recovery = Compare(fault, injury, records);
  return verdict;
}

Recovery FaultTrial::Compare(const Fault& fault, const Injury& injury,
                             const std::vector<instr::Record>& records) const {
  const Truth& truth = fault.on_indexed ? indexed_ : raw_;
  Recovery recovery;
  for (const instr::Record& record : records) {
    const Key key(record.name.ref(), record.hash);
    const auto own = truth.counters.find(key);
    bool right = own != truth.counters.end() && own->second == record.counters;
    if (!right && injury.holds_other_run && own != truth.counters.end()) {
      std::vector<uint64_t> other = other_run_.counters.at(key);
      right = other == record.counters;
      std::ranges::transform(other, own->second, other.begin(), std::plus());
      right = right || other == record.counters;
    }
    recovery.wrong |= !right;
    recovery.share += right ? SumOfCounters(record.counters) : 0;
  }
  recovery.share /= truth.total + (injury.holds_other_run ? other_run_.total : 0);
  return recovery;
}

}  // namespace profvet::fuzz
