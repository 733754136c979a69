#include "instr/check/examined_layout.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/lines.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/prefetch.h"
#include "base/rules.h"
#include "instr/check/rules.h"
#include "instr/check/vocabulary.h"
#include "instr/io/flat_records.h"
#include "instr/io/sections.h"
#include "os/parallel.h"

namespace profvet::check {
namespace {

// A record's share of a section.
struct Claim {
  uint64_t start = 0;
  uint64_t end = 0;
  size_t record = 0;
  uint64_t size = end - start;  // Stays as the record states it when `end` is moved.
  int fit = 0;  // How well it adjoins the claims of the records before and after it.
};

class LayoutExaminer {
 public:
  LayoutExaminer(const instr::RawSegment& segment, ExaminedLayout& layout)
      : segment_(segment),
        sections_(segment.sections()),
        stride_(segment.record_fields().stride),
        layout_(layout) {}

  void Run(unsigned threads) {
    CheckHeader();
    const size_t records = segment_.BytesOf(sections_.records).size() / stride_;
    threads = layout_.names().empty() ? 1 : instr::ThreadsFor(records, threads);
    ParallelFor(2, threads, [&](size_t task, unsigned) {
      task == 0 ? ReadSideSections() : ReadRecords(records);
    });
    CheckRecords();
    const bool whole = Holds(sections_.records) && !segment_.IsCorrelated();
    if (in_a_row_ && (!whole || counters_end_ == sections_.counters.size)) return;
    const std::vector<Claim> counters = CounterClaims();
    CheckOverlaps(counters, "counters");
    CheckOverlaps(BitmapClaims(), "bitmap bytes");
    CheckSkew();
    if (whole && layout_.AllSound()) FindGaps(counters);
  }

 private:
  bool Holds(Extent extent) const { return extent.end() <= segment_.file().size(); }

  void Report(size_t record, Finding finding) {
    // Past this many, findings are only counted, and their names would be copied for nothing.
    const bool listed = reported_++ < 8 * kFindingsPerFileAndRule;
    layout_.findings.Add(About(listed ? layout_.NameOf(record) : "", std::move(finding)));
  }

  void CheckHeader() {
    const format::RawHeader& header = segment_.header();
    const auto warn = [&](std::string message, uint64_t offset) {
      Finding finding(kMalformed, std::move(message), offset);
      finding.severity = Severity::kWarning;
      finding.cause =
          "The file comes from a modified or unreleased LLVM, or its header is damaged.";
      finding.remedy = "A merge ignores this field. Check its result with that LLVM's own tools.";
      layout_.findings.Add(std::move(finding));
    };
    if (const uint64_t unknown = header.version & ~format::kKnownFlags & ~uint64_t{UINT32_MAX}) {
      warn(absl::StrFormat("the version has unknown flags %#x", unknown),
           sections_.header.offset + 8);
    }
    const uint64_t last_kind = format::RawValueKinds(segment_.version()) - 1;
    if (header.last_value_kind != last_kind) {
      warn(absl::StrCat("ValueKindLast is ", header.last_value_kind, ", not ", last_kind),
           sections_.header.end() - 8);
    }
  }

  void ReadSideSections() {
    const auto read = [&](Extent extent, auto reader) {
      Cursor section = Holds(extent) ? segment_.CursorOver(extent)
                                     : Cursor(segment_.BytesOf(extent), segment_.order());
      auto content = reader(section);
      if (Holds(extent) && !section.ok()) layout_.findings.Add(section.status().finding());
      return std::pair(std::move(content), Holds(extent) && section.ok());
    };
    layout_.table.binary_ids = read(sections_.binary_ids, [&](Cursor& section) {
                                 return instr::ReadRawBinaryIds(section, segment_.version());
                               }).first;
    const auto [names, whole] = read(sections_.names, RescueNameList);
    names_whole_ = whole;
    named_.reserve(names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      if (i + kNamesAhead < names.size()) Prefetch(named_, names[i + kNamesAhead].ref());
      named_.insert(names[i].ref());
    }
    layout_.table.vtable_names = read(sections_.vtable_names, [](Cursor& section) {
                                   return instr::ReadNames(section);
                                 }).first;
  }

