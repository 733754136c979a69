#include "instr/salvage/raw_examine.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "instr/check/plausibility.h"
#include "instr/check/rules.h"
#include "instr/io/rules.h"
#include "instr/merge/kernels.h"
#include "instr/salvage/part_salvage.h"

namespace profvet::salvage {
namespace {

// Each search for a flipped bit takes about a millisecond, however small the part is.
constexpr size_t kMostHeaderSearches = 16;

// The sum of the counters, if they are plain numbers and none is large enough to be suspect.
std::optional<uint64_t> SumOfSmallCounters(const check::RawPart& part) {
  const instr::RawSegment& segment = *part.segment;
  if (segment.counter_size() != 8 || segment.timestamp_counters() != 0 ||
      segment.order() != std::endian::native) {
    return std::nullopt;
  }
  const Bytes counters = segment.WholeCounters(part.CounterSkew());
  // Separate sums for eight lanes let the compiler use vector instructions.
  std::array<uint64_t, 8> lanes{};
  size_t at = 0;
  for (; at + sizeof lanes <= counters.size(); at += sizeof lanes) {
#pragma GCC unroll 8
    for (size_t i = 0; i < lanes.size(); ++i) {
      lanes[i] += Load<uint64_t>(counters.data() + at + 8 * i, std::endian::native);
    }
  }
  for (; at < counters.size(); at += 8) {
    lanes[0] += Load<uint64_t>(counters.data() + at, std::endian::native);
  }
  const uint64_t sum = std::accumulate(lanes.begin(), lanes.end(), uint64_t{0});
  uint64_t bits = merge::AvailableKernels().front().or_all(counters);
  for (const instr::RawValue& value : part.values.values) bits |= value.entry.count;
  return bits < check::kLeastSuspectCount ? std::optional(sum) : std::nullopt;
}

// Whether address-space randomisation chose the place of this module for this one run.
bool HasRandomAddress(const check::RawPart& part) {
  const uint64_t address = part.segment->header().names_delta;
  // Windows chooses once for each boot. Its names start after a one-byte marker on a page of their
  // own.
  if (part.CounterSkew() == format::kWindowsCounterSkew || address % 4096 == 1) return false;
  // Without randomisation, x86-64 Linux uses these; a fixed-address program lies below 4 GiB.
  const bool usual_place = address >> 28 == 0x55555 || address >> 28 == 0x7ffff;
  return address >> 44 != 0 && address >> 47 == 0 && !usual_place;
}

// Whether junk could be a profile that lost its header, rather than a stray message.
bool CouldHoldCounts(Bytes junk) {
  constexpr size_t kSmallestProfile = 160;
  const auto is_text = [](char c) { return absl::ascii_isprint(c) || absl::ascii_isspace(c); };
  const bool cut_magic = junk.size() < 8 && (junk[0] == '\x81' || junk[0] == '\xff');
  return cut_magic || (junk.size() >= kSmallestProfile && !std::ranges::all_of(junk, is_text));
}

class RawExaminer {
 public:
  RawExaminer(check::LayoutCache& cache, const check::Donors* donors,
              const check::ProfileSink& recovered, const PartSink& parts_seen,
              const SegmentRestorer& restore)
      : cache_(cache),
        donors_(donors),
        recovered_(recovered),
        parts_seen_(parts_seen),
        restore_(restore) {}

  check::Examination Run(Bytes file) {
    if (donors_ != nullptr) {
      copy_ = std::string(file);
      file = copy_;
    }
    result_.is_raw = true;
    std::vector<check::RawPart> parts = check::SplitRaw(file, cache_);
    for (size_t i = 0; i < parts.size(); ++i) {
      check::RawPart& part = parts[i];
      if (part.IsWhole()) Enrol(part);
      const RawRepair repair = donors_ != nullptr ? Repair(part, i) : RawRepair();
      if (i > 0) CheckAppended(part, parts[0]);
      Assess(part, repair, file);
      for (const Finding& finding : part.findings.list()) result_.findings.Add(finding);
      if (i > 0) part = {};
    }
    result_.needs_salvage |= check::HasError(result_.findings);
    // A merge that is given the program takes these from an intact file. Salvage has just failed
    // to.
    if (result_.needs_salvage) {
      result_.retention.counts_kept -= std::min(without_records_, result_.retention.counts_kept);
      result_.retention.counts_lost += without_records_;
    }
    return std::move(result_);
  }

