// A sample profile in memory, whichever encoding it came from.

#ifndef PROFVET_SAMPLE_IO_PROFILE_H_
#define PROFVET_SAMPLE_IO_PROFILE_H_

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "sample/io/names.h"

namespace profvet::sample {

// The most frames in a context plus levels of inlining below it. Readers refuse more, and no
// transformation adds any, so recursion over a profile is bounded.
inline constexpr size_t kDeepestContext = 2048;

// A line, counted from the start of its function; or a probe's number.
struct Location {
  uint32_t offset = 0;
  uint32_t discriminator = 0;

  uint64_t packed() const { return uint64_t{offset} << 32 | discriminator; }
  bool operator==(const Location& other) const { return packed() == other.packed(); }
  auto operator<=>(const Location& other) const { return packed() <=> other.packed(); }
};

struct Line {
  Location at;
  uint64_t count = 0;

  Location key() const { return at; }
  bool operator==(const Line&) const = default;
};

// A function that was called, or a vtable that was loaded, at a location.
struct Target {
  Location at;
  Guid symbol = 0;
  uint64_t count = 0;

  std::pair<uint64_t, Guid> key() const { return {at.packed(), symbol}; }
  bool operator==(const Target&) const = default;
};

enum Attribute : uint32_t {
  kWasInlined = 1,
  kShouldBeInlined = 2,
  kDuplicatedIntoBase = 4,
};

struct Inlinee;

// The samples of one function in one context. In normal form each list is sorted by key(), with no
// key twice. Each call has a line at its location.
struct Samples {
  uint64_t total = 0;  // As stored: nothing ties it to the lines.
  uint64_t head = 0;
  uint64_t checksum = 0;  // Of the control-flow graph; 0 if unknown.
  uint32_t attributes = 0;
  bool saturated = false;  // A sum here overflowed. No file stores this, and == ignores it.
  std::vector<Line> lines;
  std::vector<Target> calls;
  std::vector<Target> vtables;
  std::vector<Inlinee> inlinees;

  bool operator==(const Samples& other) const;
};

struct Inlinee {
  Location at;
  Guid callee = 0;
  Samples samples;

  // With the checksum in the key, rival versions stay apart until RecordSum picks one.
  std::tuple<Location, Guid, uint64_t> key() const { return {at, callee, samples.checksum}; }
  bool operator==(const Inlinee&) const = default;
};

// A function, and where it calls the next frame's. The last frame's site is 0.0.
struct Frame {
  Guid function = 0;
  Location site;

  auto operator<=>(const Frame&) const = default;
};

// Outermost caller first; never empty. A profile without contexts has one frame in each.
using Context = std::vector<Frame>;

struct Record {
  Context context;
  Samples samples;

  Guid function() const { return context.back().function; }
  bool operator==(const Record&) const = default;
};

enum class Encoding { kExtBinary, kRawBinary, kText };

struct Traits {
  bool contexts = false;
  bool probes = false;
  bool pre_inlined = false;
  bool flow_sensitive = false;
  bool partial = false;
  bool unique_suffixes = false;  // Some name has ".__uniq.", even if only its GUID is left.

  bool operator==(const Traits&) const = default;
};

struct Profile {
  Traits traits;
  std::vector<Record> records;  // In normal form, sorted by context, with no context twice.
  Names names;
  std::set<std::string> symbol_list;  // The functions of the binary, sampled or not.

  const Samples* Find(const Context& context) const;
};

// Adds `from` to `into`; both are in normal form. Counts saturate and attributes are joined. The
// checksum of `into` stays.
void Add(Samples& into, const Samples& from);
// The same sum, in time that depends only on `from`, but `into` needs Normalize afterwards.
void Append(Samples& into, Samples from);
void Normalize(Samples& samples);
void Scale(Samples& samples, uint64_t weight);
// Adds to one of the counts of `samples`.
void AddCount(Samples& samples, uint64_t& count, uint64_t more);

// How often the function was entered, as the compiler estimates it.
uint64_t EntryEstimate(const Samples& samples, bool contexts);

absl::Span<const Target> TargetsAt(const std::vector<Target>& targets, Location at);
uint64_t CallCount(const Samples& caller, Location at, Guid callee);

// Visits `samples` and all that is inlined into it. `path` starts as the record's context; each
// level of inlining adds a frame.
void Walk(const Context& context, const Samples& samples,
          absl::FunctionRef<void(const Context& path, const Samples&)> visit);
// The same without paths.
void Walk(const Samples& samples, absl::FunctionRef<void(const Samples&)> visit);
// Whether `holds` is true of a record's samples, or of any that are inlined into them.
bool AnySamples(absl::Span<const Record> records, unsigned threads,
                absl::FunctionRef<bool(const Samples&)> holds);

// "3" or "3.1".
std::string Spell(Location location);
// "main:3 @ foo:0 @ bar".
std::string Spell(absl::Span<const Frame> context, const Names& names, Radix radix = Radix::kHex);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_PROFILE_H_