  // Touches nothing that ReadSideSections does.
  void ReadRecords(size_t count) {
    std::vector<instr::RawFunction>& functions = layout_.table.functions;
    functions.reserve(count);
    layout_.name_refs.reserve(count);
    layout_.sound.assign(count, true);
    uint64_t bitmaps_end = 0;
    for (size_t i = 0; i < count; ++i) {
      const instr::RawRecord record = segment_.RecordAt(i);
      Result<instr::RawFunction> function = instr::LocateFunction(segment_, record);
      layout_.name_refs.push_back(record.name_ref);
      if (record.HasValueBlock()) layout_.table.with_values.push_back(i);
      if (!function.ok()) {
        faults_.emplace_back(i, function.status());
        functions.push_back({.hash = record.hash, .num_sites = record.num_sites});
        layout_.sound[i] = in_a_row_ = false;
        continue;
      }
      const Extent counters = CountersOf(*function);
      in_a_row_ &= counters.offset == counters_end_ &&
                   (function->num_bitmap_bytes == 0 || function->bitmap_offset == bitmaps_end);
      counters_end_ += counters.size;
      bitmaps_end += function->num_bitmap_bytes;
      functions.push_back(*std::move(function));
    }
  }

  void CheckRecords() {
    const std::vector<uint64_t>& refs = layout_.name_refs;
    std::vector<size_t> nameless;
    for (size_t i = 0; i < refs.size(); ++i) {
      if (i + kNamesAhead < refs.size()) Prefetch(named_, refs[i + kNamesAhead]);
      if (named_.contains(refs[i])) {
        layout_.names_in_place = layout_.names()[0] != '\0';
      } else if (names_whole_ && layout_.sound[i] && refs[i] != instr::Name().ref()) {
        nameless.push_back(i);
      }
    }
    if (!faults_.empty() && FindForeignRecords(faults_[0].first)) return;
    for (const auto& [index, status] : faults_) Report(index, status.finding());
    ReportNameless(nameless);
  }

  void ReportNameless(const std::vector<size_t>& nameless) {
    constexpr size_t kMostHints = 4;
    for (const size_t index : nameless) {
      const uint64_t ref = layout_.name_refs[index];
      Finding finding(kNameHashMismatch,
                      absl::StrFormat("no name has the hash 0x%016x of record %d", ref, index),
                      segment_.RecordOffset(index));
      for (int bit = 0; bit < 64 && nameless.size() <= kMostHints; ++bit) {
        const absl::string_view near = NameIn(layout_.Names(), ref ^ uint64_t{1} << bit);
        if (near.empty()) continue;
        finding.function = std::string(near);
        absl::StrAppend(&finding.message, ", which is this function's with bit ", bit, " flipped");
      }
      layout_.findings.Add(std::move(finding));
    }
  }

