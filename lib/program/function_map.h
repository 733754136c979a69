// Which function each address of a program belongs to, and what was inlined there.

#ifndef PROFVET_PROGRAM_FUNCTION_MAP_H_
#define PROFVET_PROGRAM_FUNCTION_MAP_H_

#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "program/object_file.h"

namespace profvet::program {

// The name by which profiles know a function: without ".llvm.N" and ".part.N".
absl::string_view CanonicalName(absl::string_view name);

struct FunctionRange {
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t function = 0;  // An index into functions().
  bool is_entry = false;  // Whether calls arrive at `start`.
};

// Functions of one name are one function with several ranges.
struct Function {
  absl::string_view name;        // Canonical.
  std::vector<uint32_t> ranges;  // Indices into ranges(), ascending.
};

struct InlineFrame {
  absl::string_view function;  // Canonical.
  uint32_t line_offset = 0;    // From the line of the function's declaration, in 16 bits.
  uint32_t discriminator = 0;  // As stored.

  bool operator==(const InlineFrame&) const = default;
};

struct FunctionMapOptions {
  // Where the DWARF is. If null: in the program, or else in its separate debug file.
  const ObjectFile* debug_file = nullptr;
  // Whether function symbols that have a size stand in where the DWARF has no function.
  bool fill_from_symbols = false;
};

// Names live as long as both this object and the files that it was read from. The const functions
// are safe to share between threads.
class FunctionMap {
 public:
  static Result<std::unique_ptr<FunctionMap>> Read(const ObjectFile& file,
                                                   const FunctionMapOptions& options = {});

  FunctionMap(const FunctionMap&) = delete;
  FunctionMap& operator=(const FunctionMap&) = delete;
  ~FunctionMap();

  bool has_dwarf() const;
  const std::vector<Function>& functions() const { return functions_; }
  // Sorted by start.
  const std::vector<FunctionRange>& ranges() const { return ranges_; }
  // The range that holds `address`, or null.
  const FunctionRange* RangeAt(uint64_t address) const;

  // Sets `frames` to the inline stack of `address`, outermost first; empty if the DWARF has none.
  // The first call in a function reads its entries, and the first in a unit its line table.
  Status InlineStackAt(uint64_t address, std::vector<InlineFrame>& frames);

 private:
  class Builder;
  struct DebugInfo;

  FunctionMap();

  std::vector<Function> functions_;
  std::vector<FunctionRange> ranges_;
  std::unique_ptr<DebugInfo> debug_;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_FUNCTION_MAP_H_
