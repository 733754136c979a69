#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "instr/check/indexed_examine.h"
#include "instr/check/map_writer.h"
#include "instr/check/vocabulary.h"

namespace profvet::check {
namespace {

class IndexedMapper {
 public:
  IndexedMapper(Bytes file, bool is_sound, MapWriter& map)
      : file_(file), is_sound_(is_sound), map_(map), indexed_(instr::IndexedFile::Open(file)) {
    ScanIndexedRecords(file, [&](const instr::IndexedRecord& record) {
      records_.push_back(record);
      names_.emplace(record.stored_name_ref, record.name);
    });
  }

  void MapFunction(const FunctionQuery& query) {
    for (size_t i = 0; i < records_.size(); ++i) {
      if (query.MatchesName(records_[i].name) || query.MatchesHash(records_[i].hash)) {
        MapRecord(i, 0);
      }
    }
  }

  void MapSections() {
    const uint64_t header_end = MapHeader();
    if (indexed_.ok()) MapSummaries(header_end);
    const uint64_t start = indexed_.ok()      ? indexed_->buckets_offset()
                           : records_.empty() ? 0
                                              : records_[0].item_offset;
    const uint64_t last = records_.empty() ? start : records_.back().extent.end();
    const uint64_t end = indexed_.ok() ? indexed_->header().directory_offset : last;
    if (map_.Add({{start, end - start},
                  0,
                  "function records",
                  Plural(records_.size(), "readable record")})) {
      MapRecords(start, end);
    }
    for (const auto& [name, extent] :
         indexed_.ok() ? TrailingSections(file_, *indexed_) : std::vector<IndexedSection>()) {
      if (!map_.Add({extent, 0, name})) continue;
      if (extent.offset == indexed_->header().directory_offset) MapDirectory(extent);
      if (extent.offset == indexed_->header().binary_ids_offset) {
        Cursor ids(file_);
        ids.Seek(extent.offset + 8);
        ids = ids.Sub(std::min(extent.size - 8, ids.remaining()));
        map_.AddBinaryIds({extent.offset + 8, extent.size - 8}, instr::ReadBinaryIds(ids));
      }
    }
    map_.FillTo(file_.size());
  }

 private:
  uint64_t MapHeader() {
    const uint64_t word = map_.NumberAt({8, 8});
    const uint32_t version = word;
    std::vector<const char*> fields;
    for (const format::IndexedHeaderField& field : format::kIndexedHeaderFields) {
      if (field.IsIn(std::max(version, 1U))) fields.push_back(field.name);
    }
    if (map_.Add({{0, 8 * fields.size()},
                  0,
                  "header",
                  absl::StrCat("indexed profile, version ", version)})) {
      for (size_t i = 0; i < fields.size(); ++i) {
        map_.AddNumber({8 * i, 8}, 1, fields[i], i < 2, i == 1 ? DescribeFlags(word) : "");
      }
    }
    return 8 * fields.size();
  }

  void MapSummaries(uint64_t at) {
    constexpr const char* kFields[] = {"NumFunctions", "NumCounters",      "MaxFunctionCount",
                                       "MaxCount",     "MaxInternalCount", "TotalCount"};
    for (const bool context_sensitive : {false, true}) {
      const auto& summary = context_sensitive ? indexed_->cs_summary() : indexed_->summary();
      if (!summary) continue;
      const uint64_t fields = map_.NumberAt({at, 8});
      const uint64_t cutoffs = at + 16 + 8 * fields;
      const uint64_t end = cutoffs + 24 * summary->cutoffs.size();
      if (map_.Add(
              {{at, end - at}, 0, context_sensitive ? "context-sensitive summary" : "summary"})) {
        map_.AddNumber({at, 8}, 1, "NumSummaryFields");
        map_.AddNumber({at + 8, 8}, 1, "NumCutoffEntries");
        for (size_t i = 0; i < std::min<uint64_t>(fields, std::size(kFields)); ++i) {
          map_.AddNumber({at + 16 + 8 * i, 8}, 1, kFields[i]);
        }
        for (size_t i = 0; i < summary->cutoffs.size(); ++i) {
          const CutoffEntry& entry = summary->cutoffs[i];
          map_.Add({{cutoffs + 24 * i, 24},
                    2,
                    absl::StrCat("cutoff ", entry.cutoff),
                    absl::StrCat(Plural(entry.num_counts, "counter"), " of at least ",
                                 entry.min_count)});
        }
      }
      at = end;
    }
  }