 private:
  // Notes a faultless profile for the checks that compare files.
  void Enrol(check::RawPart& part) {
    const instr::RawSegment& segment = *part.segment;
    const instr::RawSections& sections = segment.sections();
    if (part.layout->findings.empty()) result_.layouts.push_back(part.layout);
    result_.random_address |= HasRandomAddress(part);
    result_.fingerprint = absl::HashOf(
        result_.fingerprint, part.layout.get(), segment.BytesOf(sections.header),
        segment.BytesOf(
            {sections.counters.offset, sections.names.offset - sections.counters.offset}),
        segment.BytesOf({sections.values_offset, part.values.end - sections.values_offset}));
    if (!modules_seen_.insert(part.layout).second &&
        result_.findings.Count(check::kAppendedProfile) == 0) {
      part.findings.Add({check::kAppendedProfile,
                         "a second profile of the same program starts here", part.extent.offset});
    }
  }

  RawRepair Repair(check::RawPart& part, size_t index) {
    if (part.after_torn_write && !part.IsWhole()) return {};
    const Bytes bytes = Bytes(copy_).substr(part.extent.offset, part.extent.size);
    RawRepair repair;
    if (const auto match = donors_->Match(part, bytes)) {
      repair = RepairFromDonor(copy_, part, *match, cache_);
    }
    const bool faulty = !part.IsWhole() || part.junk.size > 0;
    if (repair.detail.empty() && faulty && index < kMostHeaderSearches) {
      if (RawRepair cured = RepairHeaderBit(copy_, part, cache_); !cured.detail.empty()) {
        return cured;
      }
    }
    return repair;
  }

  static void CheckAppended(check::RawPart& part, const check::RawPart& first) {
    if (!part.segment || !first.segment) return;
    const auto format_of = [](const instr::RawSegment& segment) {
      return std::tuple(segment.version(), segment.order(), segment.pointer_size());
    };
    if (format_of(*part.segment) == format_of(*first.segment)) return;
    part.findings.Add(
        {instr::kTrailingData,
         absl::StrCat(
             "a profile of raw version ", part.segment->version(), " follows one of version ",
             first.segment->version(),
             part.segment->version() == first.segment->version() ? " for another machine" : ""),
         part.extent.offset});
  }

  // Works out what salvage keeps of the part, and hands that to the sinks.
  void Assess(check::RawPart& part, const RawRepair& repair, Bytes file) {
    check::Retention& retention = result_.retention;
    if (!repair.detail.empty()) retention.Mention(repair.detail);
    if (part.junk.size > 0 && CouldHoldCounts(file.substr(part.junk.offset, part.junk.size))) {
      retention.counts_unknown = retention.records_unknown = true;
      retention.Mention("what follows the profile cannot be read");
    }
    if (!part.segment) {
      retention.counts_unknown = retention.records_unknown = true;
      retention.Mention("the header cannot be read");
      if (parts_seen_) parts_seen_(part, {});
      return;
    }
    result_.version_words.push_back(part.segment->header().version);
    std::optional<check::NameMap> with_lent;
    const auto names = [&]() -> const check::NameMap& {
      if (part.IsWhole() || donors_ == nullptr) return part.layout->Names();
      if (!with_lent) {
        with_lent = part.layout->Names();
        if (const check::Donor* lender = donors_->LendNames(part.layout->name_refs, *with_lent)) {
          retention.Mention("names taken from " + lender->source);
        }
      }
      return *with_lent;
    };
    if (part.IsWhole() || part.layout->names_in_place) {
      result_.flags.push_back(part.segment->flags());
    }
    if (!part.segment->IsCorrelated()) {
      AssessCounts(part, repair, names);
    } else if (!AssessCorrelated(part)) {
      const double kept_before = retention.counts_kept;
      AssessCounts(part, repair, names);
      without_records_ += retention.counts_kept - kept_before;
      retention.records_unknown = true;
      retention.counts_unknown |= check::HasError(part.findings);
      Finding finding(instr::kNeedsCorrelation,
                      "only the counters could be checked: the records are in the binary",
                      part.extent.offset);
      finding.severity = Severity::kNote;
      if (part.IsWhole()) part.findings.Add(std::move(finding));
    }
    if (parts_seen_) parts_seen_(part, names());
  }

