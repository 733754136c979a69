#include "instr/io/indexed_writer.h"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <mutex>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/prefetch.h"
#include "base/threshold.h"
#include "format/indexed.h"
#include "format/releases.h"
#include "instr/io/summary.h"
#include "os/parallel.h"

namespace profvet::instr {
namespace {

// A piece of the hash table should still be in the cache when the kernel copies it.
constexpr size_t kPieceSize = 512 << 10;

// The first thing in a profile that calls for its newest version.
struct Need {
  uint32_t version = format::kOldestWrittenIndexedVersion;
  const char* what = "";
  Bytes function;

  explicit Need(const Profile& profile) {
    Note((profile.flags & format::kTemporal) != 0, format::kIndexedTraces, "temporal traces", "");
    Note(!profile.vtable_names.empty(), format::kIndexedVtables, "vtable names", "");
    for (const Record& record : profile.records) {
      NoteRecord(record.name.text(), record, !record.sites[format::kVtableTarget].empty());
    }
  }

  Need(const Profile& rest, const FlatRecords& records) : Need(rest) {
    for (const FlatRecord& record : records.list) {
      if (record.extras == &kNoExtras) continue;
      const FlatExtras& extras = *record.extras;
      NoteRecord(record.name, extras,
                 !extras.values.kinds[format::kVtableTarget].site_sizes.empty());
    }
  }

  void NoteRecord(Bytes name, const auto& extras, bool has_vtable_sites) {
    Note(!extras.bitmap.empty(), format::kIndexedBitmaps, "MC/DC bitmaps", name);
    Note(has_vtable_sites, format::kIndexedVtables, "vtable profiles", name);
    Note(!extras.uniformity.empty() || !extras.uniform_counters.empty(), format::kIndexedUniformity,
         "uniformity bits", name);
  }

  void Note(bool present, uint32_t since, const char* thing, Bytes name) {
    if (present && since > version)
      std::tie(version, what, function) = std::tie(since, thing, name);
  }
};

Finding CannotHoldIn(Bytes function, std::string message) {
  Finding finding = CannotHold(std::move(message));
  finding.function = std::string(function);
  return finding;
}

Status CheckVersion(const Need& need, uint32_t version) {
  if (version < format::kOldestWrittenIndexedVersion || version > format::kNewestIndexedVersion) {
    return CannotHold(absl::StrCat("profvet does not write indexed version ", version));
  }
  if (version >= need.version) return {};
  const auto* release =
      std::ranges::find(format::kReleases, need.version, &format::Release::indexed);
  return CannotHoldIn(need.function, absl::StrCat("indexed version ", version, " cannot hold ",
                                                  need.what, "; that takes version ", need.version,
                                                  " (LLVM ", release->llvm, ")"));
}

constexpr size_t kWrittenSummarySize =
    8 * (2 + std::size(kSummaryFields) + 3 * std::size(kDefaultCutoffs));

void WriteSummary(absl::Span<const FlatRecord> records, bool context_sensitive, ByteWriter& out) {
  SummaryBuilder builder;
  for (size_t i = 0; i < records.size(); ++i) {
    if (i + 24 < records.size()) {
      Prefetch(&records[i + 24].counters.front());
      Prefetch(&records[i + 24].counters.back());
    }
    if (((records[i].hash & format::kContextSensitiveHash) != 0) == context_sensitive) {
      builder.Add(records[i].counters);
    }
  }
  const Summary summary = builder.Finish();
  out.U64(std::size(kSummaryFields));
  out.U64(summary.cutoffs.size());
  for (const auto field : kSummaryFields) out.U64(summary.*field);
  for (const CutoffEntry& entry : summary.cutoffs) {
    out.U64(entry.cutoff);
    out.U64(entry.min_count);
    out.U64(entry.num_counts);
  }
}

// Two stand-ins for a ByteWriter. One only counts, and the other fills the room that was counted.
struct ByteCounter {
  uint64_t size = 0;

  void U32(uint32_t /*value*/) { size += 4; }
  void U64(uint64_t /*value*/) { size += 8; }
  void Append(Bytes bytes) { size += bytes.size(); }
  void Zeros(size_t count) { size += count; }
};

struct ByteFiller {
  char* at;