  // Records of another release have another size, or another kind of pointer.
  bool FindForeignRecords(size_t first_fault) {
    const Bytes records = segment_.BytesOf(sections_.records);
    const auto named_at = [&](uint64_t offset) {
      return offset < records.size() &&
             named_.contains(Cursor(records.substr(offset), segment_.order()).U64());
    };
    const auto stride_of = [&](uint32_t version) {
      return format::RecordFieldsOf(version, segment_.pointer_size()).stride;
    };
    // A longer record can pass for one of ours, so that only the next one fails.
    for (size_t index = first_fault - std::min<size_t>(first_fault, 1); index <= first_fault;
         ++index) {
      const uint64_t offset = index * stride_;
      if (!named_at(offset) || named_at(offset + stride_)) continue;
      for (const uint32_t version : format::kRawVersionsLikeliestFirst) {
        const uint32_t stride = stride_of(version);
        const bool last = offset + stride + stride_ > records.size() && index == first_fault;
        if (stride == stride_ ||
            !(named_at(offset + stride) || (last && EndsCounters(index, version)))) {
          continue;
        }
        return ReportForeign(index, absl::StrCat("takes ", stride, " bytes"),
                             ReleasesWhere([&](uint32_t raw) { return stride_of(raw) == stride; }));
      }
    }
    if (!named_at(first_fault * stride_) || segment_.pointer_size() != 8) return false;
    // The names lie in the same module as the counters, so their address tells the scale.
    constexpr uint64_t kModuleSize = uint64_t{1} << 31;
    const uint64_t pointer = segment_.RecordAt(first_fault).counter_ptr;
    const uint64_t names = segment_.header().names_delta;
    const bool relative = segment_.codec().relative();
    const bool foreign = relative ? names > kModuleSize && pointer - names < kModuleSize
                                  : -pointer < kModuleSize && pointer != 0;
    return foreign && ReportForeign(first_fault,
                                    relative ? "has an absolute pointer" : "has a relative pointer",
                                    ReleasesWhere([&](uint32_t raw) {
                                      return format::RawHasRelativePointers(raw) != relative;
                                    }));
  }

  // Whether the record, laid out as in that version, would claim the last of the counters.
  bool EndsCounters(size_t index, uint32_t version) const {
    const instr::RawRecord record = segment_.RecordAt(index);
    const uint32_t field = format::RecordFieldsOf(version, segment_.pointer_size()).num_counters;
    const uint64_t count =
        segment_.CursorOver({segment_.RecordOffset(record.index) + field, 4}).U32();
    const uint64_t start =
        segment_.SectionOffset(record, record.counter_ptr, segment_.header().counters_delta);
    return count > 0 && start + count * segment_.counter_size() == sections_.counters.size;
  }

  bool ReportForeign(size_t index, absl::string_view trait, absl::string_view releases) {
    const std::string own = ReleasesWhere([&](uint32_t raw) { return raw == segment_.version(); });
    Report(index, {kMixedReleases,
                   absl::StrCat("record ", index, " ", trait, ", as in ", releases,
                                ", but the runtime is that of ", own),
                   segment_.RecordOffset(index)});
    std::fill(layout_.sound.begin() + index, layout_.sound.end(), false);
    return true;
  }

  // Sorted by place.
  std::vector<Claim> Claims(uint64_t section_size,
                            absl::FunctionRef<Extent(const instr::RawFunction&)> extent_of) const {
    std::vector<Claim> claims;
    for (size_t i = 0; i < layout_.sound.size(); ++i) {
      const Extent extent = layout_.sound[i] ? extent_of(layout_.table.functions[i]) : Extent();
      if (extent.size > 0) claims.push_back({extent.offset, extent.end(), i});
    }
    // A record that states too many counters still starts in the right place, so a matching end
    // scores higher than a matching start.
    for (size_t i = 0; i < claims.size(); ++i) {
      const uint64_t previous_end = i > 0 ? claims[i - 1].end : 0;
      const uint64_t next_start = i + 1 < claims.size() ? claims[i + 1].start : section_size;
      claims[i].fit =
          (claims[i].start == previous_end ? 1 : 0) + (claims[i].end == next_start ? 2 : 0);
    }
    std::ranges::sort(claims, {}, [](const Claim& c) { return std::pair(c.start, c.record); });
    return claims;
  }

  // With the timestamp.
  Extent CountersOf(const instr::RawFunction& function) const {
    const uint64_t size = segment_.counter_size();
    const uint64_t timestamp = segment_.timestamp_counters() * size;
    return {function.counters_offset - timestamp, function.num_counters * size + timestamp};
  }

  std::vector<Claim> CounterClaims() const {
    return Claims(sections_.counters.size,
                  [&](const instr::RawFunction& function) { return CountersOf(function); });
  }

  std::vector<Claim> BitmapClaims() const {
    return Claims(sections_.bitmaps.size, [](const instr::RawFunction& function) {
      return Extent{function.bitmap_offset, function.num_bitmap_bytes};
    });
  }

