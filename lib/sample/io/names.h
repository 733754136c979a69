// Functions, and how they are spelled.
//
// Everywhere in this library a function is its GUID. A name is only a label that a profile may or
// may not have for it, so named and MD5 profiles need no separate code and cannot drift apart.
// Whether a piece of text is a name or a GUID is decided once, when it is read.

#ifndef PROFVET_SAMPLE_IO_NAMES_H_
#define PROFVET_SAMPLE_IO_NAMES_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace profvet::sample {

// The first 8 bytes of the MD5 of a function's or vtable's name.
using Guid = uint64_t;

// How a function without a name is written.
enum class Radix { kDecimal, kHex };

// A GUID is "0x" and hex digits, or a decimal numeral of at least 2^32, as LLVM prints for MD5
// profiles. Anything else, such as "123", is a name, as it is for the compiler.
std::optional<Guid> ParseGuid(absl::string_view text);

// The GUID that `text` spells, or else that of the name `text`.
Guid GuidOf(absl::string_view text);

// The names under which a profile may hold a symbol: as it is; without ".llvm.N" and ".part.N",
// which the compiler strips before it looks; and without ".__uniq.N" too.
std::vector<absl::string_view> SpellingsOf(absl::string_view symbol);

bool HasUniqueSuffix(absl::string_view name);

class Names {
 public:
  // GuidOf(text). Remembers `text` if it is a name.
  Guid Add(absl::string_view text);
  // The same for many, which is faster.
  std::vector<Guid> AddEach(absl::Span<const absl::string_view> texts);
  void Add(const Names& other);
  void Add(Names&& other);

  const std::string* Find(Guid guid) const;
  // The name, or else a numeral that ParseGuid reads back.
  std::string Spell(Guid guid, Radix radix = Radix::kHex) const;
  bool AnyHasUniqueSuffix() const;

  // Names that lost their GUID to another, which sorts before them.
  const std::set<std::string>& shadowed() const { return shadowed_; }

 private:
  void Remember(Guid guid, absl::string_view name);

  std::unordered_map<Guid, std::string> names_;
  std::set<std::string> shadowed_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_NAMES_H_
