#include "instr/io/indexed_reader.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "base/prefetch.h"
#include "base/rules.h"
#include "instr/io/rules.h"

namespace profvet::instr {
namespace {

Summary ReadSummary(Cursor& cursor) {
  const uint64_t num_fields = cursor.In("the summary").U64();
  const uint64_t num_cutoffs = cursor.U64();
  Summary summary;
  Cursor fields(cursor.Take(num_fields, 8));
  for (const auto field : kSummaryFields) summary.*field = fields.U64();
  for (Cursor entries(cursor.Take(num_cutoffs, 24)); !entries.AtEnd();) {
    summary.cutoffs.push_back({entries.U64(), entries.U64(), entries.U64()});
  }
  return summary;
}

Bytes TakePadded(Cursor& cursor) {
  const Bytes bytes = cursor.Take(cursor.U64());
  cursor.Skip(format::PaddingTo8(bytes.size()));
  return bytes;
}

void ReadPayload(Cursor& data, uint32_t version, IndexedRecord& record) {
  const uint64_t start = data.In("a function's record").offset();
  record.hash = data.U64();
  const uint64_t num_counters =
      version >= format::kIndexedCounterCount ? data.U64() : (data.remaining() + 7) / 8;
  record.counters = data.Take(num_counters, 8);
  if (num_counters == 0) data.Fail(kMalformed, start, "the record has no counters");
  if (version >= format::kIndexedPackedBitmaps) {
    record.bitmap = TakePadded(data);
    record.uniformity = TakePadded(data);
  } else if (version >= format::kIndexedBitmaps) {
    record.bitmap_stride = 8;
    record.bitmap = data.Take(data.U64(), 8);
  }
  if (version >= format::kIndexedValueData) ReadValueBlock(data, record.values);
  record.extent = {start, data.offset() - start};
}

void ReadTraces(Cursor& cursor, Profile& profile) {
  const uint64_t count = cursor.U64();
  profile.trace_stream_size = cursor.U64();
  if (!cursor.Holds(count, 16)) return;
  profile.traces.resize(count);
  for (Trace& trace : profile.traces) {
    trace.weight = cursor.U64();
    for (Cursor refs(cursor.Take(cursor.U64(), 8)); !refs.AtEnd();) {
      trace.name_refs.push_back(refs.U64());
    }
  }
}

}  // namespace

void IndexedRecord::DecodeInto(Record& record) const {
  record.hash = hash;
  record.counters.resize(counters.size() / 8);
  for (size_t i = 0; i < record.counters.size(); ++i) {
    record.counters[i] = Load<uint64_t>(&counters[i * 8]);
  }
  record.bitmap.clear();
  for (size_t i = 0; i < bitmap.size(); i += bitmap_stride) record.bitmap.push_back(bitmap[i]);
  record.uniformity.assign(uniformity.begin(), uniformity.end());
  values.DecodeInto(record);
}

Status ReadIndexedItem(Cursor& items, uint32_t version, IndexedRecord& record,
                       absl::FunctionRef<void(const IndexedRecord&)> visit) {
  record.item_offset = items.offset();
  record.stored_name_ref = items.U64();
  const uint64_t name_size = items.U64();
  const uint64_t data_size = items.U64();
  record.name = items.Take(name_size);
  Cursor data = items.Sub(data_size);
  RETURN_IF_ERROR(data.status());
  do {
    ReadPayload(data, version, record);
    if (!data.ok()) {
      Finding finding = data.status().finding();
      finding.function = std::string(record.name);
      return finding;
    }
    visit(record);
  } while (!data.AtEnd());
  return {};
}

Result<IndexedFile> IndexedFile::Open(Bytes file) {
  IndexedFile indexed;
  indexed.file_ = file;
  format::IndexedHeader& header = indexed.header_;
  Cursor cursor(file);
  header.magic = cursor.In("the header").U64();
  if (header.magic != format::kIndexedMagic) {
    cursor.Fail(kUnknownFormat, 0, "not an indexed profile");
  }
  header.version = cursor.U64();
  const uint32_t version = indexed.version();
  if (version == 0 || version > format::kNewestIndexedVersion) {
    cursor.Fail(kUnknownVersion, 8,
                absl::StrCat("indexed version ", version, "; profvet reads 1 to ",
                             format::kNewestIndexedVersion));
  }
  for (const auto& field : absl::MakeSpan(format::kIndexedHeaderFields).subspan(2)) {
    if (field.since <= version) header.*field.member = cursor.U64();
  }
  if (header.hash_type != 0) {
    cursor.Fail(kMalformed, 24, absl::StrCat("hash type ", header.hash_type, " is not MD5"));
  }
  if (version >= format::kIndexedMemProf && (header.version & format::kMemProf) != 0) {
    cursor.Fail(kUnsupported, 8, "the profile has a MemProf section, which is not supported");
  }
  if (version >= format::kIndexedSummary) {
    indexed.summary_ = ReadSummary(cursor);
    if ((header.version & format::kContextSensitive) != 0) {
      indexed.cs_summary_ = ReadSummary(cursor);
    }
  }
  indexed.buckets_offset_ = cursor.offset();
  if (header.directory_offset < cursor.offset()) {
    cursor.Fail(kMalformed, 32,
                absl::StrCat("the hash table is said to be at byte ", header.directory_offset,
                             ", before the records"));
  }
  RETURN_IF_ERROR(cursor.status());
  return indexed;
}

Result<IndexedFile::Directory> IndexedFile::ReadDirectory() const {
  if (header_.directory_offset > file_.size()) {
    return Finding(kTruncated,
                   absl::StrCat("ends at byte ", file_.size(), " of more than ",
                                header_.directory_offset, ", inside the function records"),
                   file_.size());
  }
  Cursor cursor(file_);
  cursor.In("the hash table").Seek(header_.directory_offset);
  const uint64_t num_buckets = cursor.U64();
  if (!std::has_single_bit(num_buckets)) {
    cursor.Fail(kMalformed, header_.directory_offset,
                absl::StrCat("the hash table has ", num_buckets, " buckets, not a power of two"));
  }
  const Directory directory{cursor.U64(), cursor.Take(num_buckets, 8)};
  RETURN_IF_ERROR(cursor.status());
  return directory;
}

Status IndexedFile::ForEachRecord(absl::FunctionRef<void(const IndexedRecord&)> visit) const {
  const Result<Directory> directory = ReadDirectory();
  Cursor whole(file_);
  whole.In("the function records").Seek(buckets_offset_);
  Cursor buckets =
      whole.Sub(std::min(header_.directory_offset - buckets_offset_, whole.remaining()));
  IndexedRecord record;
  uint32_t left_in_bucket = 0;
  for (uint64_t names = 0; !directory.ok() || names < directory->num_names; ++names) {
    if (left_in_bucket == 0) {
      record.bucket_offset = buckets.offset();
      left_in_bucket = buckets.U16();
      if (left_in_bucket == 0) {
        buckets.Fail(kMalformed, record.bucket_offset, "a bucket has no items");
      }
    }
    --left_in_bucket;
    // Each item's place depends on the one before, so the processor cannot run ahead by itself.
    if (constexpr size_t kAhead = 2048; buckets.remaining() > kAhead) {
#pragma GCC unroll 5
      for (size_t line = 0; line < 5; ++line) Prefetch(&buckets.rest()[kAhead - 64 * line]);
    }
    const Status status = ReadIndexedItem(buckets, version(), record, visit);
    if (!status.ok()) return buckets.ok() || directory.ok() ? status : directory.status();
  }
  if (buckets.rest().find_first_not_of('\0') != Bytes::npos) {
    return Finding(kMalformed,
                   absl::StrCat("the hash table counts ", directory->num_names,
                                " names, but more records follow"),
                   buckets.offset());
  }
  return {};
}

Result<Profile> IndexedFile::ReadAllButRecords() const {
  Profile profile{.flags = header_.version & format::kKnownFlags &
                           ~(format::kDebugInfoCorrelated | format::kMemProf),
                  .origin = {Encoding::kIndexed, version()}};
  if (version() < format::kIndexedTraces) profile.flags &= ~format::kTemporal;
  Cursor cursor(file_);
  if (version() >= format::kIndexedBinaryIds) {
    cursor.In("the binary IDs").Seek(header_.binary_ids_offset);
    Cursor section = cursor.Sub(cursor.U64());
    profile.binary_ids = ReadBinaryIds(section);
    cursor.Fail(section.status());
  }
  if (version() >= format::kIndexedVtables) {
    cursor.In("the vtable names").Seek(header_.vtable_names_offset);
    Cursor section = cursor.Sub(cursor.U64());
    profile.vtable_names = ReadNames(section);
    cursor.Fail(section.status());
  }
  if ((profile.flags & format::kTemporal) != 0) {
    cursor.In("the temporal traces").Seek(header_.traces_offset);
    ReadTraces(cursor, profile);
  }
  RETURN_IF_ERROR(cursor.status());
  return profile;
}

Result<Profile> ReadIndexed(Bytes file) {
  ASSIGN_OR_RETURN(const IndexedFile indexed, IndexedFile::Open(file));
  std::vector<Record> records;
  uint64_t item_offset = 0;
  Name name;
  RETURN_IF_ERROR(indexed.ForEachRecord([&](const IndexedRecord& stored) {
    if (std::exchange(item_offset, stored.item_offset) != stored.item_offset) {
      name = Name(stored.name);
    }
    stored.DecodeInto(records.emplace_back(Record{.name = name}));
  }));
  ASSIGN_OR_RETURN(Profile profile, indexed.ReadAllButRecords());
  profile.records = std::move(records);
  return profile;
}

}  // namespace profvet::instr