  // Whether `b` is one more copy of the weak function `a`. Each copy is decoded again, so past a
  // bound on their total size, further copies count as overlaps.
  bool IsRepeat(const Claim& a, const Claim& b) {
    if (a.start != b.start || layout_.name_refs[a.record] != layout_.name_refs[b.record]) {
      return false;
    }
    layout_.has_repeats = true;
    repeated_ += std::min(b.size, uint64_t{1} << 32);
    return repeated_ <= (1 << 18) + 4 * (sections_.names.offset - sections_.records.offset);
  }

  // The copies of a weak function all point at the counters of the one that the linker chose. A
  // copy with another body, and so another hash, may state more counters than those. That is no
  // damage, so all copies are taken to end where the shortest does.
  std::vector<Claim> WithWeakCopiesShortened(std::vector<Claim> claims) const {
    const auto hash_of = [&](const Claim& claim) {
      return layout_.table.functions[claim.record].hash;
    };
    for (auto first = claims.begin(); first != claims.end();) {
      const auto last = std::find_if(first, claims.end(), [&](const Claim& claim) {
        return claim.start != first->start ||
               layout_.name_refs[claim.record] != layout_.name_refs[first->record];
      });
      const Claim shortest = *std::ranges::min_element(first, last, {}, &Claim::end);
      for (; first != last; ++first) {
        if (hash_of(*first) != hash_of(shortest)) first->end = shortest.end;
      }
    }
    return claims;
  }

  // Of two records that overlap, the first sweep blames the one that adjoins its neighbours less
  // well. A very long claim can hide overlaps among the claims that it covers, so a second sweep
  // goes over the records that are left, and blames both sides.
  void CheckOverlaps(const std::vector<Claim>& stated, absl::string_view what) {
    const std::vector<Claim> claims = WithWeakCopiesShortened(stated);
    for (const bool by_fit : {true, false}) {
      repeated_ = 0;
      const Claim* furthest = nullptr;
      for (const Claim& claim : claims) {
        if (!by_fit && !layout_.sound[claim.record]) continue;
        if (furthest != nullptr && claim.start < furthest->end && !IsRepeat(*furthest, claim)) {
          if (!by_fit || claim.fit <= furthest->fit) BlameOverlap(claim, *furthest, what);
          if (!by_fit || furthest->fit <= claim.fit) BlameOverlap(*furthest, claim, what);
        }
        if (furthest == nullptr || claim.end > furthest->end) furthest = &claim;
      }
    }
  }

  void BlameOverlap(const Claim& guilty, const Claim& other, absl::string_view what) {
    if (!layout_.sound[guilty.record]) return;
    layout_.sound[guilty.record] = false;
    const absl::string_view name = layout_.NameOf(other.record);
    Report(guilty.record,
           {kCounterOverlap,
            absl::StrCat("record ", guilty.record, " claims ", what, " of record ", other.record,
                         name.empty() ? "" : ", " + Quoted(Demangle(name.substr(0, 1024)))),
            segment_.RecordOffset(guilty.record) + segment_.record_fields().counter_ptr});
  }

  // Compilers align every array of 8-byte counters, so all of them have the same skew.
  void CheckSkew() {
    instr::RawTable& table = layout_.table;
    table.counter_skew = instr::FindCounterSkew(segment_, table.functions);
    for (size_t i = 0; i < layout_.sound.size(); ++i) {
      const uint64_t skew = table.functions[i].counters_offset % segment_.counter_size();
      if (!layout_.sound[i] || skew == table.counter_skew) continue;
      layout_.sound[i] = false;
      Report(i, {kCounterOverlap,
                 absl::StrCat("record ", i, " puts its counters at ", skew,
                              " modulo 8, and the other records at ", table.counter_skew),
                 segment_.RecordOffset(i) + segment_.record_fields().counter_ptr});
    }
  }

