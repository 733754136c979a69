// Encodings that raw and indexed files share: lists of names, binary IDs and value blocks.

#ifndef PROFVET_INSTR_IO_SECTIONS_H_
#define PROFVET_INSTR_IO_SECTIONS_H_

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "format/raw_record.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// Each Read function leaves its failure in the cursor, and returns what came before the failure.

// The names of a section, in order, without empty ones.
struct NameList {
  std::vector<std::shared_ptr<const std::string>> chunks;
  std::vector<size_t> chunk_ends;  // Indexes into the two lists below.
  std::vector<Bytes> texts;
  std::vector<uint64_t> refs;

  Name At(size_t index) const;
};
// Makes room for `expected` names at once. Hashing them is spread over `threads`.
NameList ReadNameList(Cursor& section, size_t expected, unsigned threads);
std::vector<Name> ReadNames(Cursor& section, unsigned threads = 1);
// One chunk. Fails if a name holds the separator.
Result<std::string> EncodeNames(absl::Span<const Name> names, bool compress);

// Each ID is followed by padding to a multiple of 8 bytes.
std::vector<std::string> ReadBinaryIds(Cursor& section);
// The same for a raw profile of this version, which may lack that padding.
std::vector<std::string> ReadRawBinaryIds(Cursor& section, uint32_t version);
std::string EncodeBinaryIds(absl::Span<const std::string> ids,
                            std::endian order = std::endian::little);

// One record's value data, as views. The sizes of a kind's sites add up to its number of values.
struct ValueBlock {
  struct Kind {
    Bytes site_sizes;  // A byte for each site: how many values it has.
    Bytes values;      // The {u64 value, u64 count} pairs of all sites.
  };
  std::array<Kind, format::kValueKinds> kinds;
  std::endian order = std::endian::little;

  format::SiteCounts num_sites() const {
    format::SiteCounts counts;
    for (size_t kind = 0; kind < counts.size(); ++kind)
      counts[kind] = kinds[kind].site_sizes.size();
    return counts;
  }

  // Calls visit(kind, site, ValueCount) for each value, in file order.
  template <typename Visitor>
  void ForEachValue(Visitor visit) const {
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      Bytes values = kinds[kind].values;
      for (uint32_t site = 0; !values.empty(); ++site) {
        for (uint8_t left = kinds[kind].site_sizes[site]; left > 0; --left) {
          visit(kind, site,
                ValueCount{Load<uint64_t>(&values[0], order), Load<uint64_t>(&values[8], order)});
          values.remove_prefix(16);
        }
      }
    }
  }

  // Replaces the record's sites.
  void DecodeInto(Record& record) const;

  // How many bytes WriteTo writes. A file can hold the block only if that fits in 32 bits.
  uint64_t StoredSize() const {
    uint64_t size = 8;
    for (const auto& [site_sizes, values] : kinds) {
      if (!site_sizes.empty()) size += 8 + (site_sizes.size() + 7) / 8 * 8 + values.size();
    }
    return size;
  }

  // `out` works like a ByteWriter.
  template <typename Writer>
  void WriteTo(Writer& out) const {
    out.U32(StoredSize());
    out.U32(std::ranges::count_if(kinds, [](const Kind& one) { return !one.site_sizes.empty(); }));
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      const auto& [site_sizes, values] = kinds[kind];
      if (site_sizes.empty()) continue;
      out.U32(kind);
      out.U32(site_sizes.size());
      out.Append(site_sizes);
      out.Zeros(format::PaddingTo8(site_sizes.size()));
      for (size_t at = 0; at < values.size(); at += 8) out.U64(Load<uint64_t>(&values[at], order));
    }
  }
};

ValueBlock ReadValueBlock(Cursor& cursor);
// The same, without a copy.
void ReadValueBlock(Cursor& cursor, ValueBlock& block);

// A copy of the record's sites. Both fail if a site has more values than its size byte can count.
Result<ValueBlock> PackValues(const Record& record, Arena& arena);
Status WriteValueBlock(const Record& record, ByteWriter& out);

// A `cannot-hold` finding.
Finding CannotHold(std::string message, const Record* record = nullptr);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_SECTIONS_H_
