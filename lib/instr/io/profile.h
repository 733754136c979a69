// The in-memory form of an instrumentation profile, whatever its encoding, version, byte order and
// pointer width were.

#ifndef PROFVET_INSTR_IO_PROFILE_H_
#define PROFVET_INSTR_IO_PROFILE_H_

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "format/raw.h"

namespace profvet::instr {

// An immutable name with its hash. Copies share the text, so many records of one name cost little.
class Name {
 public:
  Name() = default;  // The empty name.
  explicit Name(absl::string_view text);
  // `text` lies in `storage`, and `ref` is its Md5Hash.
  Name(const std::shared_ptr<const std::string>& storage, absl::string_view text, uint64_t ref)
      : text_(storage, text.data()), size_(text.size()), ref_(ref) {}

  // A view, with a ref that nobody has verified. Good only for looking up a real name.
  static Name Borrow(absl::string_view text, uint64_t ref) { return {nullptr, text, ref}; }

  absl::string_view text() const { return {text_.get(), size_}; }
  // What LLVM calls the NameRef.
  uint64_t ref() const { return ref_; }

  bool operator==(const Name& other) const { return ref_ == other.ref_ && text() == other.text(); }
  std::strong_ordering operator<=>(const Name& other) const {
    return text().compare(other.text()) <=> 0;
  }

 private:
  std::shared_ptr<const char> text_;
  size_t size_ = 0;
  uint64_t ref_ = 0x04b2008fd98c1dd4;  // Of the empty string.
};

// For call targets and vtables, `value` is the ref of a name, or 0 if the target is unknown. A site
// may hold a value more than once: each unknown target stays apart.
struct ValueCount {
  uint64_t value = 0;
  uint64_t count = 0;

  auto operator<=>(const ValueCount&) const = default;
};
using ValueSite = std::vector<ValueCount>;

using format::kLargestCount;

struct Record {
  Name name;
  uint64_t hash = 0;
  std::vector<uint64_t> counters;  // Never empty. One-byte counters read as 0 or 1.
  std::vector<uint8_t> bitmap;     // MC/DC.
  std::array<std::vector<ValueSite>, format::kValueKinds> sites;
  // GPU programs only. Raw files count uniform executions; indexed files keep a bit per counter.
  std::vector<uint64_t> uniform_counters;
  std::vector<uint8_t> uniformity;

  bool IsPseudo() const { return counters[0] > kLargestCount; }
  bool IsContextSensitive() const { return (hash & format::kContextSensitiveHash) != 0; }

  auto operator<=>(const Record&) const = default;
};

// Functions in the order of their first call.
struct Trace {
  uint64_t weight = 1;
  std::vector<uint64_t> name_refs;

  auto operator<=>(const Trace&) const = default;
};

enum class Encoding { kRaw, kIndexed, kText };

// How a profile was stored. Not part of its content.
struct Origin {
  Encoding encoding = Encoding::kText;
  uint32_t version = 0;             // 0 for text.
  bool declares_front_end = false;  // Text with a ":fe" line.
};

struct Profile {
  uint64_t flags = 0;           // From format/raw.h.
  std::vector<Record> records;  // In file order. One name and hash may occur more than once.
  std::vector<std::string> binary_ids;
  std::vector<Name> vtable_names;
  std::vector<Trace> traces;
  uint64_t trace_stream_size = 0;  // How many traces these were chosen from.

  Origin origin;
  // Names that text gives for call targets, which may have no record. No writer keeps them.
  std::vector<Name> callee_names;
};

// Largest count first, then smallest value: the order in which sites are stored.
void SortByCount(ValueSite& site);

// Sorts all that has no order of its own, and drops repeated binary IDs and vtable names.
void Canonicalize(Profile& profile);

// Whether the two are equal once canonical, `origin` and `callee_names` aside.
bool SameContent(Profile a, Profile b);

// The bits that an indexed file stores: `uniformity`, cleared where `uniform_counters` is below
// 90%.
std::vector<uint8_t> UniformityBits(const Record& record);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_PROFILE_H_
