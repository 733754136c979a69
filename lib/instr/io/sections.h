// Encodings that raw and indexed files share: lists of names, binary IDs and value blocks.

#ifndef PROFVET_INSTR_IO_SECTIONS_H_
#define PROFVET_INSTR_IO_SECTIONS_H_

#include <array>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/cursor.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// Each Read function leaves its failure in the cursor, and returns what came before the failure.

// The names of a section, in order, without empty ones. Hashing them takes most of the time, and
// is spread over `threads`.
std::vector<Name> ReadNames(Cursor& section, unsigned threads = 1);
// One chunk. Fails if a name holds the separator.
Result<std::string> EncodeNames(absl::Span<const Name> names, bool compress);

// Each ID is followed by padding to a multiple of 8 bytes.
std::vector<std::string> ReadBinaryIds(Cursor& section);
// The same for a raw profile of this version, which may lack that padding.
std::vector<std::string> ReadRawBinaryIds(Cursor& section, uint32_t version);
std::string EncodeBinaryIds(absl::Span<const std::string> ids,
                            std::endian order = std::endian::little);

// One record's value data, as views into the file.
struct ValueBlock {
  struct Kind {
    Bytes site_sizes;  // A byte for each site: how many values it has.
    Bytes values;      // The {u64 value, u64 count} pairs of all sites.
  };
  std::array<Kind, format::kValueKinds> kinds;
  std::endian order = std::endian::little;

  // Calls visit(kind, site, ValueCount) for each value, in file order.
  template <typename Visitor>
  void ForEachValue(Visitor visit) const {
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      Cursor values(kinds[kind].values, order);
      for (uint32_t site = 0; !values.AtEnd(); ++site) {
        for (uint8_t left = kinds[kind].site_sizes[site]; left > 0; --left) {
          visit(kind, site, ValueCount{values.U64(), values.U64()});
        }
      }
    }
  }
};

ValueBlock ReadValueBlock(Cursor& cursor);

// Fails if a site has more values than its size byte can count.
Status WriteValueBlock(const Record& record, ByteWriter& out);

// A `cannot-hold` finding.
Finding CannotHold(std::string message, const Record* record = nullptr);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_SECTIONS_H_
