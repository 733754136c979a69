// What explain, diff, blame and salvage learn about a file, in terms that suit every format.
// Strings hold raw bytes; they are escaped where they are written.

#ifndef PROFVET_BASE_DIAGNOSIS_H_
#define PROFVET_BASE_DIAGNOSIS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"
#include "base/finding.h"

namespace profvet {

// A function as a user names it: in full or demangled, with or without its file prefix and
// parameters, or by a hash in decimal or 0x hex.
class FunctionQuery {
 public:
  explicit FunctionQuery(std::string text);

  // Also true if the query is the MD5 hash of `name`.
  bool MatchesName(absl::string_view name) const;
  // For a function that is known only by the hash of its name.
  bool MatchesNameHash(uint64_t hash) const { return hash == md5_ || MatchesHash(hash); }
  bool MatchesHash(uint64_t hash) const { return number_ == hash; }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  uint64_t md5_;
  std::optional<uint64_t> number_;
};

// One line of a byte map. Those of depth 0 cover the file in order, without gap or overlap. The
// others follow the entry that holds them, in file order unless two parts claim the same bytes.
struct MapEntry {
  Extent extent;
  int depth = 0;
  std::string field;  // "counters", "NumData"
  std::string value;  // Decoded; may be empty.
  std::string note;   // What the value means, or the arithmetic behind it.
  bool damaged = false;
};

// A map can be far larger than its file, so it is handed over entry by entry.
using MapSink = absl::FunctionRef<void(const MapEntry&)>;

struct Difference {
  std::string function;  // Empty for what concerns the whole profile.
  std::string field;     // "counter 3", "flags"
  // Absent on the side that lacks the field.
  std::optional<std::string> left;
  std::optional<std::string> right;
};

using DifferenceSink = absl::FunctionRef<void(const Difference&)>;

// One input's share of one function. Shares with the same function and variant add up.
struct Share {
  struct Count {
    std::string label;  // "counter 3", "line 4.1"
    uint64_t value = 0;
  };

  std::string function;
  std::string variant;  // Tells namesakes apart: "hash 0x1f". May be empty.
  std::vector<Count> counts;
};

struct SalvagedFile {
  enum class State { kIntact, kRepaired, kPartial, kLost };

  std::string path;
  State state = State::kIntact;  // Repaired: damaged, yet nothing is lost.
  uint64_t recovered = 0;        // In the report's unit.
  std::optional<uint64_t> lost;  // Absent if unknown.
  std::string detail;            // "names taken from b.profraw"
};

// "intact", "repaired", "partial" or "lost".
absl::string_view StateName(SalvagedFile::State state);

struct SalvageReport {
  absl::string_view unit;  // Singular: "record", "event".
  std::vector<SalvagedFile> files;
  Findings findings;
  std::string summary;  // One more line for people, if there is more to say.
  bool wrote_output = false;
};

}  // namespace profvet

#endif  // PROFVET_BASE_DIAGNOSIS_H_
