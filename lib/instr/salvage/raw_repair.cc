#include "instr/salvage/raw_repair.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "instr/check/rules.h"
#include "instr/io/raw_header.h"

namespace profvet::salvage {
namespace {

// A field of the layout that is not as in the donor.
struct Discrepancy {
  std::string field;
  uint64_t offset;  // Of the first byte that differs, within the part.
  uint64_t found;
  uint64_t expected;
  std::optional<size_t> record;
};

bool IsPaddingField(const format::RawHeaderField& field) {
  return absl::string_view(field.name).substr(0, 7) == "Padding";
}

uint64_t CountersDeltaOffset(uint32_t version) {
  const std::vector<format::RawHeaderField> fields = instr::RawHeaderFieldsOf(version);
  const auto field = std::ranges::find(fields, &format::RawHeader::counters_delta,
                                       &format::RawHeaderField::member);
  return 8 * (field - fields.begin());
}

uint64_t PaddingBeforeNames(const format::RawHeader& header) {
  return header.padding_before_counters + header.padding_after_counters +
         header.padding_after_bitmap + header.padding_after_uniform;
}

size_t CountEqualBytes(Bytes a, Bytes b) {
  size_t equal = 0;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) equal += a[i] == b[i] ? 1 : 0;
  return equal;
}

// How many bytes are right if `expected` is laid over `bytes` so that it ends at `end`.
size_t CountEqualBytesUpTo(size_t end, Bytes bytes, Bytes expected) {
  const size_t size = std::min(end, expected.size());
  return CountEqualBytes(bytes.substr(end - size), expected.substr(expected.size() - size));
}

// Whether the donor's names start at `offset`. Absent if the bytes end too soon to tell.
std::optional<bool> HasNamesAt(Bytes bytes, uint64_t offset, const check::Donor& donor) {
  constexpr size_t kTelling = 16;
  const Bytes expected = donor.layout->names();
  const Bytes found = bytes.substr(std::min<uint64_t>(offset, bytes.size()), expected.size());
  if (found.size() < std::min(kTelling, expected.size()) || found.empty()) return std::nullopt;
  const Bytes start = expected.substr(0, kTelling);
  if (found.substr(0, kTelling) == start) return true;
  // Names that repeat themselves are mostly equal even when shifted, so no other place may fit
  // better.
  const size_t equal = CountEqualBytes(found, expected);
  if (equal * 2 <= found.size()) return false;
  if (const size_t at = bytes.find(start); at != Bytes::npos) {
    return CountEqualBytes(bytes.substr(at), expected) <= equal;
  }
  const Bytes last = expected.substr(expected.size() - start.size());
  const size_t at = bytes.rfind(last);
  return at == Bytes::npos || CountEqualBytesUpTo(at + last.size(), bytes, expected) <= equal;
}

// Runs of one program differ in padding: continuous mode gives the counters pages of their own. So
// a part's padding stands if it leads to its names, or if it is one that a runtime would write and
// the donor's does not lead to them either.
bool KeepsOwnPadding(const check::RawPart& part, Bytes bytes, const check::Donor& donor) {
  const instr::RawSections& expected = donor.layout->front().sections();
  const uint64_t start = part.extent.offset;
  if (!part.segment || part.segment->sections().records.offset - start != expected.records.offset) {
    return false;
  }
  if (part.layout->names_in_place) return true;
  constexpr uint64_t kSmallestPage = 4096;
  const format::RawHeader& own = part.segment->header();
  const bool paged =
      (start + expected.records.end() + own.padding_before_counters) % kSmallestPage == 0;
  const bool tight = own.padding_before_counters == 0 &&
                     PaddingBeforeNames(own) == format::PaddingTo8(expected.counters.size) +
                                                    format::PaddingTo8(expected.bitmaps.size);
  return (paged || tight) && HasNamesAt(bytes, expected.names.offset, donor) != true;
}

// How sure it is that the donor comes from the same build as the part.
enum Trust { kSameId, kSameIdButTied, kNoIdAndPartWhole, kNoIdAndPartDamaged };

// Where the part differs from the donor. The first of these that applies counts.
enum Mismatch { kInNames, kInHeader, kInOneRecordField, kElsewhere };

enum RepairAction {
  kIgnoreDonor,    // It may be another build, so the difference says nothing.
  kWarn,           // Report the difference, and keep the part as it is.
  kDispute,        // Report it, and believe none of the records that differ.
  kRestoreHeader,  // Take the section sizes from the donor.
  kRestoreLayout,  // Take the records and names too.
};

// Without a build ID, a difference is damage only where no other build could explain it.
constexpr RepairAction kRepairActions[4][4] = {
    // clang-format off
    // kInNames      kInHeader       kInOneRecordField  kElsewhere
    {kRestoreLayout, kRestoreLayout, kRestoreLayout,    kRestoreLayout},  // kSameId
    {kDispute,       kDispute,       kDispute,          kDispute},        // kSameIdButTied
    {kWarn,          kWarn,          kWarn,             kWarn},           // kNoIdAndPartWhole
    {kIgnoreDonor,   kRestoreHeader, kRestoreLayout,    kIgnoreDonor},    // kNoIdAndPartDamaged
    // clang-format on
};

Trust TrustIn(const check::DonorMatch& match, const check::RawPart& part) {
  if (match.same_build) return match.decisive ? kSameId : kSameIdButTied;
  return part.IsWhole() ? kNoIdAndPartWhole : kNoIdAndPartDamaged;
}

// Compares a part's bytes with a donor's, at the donor's offsets, and restores what that proves.
class Transplant {
 public:
  Transplant(std::string& file, check::RawPart& part, const check::DonorMatch& match)
      : file_(file),
        part_(part),
        trust_(TrustIn(match, part)),
        donor_(*match.donor),
        front_(donor_.layout->front()),
        start_(part.extent.offset),
        bytes_(Bytes(file).substr(start_, part.extent.size)),
        keeps_padding_(KeepsOwnPadding(part, bytes_, donor_)),
        names_offset_(
            front_.sections().names.offset - PaddingBeforeNames(front_.header()) +
            PaddingBeforeNames(keeps_padding_ ? part.segment->header() : front_.header())) {}

