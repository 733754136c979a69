#include "instr/check/indexed_examine.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/rules.h"
#include "instr/check/decoded_records.h"
#include "instr/check/plausibility.h"
#include "instr/check/rules.h"
#include "instr/io/rules.h"

namespace profvet::check {
namespace {

constexpr uint64_t kItemHeadSize = 24;

uint64_t VersionWordOf(Bytes file) {
  Cursor cursor(file);
  cursor.Skip(8);
  return cursor.U64();
}

// Where the records end by the header, which is past the end of a file that is cut inside them.
uint64_t StatedEndOfRecords(Bytes file) {
  Cursor cursor(file);
  cursor.Skip(32);
  return cursor.U64();
}

class IndexedExaminer {
 public:
  explicit IndexedExaminer(Bytes file) : file_(file), indexed_(instr::IndexedFile::Open(file)) {}

  Examination Run(const ProfileSink& recovered) {
    result_.fingerprint = absl::HashOf(file_);
    Report(indexed_.status());
    const bool supported = indexed_.ok() || indexed_.finding().rule != &kUnsupported;
    bool all_read = false;
    if (indexed_.ok()) {
      ReadSideSections();
      all_read = ReadThroughTable();
    }
    if (!all_read && supported) Rescue();
    if (!has_side_sections_ && supported) SetFlagsFromHeader();
    const bool summary_agrees = all_read && CheckSummaries();
    SiftRecords(profile_, offsets_, result_);
    if (!summary_agrees) AccountBySummary(all_read);
    if (!indexed_.ok()) result_.flags.clear();
    if (recovered) recovered(std::move(profile_));
    return std::move(result_);
  }

 private:
  void Report(const Status& status) {
    // One cut makes every later section fail.
    if (status.ok() ||
        (status.finding().rule == &kTruncated && result_.findings.Count(kTruncated) > 0)) {
      return;
    }
    Finding finding = status.finding();
    constexpr uint64_t kLongRun = 512;
    const Extent zeros = ZeroRunAt(file_, finding.offset.value_or(file_.size()));
    if (zeros.size >= kLongRun) {
      finding = About(
          finding.function,
          {kZeroedRange, absl::StrCat(zeros.size, " bytes are zero, up to byte ", zeros.end()),
           zeros.offset});
      // Zeros pass for an empty list there.
      const format::IndexedHeader header =
          indexed_.ok() ? indexed_->header() : format::IndexedHeader();
      for (const uint64_t section :
           {header.binary_ids_offset, header.vtable_names_offset, header.traces_offset}) {
        if (section - zeros.offset < zeros.size) LoseSideSections();
      }
    }
    if (result_.findings.Count(kZeroedRange) == 0 || finding.rule != &kZeroedRange) {
      result_.findings.Add(std::move(finding));
    }
  }

  void ReadSideSections() {
    Report(indexed_->ReadDirectory().status());
    Result<instr::Profile> rest = indexed_->ReadAllButRecords();
    Report(rest.status());
    if (!rest.ok()) return;
    profile_ = *std::move(rest);
    has_side_sections_ = true;
    const std::vector<IndexedSection> sections = TrailingSections(file_, *indexed_);
    if (sections.empty() || HasError(result_.findings)) return;
    const uint64_t junk = file_.find_first_not_of('\0', sections.back().extent.end());
    if (junk == Bytes::npos) return;
    Finding finding(instr::kTrailingData,
                    absl::StrCat("the profile is followed by ", Plural(file_.size() - junk, "byte"),
                                 " that no reader looks at"),
                    junk);
    finding.cause = "Files were joined with cat, or a shorter file was written over a longer one.";
    finding.remedy = "Combine profiles with `profvet merge`.";
    result_.findings.Add(std::move(finding));
    if (file_.substr(junk, 8) == file_.substr(0, 8)) {
      result_.retention.counts_unknown = result_.retention.records_unknown = true;
    }
  }

  void Keep(const instr::IndexedRecord& stored) {
    if (std::exchange(item_offset_, stored.item_offset) != stored.item_offset) {
      name_ = instr::Name(stored.name);
    }
    stored.DecodeInto(profile_.records.emplace_back(instr::Record{.name = name_}));
    offsets_.push_back(stored.counters.data() - file_.data());
  }