  void FindGaps(const std::vector<Claim>& claims) {
    // Before 8-byte counters and before a timestamp, the linker pads to a multiple of 8 bytes.
    const bool aligned = segment_.counter_size() == 8 || segment_.timestamp_counters() > 0;
    ExaminedLayout::Gap gap;
    const auto close_at = [&](uint64_t end) {
      if (end <= gap.extent.offset) return;
      gap.extent.size = end - gap.extent.offset;
      if (aligned && gap.before && gap.extent.size < 8) {
        layout_.padding.push_back(gap.extent);
      } else {
        layout_.gaps.push_back(gap);
      }
    };
    for (const Claim& claim : claims) {
      close_at(claim.start);
      if (claim.end > gap.extent.offset) gap = {{claim.end, 0}, claim.record};
    }
    close_at(sections_.counters.size);
  }

  const instr::RawSegment& segment_;
  const instr::RawSections& sections_;
  const uint32_t stride_;
  ExaminedLayout& layout_;
  absl::flat_hash_set<uint64_t> named_;  // The refs of the names. Only findings need their text.
  bool names_whole_ = false;
  std::vector<std::pair<size_t, Status>> faults_;
  // Whether each record's counters and bitmap start where those of the one before end. That is the
  // usual case, and it rules out overlaps, skew, and gaps before `counters_end_`.
  bool in_a_row_ = true;
  uint64_t counters_end_ = 0;
  uint64_t repeated_ = 0;
  size_t reported_ = 0;
};

}  // namespace

ExaminedLayout::ExaminedLayout(const instr::RawSegment& segment, unsigned threads)
    : Layout(segment) {
  LayoutExaminer(segment, *this).Run(threads);
}

const NameMap& ExaminedLayout::Names() const {
  std::call_once(inflated_, [&] {
    Cursor section(names());
    name_map_ = RescueNames(section);
    name_map_.emplace(instr::Name().ref(), instr::Name());
  });
  return name_map_;
}

bool ExaminedLayout::HasMain() const { return std::ranges::count(name_refs, Md5Hash("main")) > 0; }

bool ExaminedLayout::AllSound() const { return std::ranges::count(sound, false) == 0; }

LayoutCache::Slot& LayoutCache::SlotOf(uint64_t key) {
  const std::scoped_lock lock(mutex_);
  return slots_[key];
}

std::shared_ptr<const ExaminedLayout> LayoutCache::LayoutOf(const instr::RawSegment& segment) {
  if (!segment.CheckComplete().ok()) return LayoutOfCut(segment);
  // Most modules differ in their sizes or build IDs. The others are told apart by all their bytes.
  for (const auto hash : {&merge::Layout::QuickHash, &merge::Layout::FullHash}) {
    Slot& slot = SlotOf(hash(segment));
    std::unique_lock lock(slot.mutex);
    if (slot.layout == nullptr) {
      auto made = std::make_shared<const ExaminedLayout>(segment, threads_);
      if (made->findings.empty()) slot.layout = made;
      return made;
    }
    lock.unlock();
    if (slot.layout->Matches(segment, merge::AvailableKernels().front())) return slot.layout;
  }
  return std::make_shared<const ExaminedLayout>(segment, threads_);
}

std::shared_ptr<const ExaminedLayout> LayoutCache::LayoutOfCut(const instr::RawSegment& segment) {
  const instr::RawSections& sections = segment.sections();
  const Bytes bytes = segment.file().substr(sections.header.offset);
  std::unique_lock lock(mutex_);
  const auto [last, size] = last_cut_;
  lock.unlock();
  if (last != nullptr && size == bytes.size() && absl::StartsWith(bytes, last->front().file()) &&
      last->names() == segment.BytesOf(sections.names) &&
      last->vtable_names() == segment.BytesOf(sections.vtable_names)) {
    return last;
  }
  auto made = std::make_shared<const ExaminedLayout>(segment, threads_);
  lock.lock();
  if (made->findings.empty()) last_cut_ = {made, bytes.size()};
  return made;
}

}  // namespace profvet::check