  RawRepair Run(check::LayoutCache& cache) {
    if (bytes_.size() < front_.sections().header.size) return {};
    RawRepair repair{.names_in_place = HasNamesAt(bytes_, names_offset_, donor_)};
    const RepairAction action = kRepairActions[trust_][Compare(repair.names_in_place == true)];
    if (action == kIgnoreDonor) return {};
    if (discrepancies_.empty()) return repair;
    if (action == kWarn || action == kDispute) {
      for (const Discrepancy& discrepancy : discrepancies_) {
        if (action == kDispute && discrepancy.record) part_.doubted.push_back(*discrepancy.record);
      }
      ReportDiscrepancies(part_.findings);
      return repair;
    }

    RestoreHeader();
    // What was found with a wrong header says nothing, unless it is that the header was zeroed.
    const Extent header{start_, front_.sections().header.size};
    if (discrepancies_[0].offset < header.size && check::ZeroedWithin(part_, header) == nullptr) {
      part_ = check::ExaminePart(file_, part_.extent, cache);
    }
    if (action == kRestoreLayout) RestoreRecordsAndNames();
    check::RawPart restored = check::ExaminePart(file_, part_.extent, cache);
    restored.findings = std::move(part_.findings);
    ReportDiscrepancies(restored.findings);
    if (action == kRestoreLayout) restored.zeroed = ZeroedBefore();
    part_ = std::move(restored);
    repair.detail =
        absl::StrCat(action == kRestoreLayout ? "layout" : "header", " taken from ", donor_.source);
    return repair;
  }

 private:
  // Lists every discrepancy, in file order.
  Mismatch Compare(bool names_in_place) {
    ForEachLayoutField([&](const char* name, uint64_t offset) { CompareField(name, offset, 8); });
    const size_t in_header = discrepancies_.size();
    CompareBytes("a byte of the build ID", front_.sections().binary_ids.offset,
                 front_.BytesOf(front_.sections().binary_ids));
    const size_t before_records = discrepancies_.size();
    CompareRecords();
    // Another build of a function has another hash, so that field alone proves no damage.
    const bool one_field =
        discrepancies_.size() == before_records + 1 && discrepancies_.back().field != "FuncHash";
    const bool names_equal =
        CompareBytes("a byte of the names", names_offset_, donor_.layout->names());
    if (!names_equal || !names_in_place) return kInNames;
    if (in_header > 0) return kInHeader;
    return one_field ? kInOneRecordField : kElsewhere;
  }

