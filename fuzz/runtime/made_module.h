// Profile sections as a compiler would lay them out, with a plain model of what they have counted.

#ifndef PROFVET_FUZZ_RUNTIME_MADE_MODULE_H_
#define PROFVET_FUZZ_RUNTIME_MADE_MODULE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/harness/random.h"
#include "instr/io/profile.h"
#include "runtime/core/file_update.h"
#include "runtime/core/tally.h"

namespace profvet::fuzz {

struct FunctionShape {
  uint32_t counters = 1;
  uint32_t bitmap_bytes = 0;
  std::array<uint16_t, format::kValueKinds> sites = {};
};

struct ModuleShape {
  uint64_t version = 10;  // With flags.
  std::vector<FunctionShape> functions;
  uint32_t vtables = 0;
  std::string build_id;
};

ModuleShape GenerateModuleShape(Random& random);

// One run of a module. Each section is its own allocation, so that ASan sees any overrun.
class MadeModule {
 public:
  // Gives a section's memory, by the name that the runtime's `begin_` functions have for it.
  using Host = std::function<runtime::Region(const std::string& section)>;

  // `load_place` decides where the functions and vtables are. A site holds `site_limit` values.
  MadeModule(const ModuleShape& shape, uint64_t load_place, uint32_t site_limit, Host host = {});
  MadeModule(const MadeModule&) = delete;
  ~MadeModule();

  // Each of these changes the sections and the model alike.
  void Count(size_t function, size_t counter, uint64_t count);
  // `target` is a function, a size or a vtable. Past the last, it is an address in another module.
  void CountValue(size_t function, uint32_t kind, size_t site, uint64_t target, uint64_t count);
  void CountAtRandom(Random& random);

  // What the program would count for that target.
  uint64_t AddressOf(uint32_t kind, uint64_t target) const;
  // A counter's index in its section, not counting the function's timestamp as one of its own.
  size_t CounterIndex(size_t function, size_t counter) const;
  size_t FirstBitmapByte(size_t function) const { return first_bitmap_byte_[function]; }

  const runtime::Module& module() const { return module_; }
  runtime::ValueStore& store() { return store_; }
  runtime::Tally& tally() { return tally_; }
  // What a reader should find, if everything counted so far is written once.
  const instr::Profile& model() const { return model_; }

  // By `WriteWithValues`.
  std::string Write() const;
  // Adds the counts to the profile at `start` of the file, or else puts one at the file's end.
  runtime::Update StoreIn(int fd, std::optional<uint64_t>& start, const runtime::Counts& counts,
                          runtime::MergeOptions options = {}) const;
  // The same for what is new.
  runtime::Update WriteTo(int fd, std::optional<uint64_t>& start,
                          runtime::MergeOptions options = {});

 private:
  runtime::Region MakeSection(const std::string& name, Bytes content);
  void MakeRecords(const ModuleShape& shape);

  uint64_t load_place_;
  Host host_;
  std::vector<std::vector<char>> sections_;
  std::vector<char> binary_ids_, value_nodes_;
  std::vector<std::vector<runtime::ValueGroup*>> sites_;
  std::vector<size_t> first_counter_, first_bitmap_byte_;
  runtime::Module module_;
  runtime::ValueStore store_;
  runtime::Tally tally_;
  instr::Profile model_;
};

// The records as text, in a form that does not depend on how their counts were split up: equal
// values at a site are summed, and one-byte counters stop at 1.
std::string DescribeCounts(instr::Profile profile);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_RUNTIME_MADE_MODULE_H_
