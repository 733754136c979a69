#include "instr/salvage/part_salvage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "base/prefetch.h"
#include "base/rules.h"
#include "instr/check/plausibility.h"
#include "instr/check/rules.h"
#include "instr/io/raw_reader.h"

namespace profvet::salvage {
namespace {

class PartSalvager {
 public:
  PartSalvager(check::RawPart& part, const RawRepair& repair, check::Retention& retention)
      : part_(part),
        segment_(*part.segment),
        layout_(*part.layout),
        repair_(repair),
        retention_(retention),
        section_(segment_.sections().counters),
        skew_(part.CounterSkew()),
        keep_(layout_.sound) {}

  bool Run(absl::FunctionRef<const check::NameMap&()> names, const check::ProfileSink& recovered) {
    ReadCounters();
    const uint64_t records = segment_.header().num_records;
    if (!CountersAreInPlace()) {
      retention_.records_lost += records;
      retention_.counts_unknown = true;
      retention_.Mention(counts_.empty()
                             ? "the counters are gone"
                             : "nothing shows that the counters are where the header puts them");
      return false;
    }
    for (const size_t record : part_.doubted) keep_[record] = false;
    DropUnreadable();
    if (!suspects_.empty()) DropSuspects(names());
    if (!part_.IsWhole()) DropNameless(names());
    TrimValues();
    if (large_values_) DropImplausibleValues(names);
    Account();
    if (recovered) recovered(Decode(names()));
    return std::ranges::count(keep_, false) == 0;
  }

 private:
  // The record's counters, as indexes into counts_.
  Extent Indexes(size_t record) const {
    const instr::RawFunction& function = layout_.table.functions[record];
    return {function.counters_offset / segment_.counter_size(), function.num_counters};
  }

  // For each counter that the file holds, whether its place is taken by a timestamp or by padding.
  std::vector<bool> FindNonCounters() const {
    std::vector<bool> found(counts_.size());
    const auto mark = [&](uint64_t first, uint64_t count) {
      for (uint64_t at = first; at < std::min<uint64_t>(first + count, found.size()); ++at)
        found[at] = true;
    };
    const uint32_t timestamp = segment_.timestamp_counters();
    for (size_t i = 0; i < keep_.size() && timestamp > 0; ++i) {
      if (layout_.sound[i]) mark(Indexes(i).offset - timestamp, timestamp);
    }
    for (const Extent& padding : layout_.padding)
      mark(padding.offset, padding.size / segment_.counter_size());
    // On Windows, the first timestamp is aligned after a marker.
    if (timestamp > 0 && !layout_.gaps.empty() && !layout_.gaps[0].before &&
        layout_.gaps[0].extent.size < 8) {
      mark(0, layout_.gaps[0].extent.size / segment_.counter_size());
    }
    return found;
  }

  void ReadCounters() {
    const Bytes stored = segment_.WholeCounters(skew_);
    counts_ = instr::DecodeCounters(segment_, stored);
    const std::vector<bool> non_counters = FindNonCounters();
    for (size_t i = 0; i < counts_.size(); ++i) {
      if (non_counters[i]) {
        counts_[i] = 0;
      } else if (segment_.counter_size() == 1 && stored[i] != '\0' && stored[i] != '\xff') {
        suspects_.push_back({i, static_cast<uint8_t>(stored[i]), &check::kCounterUnreachable,
                             "is neither 0 nor 0xff"});
      }
    }
    if (segment_.counter_size() == 8) suspects_ = check::FindImplausibleCounters(counts_);
    for (const check::Suspicion& suspicion : suspects_) counts_[suspicion.index] = 0;
    large_values_ = std::ranges::any_of(part_.values.values, [](const instr::RawValue& value) {
      return value.entry.count >= check::kLeastSuspectCount;
    });
  }

  // Counters carry no check of their own. If bytes were inserted or removed before their end, they
  // would be read shifted, and give counts that nobody earned.
  bool CountersAreInPlace() const {
    if (part_.IsWhole()) return true;
    if (part_.after_torn_write || (counts_.empty() && section_.size > 0)) return false;
    if (repair_.names_in_place.value_or(layout_.names_in_place)) return true;
    // A profile with no names has nothing after its counters to check them by, so a cut in its
    // value data is judged like a cut just after the counters.
    const bool nameless_cut = segment_.sections().names.size == 0 && !part_.values_status.ok() &&
                              part_.values_status.finding().rule == &kTruncated;
    if (!part_.IsCut() && !nameless_cut) {
      if (part_.values_status.ok() && part_.values.end == part_.extent.end()) return true;
      return check::ZeroedWithin(part_, {segment_.sections().names.offset, 1}) != nullptr &&
             suspects_.empty() && layout_.AllSound();
    }
    // The file is cut before its names can vouch for the counters. If bytes had been removed
    // earlier, the names would have slid into the last counters, and those would look implausible.
    constexpr size_t kTooFewToRead = 256;
    return repair_.names_in_place != false && layout_.names().size() < kTooFewToRead &&
           layout_.AllSound() && suspects_.size() <= (layout_.names().empty() ? 1 : 0);
  }