  void AssessCounts(check::RawPart& part, const RawRepair& repair,
                    absl::FunctionRef<const check::NameMap&()> names) {
    check::Retention& retention = result_.retention;
    const auto sum = part.IsWhole() && !recovered_ ? SumOfSmallCounters(part) : std::nullopt;
    if (sum) {
      retention.counts_kept += static_cast<double>(*sum);
      retention.records_kept += part.segment->header().num_records;
    } else {
      result_.needs_salvage |= !SalvagePart(part, repair, names, retention, recovered_);
    }
  }

  // Assesses the profile that the program would have written with its records, cut at the same
  // counter. Returns false, with nothing assessed, if the records cannot be had.
  bool AssessCorrelated(check::RawPart& part) {
    const auto give_up = [&](const std::string& why) {
      result_.retention.Mention(why);
      return false;
    };
    if (!restore_) return give_up("the records are in the program, which was not named");
    const bool is_damaged = !part.IsWhole() || part.junk.size > 0;
    // Padding that the header wrongly claims would shift the counters, and look like a cut.
    if (is_damaged &&
        (!part.zeroed.empty() || part.segment->header().padding_before_counters != 0)) {
      return false;
    }
    const Result<std::string> file = restore_(*part.segment);
    if (!file.ok()) {
      if (file.finding().rule == &kOutOfResources) part.findings.Add(file.finding());
      return give_up(file.finding().message);
    }
    check::RawPart twin = check::ExaminePart(*file, {0, file->size()}, cache_);
    if (!twin.IsWhole() || !twin.doubted.empty()) {
      return give_up("the program's records do not account for its counters");
    }
    const std::shared_ptr<const check::ExaminedLayout> layout = twin.layout;
    const instr::RawSections from = part.segment->sections();
    const instr::RawSections to = twin.segment->sections();
    // The twin's names must not vouch for counters that may have been shifted, so it ends before
    // them.
    if (is_damaged) {
      const uint64_t counters = part.segment->BytesOf(from.counters).size();
      const uint64_t size = counters < from.counters.size
                                ? to.counters.offset + counters
                                : to.bitmaps.offset + part.segment->BytesOf(from.bitmaps).size();
      twin = check::ExaminePart(Bytes(*file).substr(0, size), {0, size}, cache_);
      twin.after_torn_write = part.after_torn_write;
    }
    const size_t structural = twin.findings.list().size();
    AssessCounts(twin, {}, [&]() -> const check::NameMap& { return layout->Names(); });
    for (size_t i = structural; i < twin.findings.list().size(); ++i) {
      Finding finding = twin.findings.list()[i];
      if (finding.offset) *finding.offset += from.counters.offset - to.counters.offset;
      part.findings.Add(std::move(finding));
    }
    return true;
  }

  check::LayoutCache& cache_;
  const check::Donors* donors_;
  const check::ProfileSink& recovered_;
  const PartSink& parts_seen_;
  const SegmentRestorer& restore_;
  std::string copy_;  // Repairs are made in this.
  absl::flat_hash_set<std::shared_ptr<const check::ExaminedLayout>> modules_seen_;
  double without_records_ = 0;  // Counts of correlated profiles whose records could not be had.
  check::Examination result_;
};

}  // namespace

check::Examination ExamineRaw(Bytes file, check::LayoutCache& cache, const check::Donors* donors,
                              const check::ProfileSink& recovered, const PartSink& parts_seen,
                              const SegmentRestorer& restore) {
  return RawExaminer(cache, donors, recovered, parts_seen, restore).Run(file);
}

}  // namespace profvet::salvage