  void U16(uint16_t value) { Store(std::exchange(at, at + 2), value); }
  void U32(uint32_t value) { Store(std::exchange(at, at + 4), value); }
  void U64(uint64_t value) { Store(std::exchange(at, at + 8), value); }
  void Append(Bytes bytes) { at = std::copy_n(bytes.data(), bytes.size(), at); }
  void Zeros(size_t count) { at = std::fill_n(at, count, 0); }
};

void WritePadded(absl::Span<const uint8_t> bytes, auto& out) {
  out.U64(bytes.size());
  out.Append({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  out.Zeros(format::PaddingTo8(bytes.size()));
}

[[gnu::always_inline]] inline void WritePayload(const FlatRecord& record, uint32_t version,
                                                auto& out) {
  const FlatExtras& extras = *record.extras;
  out.U64(record.hash);
  out.U64(record.counters.size());
  for (const uint64_t counter : record.counters) out.U64(counter);
  if (version >= format::kIndexedPackedBitmaps) {
    WritePadded(extras.bitmap, out);
    if (extras.uniform_counters.empty()) {
      WritePadded(extras.uniformity, out);
    } else {
      WritePadded(UniformityBits(record.WithoutName()), out);
    }
  } else if (version >= format::kIndexedBitmaps) {
    out.U64(extras.bitmap.size());
    for (const uint8_t byte : extras.bitmap) out.U64(byte);
  }
  extras.values.WriteTo(out);
}

uint64_t PayloadSize(absl::Span<const FlatRecord> records, uint32_t version) {
  ByteCounter counter;
  for (const FlatRecord& record : records) WritePayload(record, version, counter);
  return counter.size;
}

// Calls visit(records) for the records of each name.
void ForEachName(absl::Span<const FlatRecord> records, auto visit) {
  for (size_t first = 0, end = 1; first < records.size(); first = end++) {
    while (end < records.size() && records[end].HasNameOf(records[first])) ++end;
    visit(records.subspan(first, end - first));
  }
}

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

uint32_t OldestIndexedVersionFor(const Profile& profile, const FlatRecords& more) {
  return Need(profile, more).version;
}

Result<IndexedWriter> IndexedWriter::Plan(const Profile& rest, FlatRecords records,
                                          uint32_t version, unsigned threads) {
  IndexedWriter writer;
  writer.records_ = std::move(records);
  writer.version_ = version;
  writer.threads_ = ThreadsFor(writer.records_.list.size(), threads);
  size_t header_size = 0;
  for (const auto& field : format::kIndexedHeaderFields)
    header_size += field.since <= version ? 8 : 0;
  // The summaries come first in the file. Their size is fixed, so they are made beside the table.
  const size_t summary_count = (rest.flags & format::kContextSensitive) != 0 ? 2 : 1;
  ByteWriter summaries;
  Status planned;
  ParallelFor(2, writer.threads_, [&](size_t job, unsigned) {
    if (job == 0) {
      planned = CheckVersion(Need(rest, writer.records_), version);
      if (planned.ok())
        planned = writer.PlanTable(header_size + summary_count * kWrittenSummarySize);
    } else {
      for (size_t i = 0; i < summary_count; ++i)
        WriteSummary(writer.records_.list, i == 1, summaries);
    }
  });
  RETURN_IF_ERROR(planned);

  format::IndexedHeader header{.magic = format::kIndexedMagic, .version = version | rest.flags};
  header.directory_offset = (writer.piece_offsets_.back() + 7) / 8 * 8;
  const uint64_t back_offset = header.directory_offset + 16 + 8 * writer.bucket_sizes_.size();
  ByteWriter back;
  if (version >= format::kIndexedBinaryIds) {
    header.binary_ids_offset = back_offset + WriteSized(EncodeBinaryIds(rest.binary_ids), back);
  }
  if (version >= format::kIndexedVtables) {
    ASSIGN_OR_RETURN(const std::string names, EncodeNames(rest.vtable_names, false));
    header.vtable_names_offset = back_offset + WriteSized(names, back);
  }
  if ((rest.flags & format::kTemporal) != 0) {
    header.traces_offset = back_offset + WriteTraces(rest, back);
  }
  ByteWriter front;
  for (const auto& field : format::kIndexedHeaderFields) {
    if (field.since <= version) front.U64(header.*field.member);
  }
  front.Append(summaries.bytes());
  writer.size_ = back_offset + back.size();
  writer.front_ = front.Take();
  writer.back_ = back.Take();
  return writer;
}

Status IndexedWriter::PlanTable(uint64_t offset) {
  const absl::Span<const FlatRecord> all = records_.list;
  size_t num_names = 0;
  size_t rough_size = 0;
  ForEachName(all, [&](absl::Span<const FlatRecord> records) {
    ++num_names;
    rough_size += records[0].name.size() + 64 + 8 * records[0].counters.size();
  });
  // The size that LLVM chooses: at most three quarters full.
  bucket_sizes_.resize(num_names <= 2 ? 1 : std::bit_ceil(num_names * 4 / 3 + 1));
  const size_t pieces =
      std::min(std::bit_ceil(rough_size / Threshold(kPieceSize)), bucket_sizes_.size());
  piece_bits_ = std::countr_zero(bucket_sizes_.size() / pieces);

  const auto item_of = [&](absl::Span<const FlatRecord> records) {
    return Item{records.data(), static_cast<uint32_t>(records.size()),
                static_cast<uint32_t>(records[0].name_ref & (bucket_sizes_.size() - 1))};
  };
  const auto piece_of = [&](const Item& item) { return item.bucket >> piece_bits_; };
  pieces_ = {pieces,
             [&](auto visit) { ForEachName(all, [&](auto records) { visit(item_of(records)); }); },
             piece_of};

  Status status;
  piece_offsets_.resize(pieces + 1);
  piece_offsets_[0] = offset;
  ForEachName(all, [&](absl::Span<const FlatRecord> records) {
    const uint64_t payload = PayloadSize(records, version_);
    piece_offsets_[piece_of(item_of(records)) + 1] += 24 + records[0].name.size() + payload;
    for (size_t i = 0; payload > UINT32_MAX && i < records.size(); ++i) {
      if (records[i].extras->values.StoredSize() <= UINT32_MAX) continue;
      status = CannotHoldIn(records[0].name, "over 4 GiB of value data");
    }
  });
  for (const Item& item : pieces_.all()) {
    const uint16_t place = ++bucket_sizes_[item.bucket];
    piece_offsets_[piece_of(item) + 1] += place == 1 ? 2 : 0;
    if (place == 0) status = CannotHoldIn(item.first->name, "too many names share a bucket");
  }
  std::partial_sum(piece_offsets_.begin(), piece_offsets_.end(), piece_offsets_.begin());
  return status;
}

Bytes IndexedWriter::MakePiece(size_t piece, std::string& buffer, char* directory) const {
  const size_t size = piece_offsets_[piece + 1] - piece_offsets_[piece];
  if (buffer.size() < size) buffer.assign(size + size / 8, '\0');
  const Bins<Item> buckets(size_t{1} << piece_bits_, pieces_[piece],
                           [&](const Item& item) { return item.bucket - (piece << piece_bits_); });
  const absl::Span<const Item> items = buckets.all();
  ByteFiller out{buffer.data()};
  for (size_t i = 0; i < items.size(); ++i) {
    PrefetchAhead(items.subspan(i));
    const auto [first, count, bucket] = items[i];
    if (i == 0 || bucket != items[i - 1].bucket) {
      Store<uint64_t>(directory + size_t{8} * bucket,
                      piece_offsets_[piece] + (out.at - buffer.data()));
      out.U16(bucket_sizes_[bucket]);
    }
    out.U64(first->name_ref);
    out.U64(first->name.size());
    char* payload_size = std::exchange(out.at, out.at + 8);
    out.Append(first->name);
    const char* payload = out.at;
    for (const FlatRecord& record : absl::MakeSpan(first, count))
      WritePayload(record, version_, out);
    Store<uint64_t>(payload_size, out.at - payload);
  }
  return {buffer.data(), size};
}

// Bucket order jumps all over memory: first to a record, then to what that points at.
void IndexedWriter::PrefetchAhead(absl::Span<const Item> coming) {
  constexpr size_t kDistance = 8;
  if (coming.size() <= 2 * kDistance) return;
  Prefetch(&coming[2 * kDistance].first->name_ref);
  Prefetch(coming[2 * kDistance].first + 1);
  const FlatRecord& near = *coming[kDistance].first;
  Prefetch(&near.counters.front());
  Prefetch(&near.counters.back());
  Prefetch(near.extras);
  Prefetch(&near.extras->values.kinds[1]);
  Prefetch(&near.extras->values.order);
  const Bytes name = near.name.substr(0, 256);
  for (size_t at = 0; at < name.size(); at += 64) Prefetch(name.data() + at);
  Prefetch(name.end());
  Prefetch(coming[kDistance / 2].first->extras->values.kinds[0].site_sizes.data());
}

Status IndexedWriter::Write(absl::FunctionRef<Status(Bytes)> sink) const {
  const size_t padding = format::PaddingTo8(piece_offsets_.back());
  std::string directory(padding + 16 + 8 * bucket_sizes_.size(), '\0');
  ByteFiller counts{&directory[padding]};
  counts.U64(bucket_sizes_.size());
  counts.U64(pieces_.all().size());

  Status status = sink(front_);
  std::vector<std::string> buffers(threads_);
  std::mutex mutex;
  std::condition_variable turn_passed;
  size_t turn = 0;
  ParallelFor(pieces_.size(), threads_, [&](size_t piece, unsigned worker) {
    std::unique_lock lock(mutex, std::defer_lock);
    const auto wait_for_turn = [&] {
      if (!lock.owns_lock()) lock.lock();
      turn_passed.wait(lock, [&] { return turn == piece; });
    };
    // Even after an exception, or the other threads would wait for ever.
    const absl::Cleanup pass_on = [&] {
      wait_for_turn();
      ++turn;
      turn_passed.notify_all();
    };
    const Bytes bytes = MakePiece(piece, buffers[worker], counts.at);
    wait_for_turn();
    if (status.ok()) status = sink(bytes);
  });
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(sink(directory));
  return sink(back_);
}

Result<std::string> IndexedWriter::ToString() const {
  std::string file;
  file.reserve(size_);
  RETURN_IF_ERROR(Write([&file](Bytes bytes) {
    file.append(bytes.data(), bytes.size());
    return Status();
  }));
  return file;
}

Result<std::string> WriteIndexed(const Profile& profile, uint32_t version, unsigned threads) {
  ASSIGN_OR_RETURN(FlatRecords records, Flatten(profile.records));
  ASSIGN_OR_RETURN(const IndexedWriter writer,
                   IndexedWriter::Plan(profile, std::move(records), version, threads));
  return writer.ToString();
}

}  // namespace profvet::instr