  bool IsReadable(Extent extent) const {
    return extent.size == 0 ||
           (extent.end() <= part_.extent.end() && check::ZeroedWithin(part_, extent) == nullptr);
  }

  void DropUnreadable() {
    const uint32_t size = segment_.counter_size();
    for (size_t i = 0; i < keep_.size(); ++i) {
      const instr::RawFunction& function = layout_.table.functions[i];
      keep_[i] = keep_[i] && IsReadable({section_.offset + function.counters_offset,
                                         uint64_t{function.num_counters} * size});
    }
    if (IsReadable(section_)) return;
    retention_.counts_unknown = true;
    retention_.Mention(section_.end() > part_.extent.end()
                           ? absl::StrCat(segment_.header().num_counters - counts_.size(), " of ",
                                          segment_.header().num_counters, " counters are cut off")
                           : "some counters are zeroed");
  }

  void DropSuspects(const check::NameMap& names) {
    std::vector<std::optional<size_t>> owners(suspects_.size());
    for (size_t i = 0; i < keep_.size(); ++i) {
      if (!layout_.sound[i]) continue;
      auto suspect =
          std::ranges::lower_bound(suspects_, Indexes(i).offset, {}, &check::Suspicion::index);
      for (; suspect != suspects_.end() && suspect->index < Indexes(i).end(); ++suspect) {
        owners[suspect - suspects_.begin()] = i;
        keep_[i] = false;
      }
    }
    size_t charged = 0;
    for (size_t i = 0; i < suspects_.size(); ++i) {
      const check::Suspicion& suspect = suspects_[i];
      // If every record is sound, a counter without an owner lies in a gap, which is already
      // reported.
      if (!owners[i] && layout_.AllSound() && !segment_.IsCorrelated()) continue;
      Finding finding =
          check::ToFinding(suspect, suspect.index - (owners[i] ? Indexes(*owners[i]).offset : 0));
      finding.offset = section_.offset + skew_ + suspect.index * segment_.counter_size();
      if (suspect.value > format::kLargestRawCount) finding.severity = Severity::kError;
      const bool named = owners[i] && charged < 8 * check::kFindingsPerFileAndRule;
      suspicions_.push_back(
          check::About(named ? check::NameIn(names, layout_.name_refs[*owners[i]]) : "", finding));
      ++charged;
    }
    retention_.ChargeSuspects(charged, counts_.size(), std::ranges::max(counts_));
    if (charged > 0) retention_.Mention("functions with implausible counters dropped");
  }

  void PrefetchName(const check::NameMap& names, size_t record) const {
    if (const size_t ahead = record + check::kNamesAhead; ahead < keep_.size()) {
      Prefetch(names, layout_.name_refs[ahead]);
    }
  }

  void DropNameless(const check::NameMap& names) {
    for (size_t i = 0; i < keep_.size(); ++i) {
      PrefetchName(names, i);
      if (!keep_[i] || names.contains(layout_.name_refs[i])) continue;
      keep_[i] = false;
      retention_.Mention("some names are lost: an intact sibling or --binary would supply them");
    }
  }

  // A value block does not name its function. The blocks follow the order of the records that have
  // sites, so one wrong record would give every later block to the wrong function.
  void TrimValues() {
    instr::RawValues& values = part_.values;
    const std::vector<size_t>& owners = layout_.table.with_values;
    const bool complete = !part_.IsCut() && part_.values_status.ok();
    if (owners.empty() || (complete && values.resized.size() <= (part_.junk.size == 0 ? 1 : 0))) {
      return;
    }
    size_t believed = layout_.AllSound() && values.resized.empty() ? values.blocks : 0;
    // The block before an unreadable one may hold the start of the same damage.
    if (believed > 0 && part_.values_status.finding().rule != &kTruncated) --believed;
    std::erase_if(values.values,
                  [&](const instr::RawValue& value) { return value.function >= owners[believed]; });
    values.resized.clear();
    retention_.extras_lost = true;
    retention_.Mention(
        absl::StrCat("value data of ", Plural(owners.size() - believed, "function"), " lost"));
  }