  // Returns whether every record was found, under its right name.
  bool ReadThroughTable() {
    const Result<instr::IndexedFile::Directory> directory = indexed_->ReadDirectory();
    std::vector<uint64_t> expected(directory.ok() ? directory->bucket_offsets.size() / 8 : 0);
    bool names_agree = true;
    const Status status = indexed_->ForEachRecord([&](const instr::IndexedRecord& stored) {
      const bool new_item = stored.item_offset != item_offset_;
      Keep(stored);
      if (!new_item) return;
      if (name_.ref() != stored.stored_name_ref) {
        names_agree = false;
        Finding finding(kNameHashMismatch,
                        absl::StrFormat("the name has the hash 0x%016x, but 0x%016x is stored",
                                        name_.ref(), stored.stored_name_ref),
                        stored.item_offset);
        finding.cause = std::string(kBadHashTable.cause);
        finding.remedy = std::string(kTruncated.remedy);
        result_.findings.Add(About(stored.name, std::move(finding)));
      } else if (!expected.empty()) {
        const uint64_t bucket = name_.ref() & (expected.size() - 1);
        expected[bucket] = stored.bucket_offset;
        const auto found = Load<uint64_t>(&directory->bucket_offsets[8 * bucket]);
        if (found != stored.bucket_offset) {
          ReportBucket(bucket, found, stored.name,
                       absl::StrCat("the name is in the one at byte ", stored.bucket_offset));
        }
      }
    });
    if (directory.ok() || status.finding().message != directory.finding().message) Report(status);
    if (!status.ok() || !names_agree) return false;
    for (uint64_t bucket = 0; bucket < expected.size(); ++bucket) {
      const auto found = Load<uint64_t>(&directory->bucket_offsets[8 * bucket]);
      if (expected[bucket] == 0 && found != 0) {
        ReportBucket(bucket, found, "", "no name belongs in it");
      }
    }
    return true;
  }

  void ReportBucket(uint64_t bucket, uint64_t found, absl::string_view name,
                    absl::string_view but) {
    result_.findings.Add(About(
        name, {kBadHashTable,
               absl::StrCat("bucket ", bucket, " is said to be at byte ", found, ", but ", but),
               indexed_->header().directory_offset + 16 + 8 * bucket}));
  }

  void Rescue() {
    profile_.records.clear();
    offsets_.clear();
    item_offset_ = 0;
    // A name has one item. A second is part of a repeated block, or of an older file.
    absl::flat_hash_map<Bytes, uint64_t> first_item;
    ScanIndexedRecords(file_, [&](const instr::IndexedRecord& stored) {
      const uint64_t first = first_item.emplace(stored.name, stored.item_offset).first->second;
      if (first == stored.item_offset) Keep(stored);
    });
  }

  void SetFlagsFromHeader() {
    const uint64_t word = VersionWordOf(file_);
    if (!format::IsKnownIndexedVersion(word)) return;
    profile_.origin = {instr::Encoding::kIndexed, static_cast<uint32_t>(word)};
    profile_.flags = word & format::kKnownFlags &
                     ~(format::kDebugInfoCorrelated | format::kMemProf | format::kTemporal);
    if (format::IndexedHasBinaryIds(profile_.origin.version)) LoseSideSections();
  }

  void LoseSideSections() {
    result_.retention.extras_lost = true;
    result_.retention.Mention("binary IDs, vtable names and traces lost, if there were any");
  }

  bool CheckSummaries() {
    const bool plain = CheckSummary(indexed_->summary(), false);
    return CheckSummary(indexed_->cs_summary(), true) && plain;
  }

  // Before there were context-sensitive profiles, their bit of the hash meant nothing.
  instr::Summary SummaryOfRecords(const instr::Summary& stored, bool context_sensitive) const {
    if (indexed_->cs_summary() || stored.num_records != profile_.records.size()) {
      return instr::Summarize(profile_, context_sensitive);
    }
    instr::SummaryBuilder builder;
    for (const instr::Record& record : profile_.records) builder.Add(record);
    return builder.Finish();
  }

  bool CheckSummary(const std::optional<instr::Summary>& stored, bool context_sensitive) {
    if (!stored) return true;
    // Releases disagree on how to sum up the all-ones marks for hot and warm functions.
    for (const instr::Record& record : profile_.records) {
      if (std::ranges::max(record.counters) > instr::kLargestCount && stored->max_counter != 0 &&
          !format::IndexedHasBinaryIds(indexed_->version())) {
        return true;
      }
    }
    const instr::Summary actual = SummaryOfRecords(*stored, context_sensitive);
    const auto report = [&](absl::string_view what, uint64_t said, uint64_t found) {
      Finding finding(
          kSummaryMismatch,
          absl::StrCat("the ", context_sensitive ? "context-sensitive " : "", "summary gives ",
                       said, " as ", what, ", but the records give ", found));
      result_.findings.Add(std::move(finding));
      return false;
    };
    constexpr const char* kNames[] = {"the number of functions", "the number of counters",
                                      "the largest entry count", "the largest count",
                                      "the largest inner count", "the total count"};
    for (size_t i = std::size(kNames); i-- > 0;) {
      const auto field = instr::kSummaryFields[i];
      if (*stored.*field != actual.*field) return report(kNames[i], *stored.*field, actual.*field);
    }
    // A total that wrapped makes the cutoffs meaningless.
    if (actual.max_counter > format::kLargestRawCount ||
        stored->cutoffs.size() != actual.cutoffs.size()) {
      return true;
    }
    for (size_t i = 0; i < actual.cutoffs.size(); ++i) {
      const CutoffEntry& said = stored->cutoffs[i];
      const CutoffEntry& found = actual.cutoffs[i];
      if (said.cutoff != found.cutoff) {
        return report(absl::StrCat("cutoff ", i), said.cutoff, found.cutoff);
      }
      const std::string at = absl::StrCat(" at cutoff ", found.cutoff);
      if (said.min_count != found.min_count) {
        return report("the least count" + at, said.min_count, found.min_count);
      }
      if (said.num_counts != found.num_counts) {
        return report("the number of counters" + at, said.num_counts, found.num_counts);
      }
    }
    return true;
  }

