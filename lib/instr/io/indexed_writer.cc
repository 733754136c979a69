#include "instr/io/indexed_writer.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "base/prefetch.h"
#include "format/indexed.h"
#include "format/releases.h"
#include "instr/io/sections.h"
#include "instr/io/summary.h"
#include "os/parallel.h"

namespace profvet::instr {
namespace {

struct Need {
  uint32_t version = format::kOldestWrittenIndexedVersion;
  const char* what = "";
  const Record* record = nullptr;
};

Need NewestNeed(const Profile& profile) {
  Need need;
  const auto note = [&need](bool present, uint32_t version, const char* what,
                            const Record* record) {
    if (present && version > need.version) need = {version, what, record};
  };
  note((profile.flags & format::kTemporal) != 0, format::kIndexedTraces, "temporal traces",
       nullptr);
  note(!profile.vtable_names.empty(), format::kIndexedVtables, "vtable names", nullptr);
  for (const Record& record : profile.records) {
    note(!record.bitmap.empty(), format::kIndexedBitmaps, "MC/DC bitmaps", &record);
    note(!record.sites[format::kVtableTarget].empty(), format::kIndexedVtables, "vtable profiles",
         &record);
    note(!record.uniformity.empty() || !record.uniform_counters.empty(), format::kIndexedUniformity,
         "uniformity bits", &record);
  }
  return need;
}

Status CheckVersion(const Profile& profile, uint32_t version) {
  if (version < format::kOldestWrittenIndexedVersion || version > format::kNewestIndexedVersion) {
    return CannotHold(absl::StrCat("profvet does not write indexed version ", version));
  }
  const Need need = NewestNeed(profile);
  if (version >= need.version) return {};
  const auto* release =
      std::ranges::find(format::kReleases, need.version, &format::Release::indexed);
  return CannotHold(
      absl::StrCat("indexed version ", version, " cannot hold ", need.what, "; that takes version ",
                   need.version, " (LLVM ", release->llvm, ")"),
      need.record);
}

constexpr size_t kWrittenSummarySize =
    8 * (2 + std::size(kSummaryFields) + 3 * std::size(kDefaultCutoffs));

void WriteSummary(const Summary& summary, ByteWriter& out) {
  out.U64(std::size(kSummaryFields));
  out.U64(summary.cutoffs.size());
  for (const auto field : kSummaryFields) out.U64(summary.*field);
  for (const CutoffEntry& entry : summary.cutoffs) {
    out.U64(entry.cutoff);
    out.U64(entry.min_count);
    out.U64(entry.num_counts);
  }
}

void WritePadded(const std::vector<uint8_t>& bytes, ByteWriter& out) {
  out.U64(bytes.size());
  for (const uint8_t byte : bytes) out.U8(byte);
  out.Zeros(format::PaddingTo8(bytes.size()));
}

Status WritePayload(const Record& record, uint32_t version, ByteWriter& out) {
  out.U64(record.hash);
  out.U64(record.counters.size());
  for (const uint64_t counter : record.counters) out.U64(counter);
  if (version >= format::kIndexedPackedBitmaps) {
    WritePadded(record.bitmap, out);
    WritePadded(UniformityBits(record), out);
  } else if (version >= format::kIndexedBitmaps) {
    out.U64(record.bitmap.size());
    for (const uint8_t byte : record.bitmap) out.U64(byte);
  }
  return WriteValueBlock(record, out);
}

// A name's bucket is the low bits of its ref. Within a bucket, items go by ref, and an item's
// records by hash.
class HashTableWriter {
 public:
  explicit HashTableWriter(const std::vector<Record>& records) {
    slots_.reserve(records.size());
    for (const Record& record : records) {
      slots_.push_back({record.name.ref(), &record});
      estimated_size_ += 96 + record.counters.size() * 8;
      for (const auto& sites : record.sites) {
        for (const ValueSite& site : sites) estimated_size_ += 16 + 16 * site.size();
      }
    }
    const auto before = [](const Slot& a, const Slot& b) {
      if (a.ref != b.ref) return a.ref < b.ref;
      return std::tie(a.record->name, a.record->hash) < std::tie(b.record->name, b.record->hash);
    };
    if (!std::ranges::is_sorted(slots_, before)) std::ranges::stable_sort(slots_, before);
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!StartsItem(i)) continue;
      ++num_names_;
      estimated_size_ += slots_[i].record->name.text().size();
    }
    // The size that LLVM chooses: at most three quarters full.
    bucket_offsets_.resize(num_names_ <= 2 ? 1 : std::bit_ceil(num_names_ * 4 / 3 + 1));
    GroupByBucket();
  }

  // Returns the directory's offset.
  Result<uint64_t> Write(uint32_t version, ByteWriter& out) {
    uint64_t items_in_bucket = 0;
    size_t data_start = 0;
    size_t data_size_field = 0;
    for (size_t i = 0; i < slots_.size(); ++i) {
      PrefetchAhead(i);
      const Record& record = *slots_[i].record;
      if (StartsItem(i)) {
        uint64_t& bucket = bucket_offsets_[BucketOf(slots_[i])];
        if (bucket == 0) {
          bucket = out.size();
          items_in_bucket = 0;
          out.U16(0);
        }
        if (++items_in_bucket > UINT16_MAX) {
          return CannotHold("too many names share a bucket", &record);
        }
        out.Patch<uint16_t>(bucket, items_in_bucket);
        out.U64(record.name.ref());
        out.U64(record.name.text().size());
        data_size_field = out.size();
        out.U64(0);
        out.Append(record.name.text());
        data_start = out.size();
      }
      RETURN_IF_ERROR(WritePayload(record, version, out));
      out.Patch<uint64_t>(data_size_field, out.size() - data_start);
    }
    out.PadTo8();
    const uint64_t directory = out.size();
    out.U64(bucket_offsets_.size());
    out.U64(num_names_);
    for (const uint64_t offset : bucket_offsets_) out.U64(offset);
    return directory;
  }