  void MapRecords(uint64_t at, uint64_t end) {
    // Between two items there is nothing, or the two bytes that open a bucket.
    const auto map_gap = [&](uint64_t until, uint64_t harmless) {
      if (until == at + 2 && harmless == 2) map_.AddNumber({at, 2}, 2, "items in this bucket");
      if (until > at + harmless) map_.Add({{at, until - at}, 2, "unreadable", "", "", true});
    };
    for (size_t i = 0; i < records_.size(); ++i) {
      if (StartOf(i) < at || records_[i].extent.end() > end) continue;
      if (IsFirstOfItem(i)) map_gap(records_[i].item_offset, 2);
      MapRecord(i, 2);
      at = records_[i].extent.end();
    }
    // Any number of zeros may come before the hash table, if no record is missing.
    if (is_sound_ && ZeroRunAt(file_, at).end() >= end) return;
    map_gap(std::min<uint64_t>(end, file_.size()), 7);
  }

  bool IsFirstOfItem(size_t i) const {
    return i == 0 || records_[i - 1].item_offset != records_[i].item_offset;
  }

  uint64_t StartOf(size_t i) const {
    return IsFirstOfItem(i) ? records_[i].item_offset : records_[i].extent.offset;
  }

  void MapRecord(size_t index, int depth) {
    const instr::IndexedRecord& record = records_[index];
    const uint64_t start = StartOf(index);
    if (!map_.Add(
            {{start, record.extent.end() - start}, depth, "function", ShownName(record.name)})) {
      return;
    }
    const auto place = [&](Bytes bytes) {
      return Extent{static_cast<uint64_t>(bytes.data() - file_.data()), bytes.size()};
    };
    ++depth;
    if (IsFirstOfItem(index)) {
      map_.AddNumber({start, 8}, depth, "NameRef", true,
                     "MD5 of the name; its low bits choose the bucket");
      map_.AddNumber({start + 8, 8}, depth, "KeyLength");
      map_.AddNumber({start + 16, 8}, depth, "DataLength");
      map_.Add({place(record.name), depth, "name", std::string(record.name)});
    }
    map_.AddNumber({record.extent.offset, 8}, depth, "FuncHash", true);
    if (place(record.counters).offset > record.extent.offset + 8) {
      map_.AddNumber({record.extent.offset + 8, 8}, depth, "NumCounters");
    }
    map_.AddCounters(place(record.counters), 8, depth);
    const uint64_t rest = place(record.counters).end();
    if (!map_.Add({{rest, record.extent.end() - rest}, depth, "bitmap and value data"})) return;
    if (!record.bitmap.empty()) {
      instr::Record decoded;
      record.DecodeInto(decoded);
      map_.Add({place(record.bitmap), depth + 1, "bitmap",
                absl::BytesToHexString(std::string(decoded.bitmap.begin(), decoded.bitmap.end()))});
    }
    map_.AddValues(record.values, file_, depth + 1, [&](uint32_t, uint64_t ref) {
      const auto found = names_.find(ref);
      return found != names_.end() ? ShownName(found->second) : "";
    });
  }

  void MapDirectory(Extent extent) {
    map_.AddNumber({extent.offset, 8}, 1, "NumBuckets");
    map_.AddNumber({extent.offset + 8, 8}, 1, "NumEntries");
    for (uint64_t at = 16; at < extent.size; at += 8) {
      map_.AddNumber({extent.offset + at, 8}, 2, absl::StrCat("offset of bucket ", at / 8 - 2));
    }
  }

  const Bytes file_;
  const bool is_sound_;
  MapWriter& map_;
  const Result<instr::IndexedFile> indexed_;
  std::vector<instr::IndexedRecord> records_;
  absl::flat_hash_map<uint64_t, Bytes> names_;
};

}  // namespace

Findings ExplainIndexed(Bytes file, MapWriter& map) {
  Findings findings = ExamineIndexed(file).findings;
  map.Begin(findings, file.size());
  IndexedMapper mapper(file, !HasError(findings), map);
  map.function() ? mapper.MapFunction(*map.function()) : mapper.MapSections();
  return findings;
}

}  // namespace profvet::check