  // A call target is never called more often than the most counted block runs.
  void DropImplausibleValues(absl::FunctionRef<const check::NameMap&()> names) {
    std::vector<uint64_t> counts;
    counts.reserve(part_.values.values.size());
    for (const instr::RawValue& value : part_.values.values) counts.push_back(value.entry.count);
    const size_t values = counts.size();
    counts.insert(counts.end(), counts_.begin(), counts_.end());
    for (const check::Suspicion& suspect : check::FindImplausibleCounters(counts)) {
      if (suspect.index >= values) break;
      const instr::RawValue& value = part_.values.values[suspect.index];
      if (!keep_[value.function]) continue;
      keep_[value.function] = false;
      Finding finding(*suspect.rule,
                      absl::StrFormat("a count of value site %d is suspect: %d (%#x) %s",
                                      value.site, suspect.value, suspect.value, suspect.evidence));
      suspicions_.push_back(
          check::About(check::NameIn(names(), layout_.name_refs[value.function]), finding));
      retention_.Mention("functions with implausible value counts dropped");
    }
  }

  void Account() {
    // A merge that is given the program takes every counter of an intact correlated profile.
    std::vector<bool> kept(counts_.size(), segment_.IsCorrelated() && part_.IsWhole());
    uint64_t records = 0;
    for (size_t i = 0; i < keep_.size(); ++i) {
      if (!keep_[i]) continue;
      ++records;
      std::fill_n(kept.begin() + Indexes(i).offset, Indexes(i).size, true);
    }
    const bool all_kept = records == segment_.header().num_records && part_.IsWhole();
    for (size_t i = 0; i < counts_.size(); ++i) {
      if (kept[i]) retention_.counts_kept += static_cast<double>(counts_[i]);
      if (!kept[i] && !all_kept) retention_.counts_lost += static_cast<double>(counts_[i]);
    }
    retention_.records_kept += records;
    retention_.records_lost += segment_.header().num_records - records;
    const instr::RawSections& sections = segment_.sections();
    if (!IsReadable(sections.bitmaps)) {
      retention_.extras_lost = true;
      retention_.Mention("MC/DC bitmaps lost");
    }
    for (Finding& finding : suspicions_) part_.findings.Add(std::move(finding));
  }

  instr::Profile Decode(const check::NameMap& names) const {
    instr::Profile profile = instr::EmptyProfileLike(segment_);
    profile.records.reserve(std::ranges::count(keep_, true));
    std::vector<size_t> place(keep_.size());
    instr::FirstCalls calls;
    for (size_t i = 0; i < keep_.size(); ++i) {
      PrefetchName(names, i);
      if (!keep_[i]) continue;
      instr::RawFunction function = layout_.table.functions[i];
      function.name = names.find(layout_.name_refs[i])->second;
      if (!part_.values.resized.empty() && part_.values.resized[0].first == i) {
        function.num_sites = part_.values.resized[0].second;
      }
      place[i] = profile.records.size();
      profile.records.push_back(DecodeHeld(function));
      if (const uint64_t time = instr::TimestampOf(segment_, function))
        calls.emplace_back(time, layout_.name_refs[i]);
    }
    for (const instr::RawValue& value : part_.values.values) {
      if (!keep_[value.function]) continue;
      profile.records[place[value.function]].sites[value.kind][value.site].push_back(value.entry);
    }
    instr::AppendTrace(std::move(calls), profile);
    for (const std::string& id : layout_.table.binary_ids) {
      if (part_.IsWhole() || id.find_first_not_of('\0') != id.npos) {
        profile.binary_ids.push_back(id);
      }
    }
    profile.vtable_names = layout_.table.vtable_names;
    return profile;
  }

  instr::Record DecodeHeld(instr::RawFunction function) const {
    const instr::RawSections& sections = segment_.sections();
    function.has_uniform_counters &= sections.uniform_counters.end() <= part_.extent.end();
    instr::Record record = instr::DecodeRecord(segment_, function);
    // Zeros say "not seen", so filling up a cut bitmap invents nothing.
    record.bitmap.resize(function.num_bitmap_bytes);
    return record;
  }

  check::RawPart& part_;
  const instr::RawSegment& segment_;
  const check::ExaminedLayout& layout_;
  const RawRepair& repair_;
  check::Retention& retention_;
  const Extent section_;
  const uint32_t skew_;
  std::vector<bool> keep_;        // For each record.
  std::vector<uint64_t> counts_;  // The counters that the file holds, with suspects set to 0.
  std::vector<check::Suspicion> suspects_;
  std::vector<Finding> suspicions_;
  bool large_values_ = false;
};

}  // namespace

bool SalvagePart(check::RawPart& part, const RawRepair& repair,
                 absl::FunctionRef<const check::NameMap&()> names, check::Retention& retention,
                 const check::ProfileSink& recovered) {
  return PartSalvager(part, repair, retention).Run(names, recovered);
}

}  // namespace profvet::salvage