  // Enough for all but bitmaps, so that the output is rarely moved.
  size_t estimated_size() const { return estimated_size_; }

 private:
  struct Slot {
    uint64_t ref;
    const Record* record;
  };

  size_t BucketOf(const Slot& slot) const { return slot.ref & (bucket_offsets_.size() - 1); }

  bool StartsItem(size_t i) const {
    return i == 0 || slots_[i].ref != slots_[i - 1].ref ||
           slots_[i].record->name != slots_[i - 1].record->name;
  }

  // Bucket order jumps all over memory: first to a record, then to what that points at.
  void PrefetchAhead(size_t i) const {
    constexpr size_t kDistance = 8;
    if (i + 2 * kDistance >= slots_.size()) return;
    const char* far = reinterpret_cast<const char*>(slots_[i + 2 * kDistance].record);
    for (size_t at = 0; at < sizeof(Record); at += 64) Prefetch(far + at);
    const Record& near = *slots_[i + kDistance].record;
    Prefetch(near.counters.data());
    const absl::string_view name = near.name.text().substr(0, 256);
    for (size_t at = 0; at < name.size(); at += 64) Prefetch(name.data() + at);
  }

  // A counting sort, which keeps the order within each bucket.
  void GroupByBucket() {
    std::vector<size_t> next(bucket_offsets_.size() + 1);
    for (const Slot& slot : slots_) ++next[BucketOf(slot) + 1];
    for (size_t i = 1; i < next.size(); ++i) next[i] += next[i - 1];
    std::vector<Slot> grouped(slots_.size());
    for (const Slot& slot : slots_) grouped[next[BucketOf(slot)]++] = slot;
    slots_ = std::move(grouped);
  }

  std::vector<Slot> slots_;
  std::vector<uint64_t> bucket_offsets_;
  uint64_t num_names_ = 0;
  size_t estimated_size_ = 0;
};

uint64_t WriteSized(Bytes section, ByteWriter& out) {
  const uint64_t offset = out.size();
  out.U64(section.size());
  out.Append(section);
  out.PadTo8();
  return offset;
}

uint64_t WriteTraces(const Profile& profile, ByteWriter& out) {
  const uint64_t offset = out.size();
  out.U64(profile.traces.size());
  out.U64(profile.trace_stream_size);
  for (const Trace& trace : profile.traces) {
    out.U64(trace.weight);
    out.U64(trace.name_refs.size());
    for (const uint64_t ref : trace.name_refs) out.U64(ref);
  }
  return offset;
}

}  // namespace

uint32_t OldestIndexedVersionFor(const Profile& profile) { return NewestNeed(profile).version; }

Result<std::string> WriteIndexed(const Profile& profile, uint32_t version, unsigned threads) {
  RETURN_IF_ERROR(CheckVersion(profile, version));
  size_t header_size = 0;
  for (const auto& field : format::kIndexedHeaderFields)
    header_size += field.since <= version ? 8 : 0;
  // The summaries come first in the file. Their size is fixed, so they are made beside the table.
  const size_t summary_count = (profile.flags & format::kContextSensitive) != 0 ? 2 : 1;
  ByteWriter summaries;
  ByteWriter out;
  Result<uint64_t> directory = uint64_t{0};
  ParallelFor(2, threads, [&](size_t piece, unsigned) {
    if (piece == 0) {
      HashTableWriter table(profile.records);
      out.Reserve(table.estimated_size() + 4096);
      out.Zeros(header_size + summary_count * kWrittenSummarySize);
      directory = table.Write(version, out);
    } else {
      for (size_t i = 0; i < summary_count; ++i)
        WriteSummary(Summarize(profile, i == 1), summaries);
    }
  });

  format::IndexedHeader header{.magic = format::kIndexedMagic, .version = version | profile.flags};
  ASSIGN_OR_RETURN(header.directory_offset, directory);
  if (version >= format::kIndexedBinaryIds) {
    header.binary_ids_offset = WriteSized(EncodeBinaryIds(profile.binary_ids), out);
  }
  if (version >= format::kIndexedVtables) {
    ASSIGN_OR_RETURN(const std::string names, EncodeNames(profile.vtable_names, false));
    header.vtable_names_offset = WriteSized(names, out);
  }
  if ((profile.flags & format::kTemporal) != 0) header.traces_offset = WriteTraces(profile, out);

  for (size_t offset = 0; const auto& field : format::kIndexedHeaderFields) {
    if (field.since <= version) out.Patch(std::exchange(offset, offset + 8), header.*field.member);
  }
  std::string file = out.Take();
  summaries.bytes().copy(&file[header_size], summaries.size());
  return file;
}

}  // namespace profvet::instr