  uint64_t FieldAt(Bytes bytes, uint64_t offset, uint32_t size) const {
    Cursor cursor(bytes.substr(offset), front_.order());
    return size == 2 ? cursor.U16() : cursor.Pointer(size);
  }

  void CompareField(const char* field, uint64_t offset, uint32_t size,
                    std::optional<size_t> record = std::nullopt, uint64_t shift = 0) {
    const uint64_t mask = size == 8 ? UINT64_MAX : UINT32_MAX;
    const uint64_t found = FieldAt(bytes_, offset, size);
    const uint64_t expected = (FieldAt(donor_.layout->front().file(), offset, size) + shift) & mask;
    if (found == expected) return;
    const uint64_t stored = Reorder(found ^ expected, front_.order()) >>
                            (front_.order() == std::endian::native ? 0 : 64 - 8 * size);
    discrepancies_.push_back(
        {field, offset + std::countr_zero(stored) / 8, found, expected, record});
  }

  // Visits the header fields that the donor decides, with their offsets.
  void ForEachLayoutField(absl::FunctionRef<void(const char*, uint64_t)> visit) const {
    uint64_t offset = 0;
    for (const format::RawHeaderField& field : instr::RawHeaderFieldsOf(front_.version())) {
      if (merge::IsLayoutField(field, front_.header()) &&
          !(keeps_padding_ && IsPaddingField(field))) {
        visit(field.name, offset);
      }
      offset += 8;
    }
  }

  size_t RecordsPresent() const {
    const Extent records = front_.sections().records;
    if (bytes_.size() < records.offset) return 0;
    return std::min(records.size, bytes_.size() - records.offset) / front_.record_fields().stride;
  }

  void CompareRecords() {
    const format::RawRecordFields& fields = front_.record_fields();
    const uint32_t pointer = front_.pointer_size();
    // Old versions store addresses, which move with the program.
    const uint64_t moved = front_.codec().relative() ? 0
                                                     : FieldAt(bytes_, counters_delta_offset_, 8) -
                                                           front_.header().counters_delta;
    for (size_t i = 0, present = RecordsPresent(); i < present; ++i) {
      const uint64_t record = front_.RecordOffset(i);
      const auto same = [&](uint32_t from, uint32_t to) {
        return std::memcmp(&bytes_[record + from], &front_.file()[record + from], to - from) == 0;
      };
      if (moved == 0 && same(0, fields.function_ptr) && same(fields.num_counters, fields.stride)) {
        continue;
      }
      CompareField("NameRef", record, 8, i);
      CompareField("FuncHash", record + 8, 8, i);
      CompareField("CounterPtr", record + fields.counter_ptr, pointer, i, moved);
      if (fields.bitmap_ptr != 0) CompareField("BitmapPtr", record + fields.bitmap_ptr, pointer, i);
      CompareField("NumCounters", record + fields.num_counters, 4, i);
      for (uint32_t kind = 0; kind < format::RawValueKinds(front_.version()); ++kind) {
        CompareField("NumValueSites", record + fields.num_value_sites + 2 * kind, 2, i);
      }
      if (fields.num_bitmap_bytes != 0) {
        CompareField("NumBitmapBytes", record + fields.num_bitmap_bytes, 4, i);
      }
    }
  }

  Bytes Present(uint64_t offset, uint64_t size) const {
    return bytes_.substr(std::min<uint64_t>(offset, bytes_.size()), size);
  }

  bool CompareBytes(const char* what, uint64_t offset, Bytes expected) {
    const Bytes found = Present(offset, expected.size());
    const size_t at = std::ranges::mismatch(found, expected).in1 - found.begin();
    if (at == found.size()) return true;
    discrepancies_.push_back(
        {what, offset + at, static_cast<uint8_t>(found[at]), static_cast<uint8_t>(expected[at])});
    return false;
  }

