// A made-up instrumented library. The functions of its runtime do nothing: a script calls them, and
// then does their work.

#ifndef PROFVET_FUZZ_STAGED_BINARY_H_
#define PROFVET_FUZZ_STAGED_BINARY_H_

#include <string>
#include <vector>

#include "audit/ledger/counter_map.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz::staged {

// One for each counter, timestamps included. A one-byte counter is 1 if it was reached.
using Values = std::vector<uint64_t>;

// Where its sections are linked. All lie in one page.
inline constexpr uint64_t kCounters = 0x3000, kBitmaps = 0x3200, kRecords = 0x3400, kNames = 0x3800,
                          kValueNodes = 0x3900;

enum Entry { kWrite, kDump, kSetDumped, kReset, kResetDone, kSetName, kSetFile, kWriteBuffer };

struct RawProfile {
  std::string bytes;
  uint64_t counters_offset = 0;
  uint64_t names_end = 0;
};

struct Binary {
  enum Kind { kPlain, kStripped, kCorrelated, kBadlyCorrelated, kOwnRuntime, kOtherProcessor };
  // What is wrong with the last record of one that is badly correlated.
  enum Flaw { kNoCounter, kCounterTooMany, kByteTooMany };
  struct Function {
    uint32_t counters = 1, bitmap_bytes = 0, sites = 0;
  };

  // The later ones often differ from the one before in one respect only.
  static std::vector<Binary> Family(Random& random);

  bool correlated() const { return kind == kCorrelated || kind == kBadlyCorrelated; }
  bool one_byte() const { return format::CounterSize(flags) == 1; }
  bool has_sites() const { return !correlated() && functions.back().sites != 0; }
  uint64_t AddressOf(Entry entry) const;
  uint64_t NumCounters() const;
  uint64_t NumBitmapBytes() const;
  std::string NameOf(size_t function) const;

  // Both are empty if it is correlated.
  std::string Records(uint64_t bias) const;
  std::string Names() const;
  std::string CounterBytes(const Values& values) const;
  std::string Elf() const;
  // The page of its sections, as the dynamic linker leaves it.
  std::string Loaded(uint64_t bias) const;
  RawProfile Profile(const Values& values, uint64_t bias, bool with_sites = true) const;

  // As events give them: without zeros and timestamps.
  audit::Counts Shown(const Values& values) const;
  // What DescribeFunctions should say of it.
  std::string Description() const;

  Kind kind = kPlain;
  Flaw flaw = kNoCounter;
  uint32_t version = 10;
  uint64_t flags = 0;
  std::string build_id, pattern, prefix;
  std::vector<Function> functions;
  uint64_t code_address = 0;
  uint64_t value_nodes = 0;

 private:
  std::string AllRecords(uint64_t bias) const;
  std::string AllNames() const;
};

std::string DescribeFunctions(const audit::CounterMap* map);

std::string PickPattern(Random& random);

}  // namespace profvet::fuzz::staged

#endif  // PROFVET_FUZZ_STAGED_BINARY_H_
