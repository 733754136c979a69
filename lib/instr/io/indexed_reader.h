// Reading indexed profiles.
//
//   header | summary | CS summary | buckets | directory | binary IDs | vtable names | traces
//
// The buckets and their directory are a hash table keyed by name. The compiler looks names up
// through the directory; tools walk the buckets from end to end, and so does this reader.

#ifndef PROFVET_INSTR_IO_INDEXED_READER_H_
#define PROFVET_INSTR_IO_INDEXED_READER_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "base/cursor.h"
#include "format/indexed.h"
#include "instr/io/profile.h"
#include "instr/io/sections.h"
#include "instr/io/summary.h"

namespace profvet::instr {

// One record, as views into the file.
struct IndexedRecord {
  uint64_t bucket_offset = 0;
  uint64_t item_offset = 0;  // An item holds all records of one name.
  uint64_t stored_name_ref = 0;
  Bytes name;
  Extent extent;  // From the function hash to the end of the value block.
  uint64_t hash = 0;
  Bytes counters;
  Bytes bitmap;
  uint32_t bitmap_stride = 1;  // Before version 14, each byte is stored as a u64.
  Bytes uniformity;
  ValueBlock values;

  // Sets all but the name, reusing the record's memory.
  void DecodeInto(Record& record) const;
};

// Reads the item at the cursor into `record`, and visits that once for each of its records.
Status ReadIndexedItem(Cursor& items, uint32_t version, IndexedRecord& record,
                       absl::FunctionRef<void(const IndexedRecord&)> visit);

// Views `file`, which must outlive it. Each step stands alone, so a tool can go on past damage.
class IndexedFile {
 public:
  // Parses the header and the summaries.
  static Result<IndexedFile> Open(Bytes file);

  const format::IndexedHeader& header() const { return header_; }
  uint32_t version() const { return static_cast<uint32_t>(header_.version); }
  const std::optional<Summary>& summary() const { return summary_; }
  const std::optional<Summary>& cs_summary() const { return cs_summary_; }
  uint64_t buckets_offset() const { return buckets_offset_; }

  struct Directory {
    uint64_t num_names = 0;
    Bytes bucket_offsets;  // A u64 for each bucket; 0 if it is empty.
  };
  Result<Directory> ReadDirectory() const;

  // Visits the records in file order, up to the first damage. In a file that is cut before its
  // directory, that is every record before the cut.
  Status ForEachRecord(absl::FunctionRef<void(const IndexedRecord&)> visit) const;

  // The profile without its records.
  Result<Profile> ReadAllButRecords() const;

 private:
  IndexedFile() = default;

  Bytes file_;
  format::IndexedHeader header_;
  std::optional<Summary> summary_;
  std::optional<Summary> cs_summary_;
  uint64_t buckets_offset_ = 0;
};

Result<Profile> ReadIndexed(Bytes file);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_INDEXED_READER_H_
