// What the byte maps of raw, indexed and text profiles share.

#ifndef PROFVET_INSTR_CHECK_MAP_WRITER_H_
#define PROFVET_INSTR_CHECK_MAP_WRITER_H_

#include <optional>

#include "absl/types/span.h"
#include "base/diagnosis.h"
#include "instr/check/raw_parts.h"
#include "instr/io/sections.h"
#include "program/module.h"

namespace profvet::check {

struct MapOptions {
  std::optional<FunctionQuery> function;
  int depth = 1;                              // Deeper entries are made only where there is damage.
  absl::Span<const program::Module> modules;  // These turn offsets into a process's addresses.
};

// Clips entries to the file, marks those in which a finding lies, and fills the gaps at depth 0.
class MapWriter {
 public:
  MapWriter(Bytes file, const MapOptions& options, MapSink sink)
      : file_(file), options_(options), sink_(sink), limit_(file.size()) {}

  // What follows is about bytes below `limit`, in which these were found.
  void Begin(const Findings& findings, uint64_t limit, std::endian order = std::endian::little);

  // Returns whether the entries inside this one are wanted.
  bool Add(MapEntry entry);
  // A number of 1, 2, 4 or 8 bytes, as the file has it.
  void AddNumber(Extent extent, int depth, std::string field, bool hex = false,
                 std::string note = "");
  // Covers what depth 0 has left open below `offset`: as padding if it is zero.
  void FillTo(uint64_t offset, const char* otherwise = "unreadable");

  void AddCounters(Extent extent, uint32_t counter_size, int depth);
  // `target_name` may give an empty string.
  void AddValues(const instr::ValueBlock& block, Bytes block_file, int depth,
                 absl::FunctionRef<std::string(uint32_t kind, uint64_t value)> target_name);
  // `ids` are those that could be read from `section`.
  void AddBinaryIds(Extent section, const std::vector<std::string>& ids);

  // With a function, only its own entries are made.
  const std::optional<FunctionQuery>& function() const { return options_.function; }
  const MapOptions& options() const { return options_; }
  uint64_t NumberAt(Extent extent) const;

 private:
  const Bytes file_;
  const MapOptions& options_;
  const MapSink sink_;
  uint64_t limit_;
  std::endian order_ = std::endian::little;
  std::vector<uint64_t> damage_;  // Sorted offsets.
  uint64_t covered_ = 0;
};

// Demangled, and cut to a length that fits a line or two.
std::string ShownName(absl::string_view name);

// `names` are those that are known for the part.
void ExplainRawPart(const RawPart& part, const NameMap& names, MapWriter& map);
Findings ExplainText(Bytes file, MapWriter& map);
Findings ExplainIndexed(Bytes file, MapWriter& map);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_MAP_WRITER_H_
