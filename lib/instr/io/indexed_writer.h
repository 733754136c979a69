// Writing indexed profiles.

#ifndef PROFVET_INSTR_IO_INDEXED_WRITER_H_
#define PROFVET_INSTR_IO_INDEXED_WRITER_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/bins.h"
#include "base/status.h"
#include "instr/io/flat_records.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// The oldest version with room for all of the profile, and for `more` records. Binary IDs do not
// count: see below.
uint32_t OldestIndexedVersionFor(const Profile& profile, const FlatRecords& more = {});

// Works out the place of everything first. Threads can then make the file piece by piece, and it is
// never in memory as a whole.
class IndexedWriter {
 public:
  // `rest` gives all but the records. Fails with `cannot-hold` if `version` is too old for the
  // profile. Binary IDs alone are left out before version 9, because compilers whose tools cannot
  // store them already write them.
  static Result<IndexedWriter> Plan(const Profile& rest, FlatRecords records, uint32_t version,
                                    unsigned threads);

  // Hands the file to `sink` from front to back, from any thread. Fails only if `sink` does.
  Status Write(absl::FunctionRef<Status(Bytes)> sink) const;
  Result<std::string> ToString() const;

  const FlatRecords& records() const { return records_; }

 private:
  // The records of one name. Its bucket is the low bits of its ref. Within a bucket, items go by
  // ref.
  struct Item {
    const FlatRecord* first;
    uint32_t count;
    uint32_t bucket;
  };

  IndexedWriter() = default;

  Status PlanTable(uint64_t offset);
  // Also enters the piece's buckets in the directory.
  Bytes MakePiece(size_t piece, std::string& buffer, char* directory) const;
  static void PrefetchAhead(absl::Span<const Item> coming);

  FlatRecords records_;
  uint32_t version_ = 0;
  unsigned threads_ = 1;
  uint64_t size_ = 0;
  std::string front_, back_;  // What precedes the buckets, and what follows their directory.
  std::vector<uint16_t> bucket_sizes_;
  int piece_bits_ = 0;  // A piece is a run of 2^piece_bits_ buckets.
  Bins<Item> pieces_;
  std::vector<uint64_t> piece_offsets_;  // In the file. One more gives the end of the last.
};

// The bytes do not depend on the order of the records, as long as no two have the same name and
// hash.
Result<std::string> WriteIndexed(const Profile& profile, uint32_t version, unsigned threads = 1);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_INDEXED_WRITER_H_