  // The summary comes first in the file, so it often outlives the records that it counts.
  void AccountBySummary(bool all_read) {
    Retention& retention = result_.retention;
    double total = 0;
    uint64_t records = 0;
    if (indexed_.ok()) {
      for (const auto& summary : {indexed_->summary(), indexed_->cs_summary()}) {
        total += summary ? static_cast<double>(summary->total) : 0;
        records += summary ? summary->num_records : 0;
      }
    }
    const bool explained = !all_read || retention.records_lost > 0;
    if (explained && indexed_.ok() && indexed_->summary() && total >= retention.counts_kept &&
        records >= retention.records_kept) {
      retention.counts_lost = total - retention.counts_kept;
      retention.counts_estimated = 0;
      retention.records_lost = records - retention.records_kept;
      return;
    }
    retention.counts_unknown = true;
    retention.records_unknown |= !all_read;
    if (all_read) retention.Mention("a counter may have changed, and nothing tells which");
  }

  const Bytes file_;
  const Result<instr::IndexedFile> indexed_;
  Examination result_;
  instr::Profile profile_;
  std::vector<uint64_t> offsets_;
  bool has_side_sections_ = false;
  uint64_t item_offset_ = 0;  // Of the last record kept.
  instr::Name name_;
};

}  // namespace

void ScanIndexedRecords(Bytes file, absl::FunctionRef<void(const instr::IndexedRecord&)> visit) {
  const uint32_t version = VersionWordOf(file);
  if (!format::IsKnownIndexedVersion(version)) return;
  // Bytes spent on false starts. The bound keeps the scan linear.
  uint64_t budget = 16 * file.size();
  const uint64_t stated_end = std::max<uint64_t>(file.size(), StatedEndOfRecords(file));
  std::vector<instr::IndexedRecord> records;
  for (uint64_t at = 16; at + kItemHeadSize <= file.size();) {
    Cursor item(file.substr(at), std::endian::little, at);
    Cursor head = item;
    const uint64_t ref = head.U64();
    const uint64_t name_size = head.U64();
    const uint64_t data_size = head.U64();
    ++at;
    if (ref >> 32 == 0 || data_size < 16 || name_size > std::min(budget, head.remaining()) ||
        data_size > stated_end - head.offset() - name_size) {
      continue;
    }
    // Misread counters make long false names, which would use up the budget; they are full of
    // zeros.
    constexpr size_t kShortName = 256;
    if (name_size > kShortName && absl::StrContains(head.rest().substr(0, kShortName), '\0')) {
      continue;
    }
    budget -= name_size;
    if (Md5Hash(head.Take(name_size)) != ref) continue;
    // The file is cut inside this item, so all that follows is its data.
    if (data_size > head.remaining()) return;
    if (data_size > budget) continue;
    budget -= data_size;
    records.clear();
    instr::IndexedRecord record;
    const auto collect = [&](const instr::IndexedRecord& read) { records.push_back(read); };
    if (!instr::ReadIndexedItem(item, version, record, collect).ok()) continue;
    std::ranges::for_each(records, visit);
    at = item.offset();
  }
}

std::vector<IndexedSection> TrailingSections(Bytes file, const instr::IndexedFile& indexed) {
  const format::IndexedHeader& header = indexed.header();
  std::vector<IndexedSection> sections;
  const auto add = [&](const char* name, uint64_t offset, absl::FunctionRef<void(Cursor&)> skip) {
    Cursor cursor(file);
    cursor.Seek(offset);
    skip(cursor);
    if (offset != 0 && cursor.ok()) sections.push_back({name, {offset, cursor.offset() - offset}});
  };
  const auto skip_sized = [](Cursor& cursor) { cursor.Skip(cursor.U64()); };
  add("hash table", header.directory_offset, [](Cursor& cursor) {
    const uint64_t buckets = cursor.U64();
    cursor.U64();
    cursor.Take(buckets, 8);
  });
  add("binary IDs", header.binary_ids_offset, skip_sized);
  add("vtable names", header.vtable_names_offset, skip_sized);
  add("temporal traces", header.traces_offset, [](Cursor& cursor) {
    uint64_t traces = cursor.U64();
    for (cursor.U64(); traces > 0 && cursor.ok(); --traces) {
      cursor.U64();
      cursor.Take(cursor.U64(), 8);
    }
  });
  std::ranges::sort(sections, {},
                    [](const IndexedSection& section) { return section.extent.offset; });
  return sections;
}

Examination ExamineIndexed(Bytes file, const ProfileSink& recovered) {
  return IndexedExaminer(file).Run(recovered);
}

}  // namespace profvet::check