  void ReportDiscrepancies(Findings& findings) const {
    std::optional<size_t> last_record;
    for (const auto& [field, offset, found, expected, record] : discrepancies_) {
      if (check::ZeroedWithin(part_, {start_ + offset, 1}) != nullptr) continue;
      if (record && std::exchange(last_record, record) == record) continue;
      Finding finding(check::kOddSibling,
                      absl::StrFormat("%s%s is %#x here, but %#x in %s", field,
                                      record ? absl::StrCat(" of record ", *record) : "", found,
                                      expected, donor_.Witnesses()),
                      start_ + offset);
      if (trust_ == kSameIdButTied) {
        finding.remedy = "The vote is tied. Add --binary or more profiles to tell which is right.";
      } else if (trust_ == kNoIdAndPartWhole) {
        finding.severity = Severity::kWarning;
        finding.cause = "This file is corrupted, or comes from another build; it has no build ID.";
        finding.remedy = "Delete old profiles before each run, and link with -Wl,--build-id.";
      }
      findings.Add(check::About(record ? donor_.layout->NameOf(*record) : "", finding));
    }
  }

  // The ranges that were zero before the repair. While the header was unreadable, a range in the
  // names could not be found, so it is added here.
  std::vector<Extent> ZeroedBefore() const {
    std::vector<Extent> zeroed = part_.zeroed;
    if (names_zeroed_.size > 0 && check::ZeroedWithin(part_, names_zeroed_) == nullptr) {
      zeroed.insert(std::ranges::upper_bound(zeroed, names_zeroed_.offset, {}, &Extent::offset),
                    names_zeroed_);
    }
    return zeroed;
  }

  void Put(uint64_t offset, Bytes content) {
    const size_t size = Present(offset, content.size()).size();
    if (size > 0) std::copy_n(content.begin(), size, &file_[start_ + offset]);
  }

  void RestoreHeader() {
    const Bytes front = donor_.layout->front().file();
    ForEachLayoutField([&](const char*, uint64_t offset) { Put(offset, front.substr(offset, 8)); });
    if (trust_ == kSameId) {
      Put(front_.sections().binary_ids.offset, front_.BytesOf(front_.sections().binary_ids));
    } else if (const Extent ids = front_.sections().binary_ids; ids.size > 0) {
      // Nothing proves what the ID was, so it becomes all zeros, and salvage leaves such an ID out.
      Put(ids.offset, absl::StrCat(front.substr(ids.offset, 8), std::string(ids.size - 8, '\0')));
    }
  }

  void RestoreRecordsAndNames() {
    const Bytes front = donor_.layout->front().file();
    const format::RawRecordFields& fields = front_.record_fields();
    std::vector<int> wrong_fields(RecordsPresent());
    for (const Discrepancy& discrepancy : discrepancies_) {
      if (discrepancy.record) ++wrong_fields[*discrepancy.record];
    }
    Put(counters_delta_offset_, front.substr(counters_delta_offset_, 8));
    for (size_t i = 0; i < wrong_fields.size(); ++i) {
      const uint64_t record = front_.RecordOffset(i);
      Put(record, front.substr(record, fields.function_ptr));
      Put(record + fields.num_counters,
          front.substr(record + fields.num_counters, fields.stride - fields.num_counters));
      // The function's address is this run's own. After wide damage it cannot be believed.
      if (wrong_fields[i] > 1) {
        Put(record + fields.function_ptr, std::string(front_.pointer_size(), '\0'));
      }
    }
    names_zeroed_ = check::ZeroRunAt(bytes_, names_offset_);
    names_zeroed_.offset += start_;
    if (names_zeroed_.end() < start_ + names_offset_ + 2) names_zeroed_ = {};
    Put(names_offset_, donor_.layout->names());
  }

  std::string& file_;
  check::RawPart& part_;
  const Trust trust_;
  const check::Donor& donor_;
  const instr::RawSegment& front_;
  const uint64_t start_;
  const Bytes bytes_;
  const bool keeps_padding_;
  const uint64_t names_offset_;
  const uint64_t counters_delta_offset_ = CountersDeltaOffset(front_.version());
  std::vector<Discrepancy> discrepancies_;
  Extent names_zeroed_;
};

}  // namespace

RawRepair RepairFromDonor(std::string& file, check::RawPart& part, const check::DonorMatch& match,
                          check::LayoutCache& cache) {
  return Transplant(file, part, match).Run(cache);
}

}  // namespace profvet::salvage
