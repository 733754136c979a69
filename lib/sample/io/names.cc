#include "sample/io/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/md5.h"
#include "base/md5_lanes.h"

namespace profvet::sample {
namespace {

// A smaller decimal numeral is read as a name. The rare GUID below this is written in hex.
constexpr Guid kSmallestDecimalGuid = Guid{1} << 32;
constexpr absl::string_view kUniqueSuffix = ".__uniq.";

absl::string_view WithoutLastSuffix(absl::string_view symbol, absl::string_view suffix) {
  const size_t at = symbol.rfind(suffix);
  const bool is_last = at != absl::string_view::npos && symbol.rfind('.') == at + suffix.size() - 1;
  return is_last ? symbol.substr(0, at) : symbol;
}

}  // namespace

std::optional<Guid> ParseGuid(absl::string_view text) {
  if (text.empty() || !absl::ascii_isdigit(text[0])) return std::nullopt;
  if (absl::StartsWithIgnoreCase(text, "0x")) return ParseAnyRadix(text);
  const std::optional<Guid> guid = ParseDecimal(text);
  return text[0] != '0' && guid >= kSmallestDecimalGuid ? guid : std::nullopt;
}

Guid GuidOf(absl::string_view text) {
  const std::optional<Guid> guid = ParseGuid(text);
  return guid ? *guid : Md5Hash(text);
}

std::vector<absl::string_view> SpellingsOf(absl::string_view symbol) {
  const absl::string_view stripped =
      WithoutLastSuffix(WithoutLastSuffix(symbol, ".llvm."), ".part.");
  std::vector<absl::string_view> spellings = {symbol, stripped,
                                              WithoutLastSuffix(stripped, kUniqueSuffix)};
  spellings.erase(std::unique(spellings.begin(), spellings.end()), spellings.end());
  return spellings;
}

bool HasUniqueSuffix(absl::string_view name) { return absl::StrContains(name, kUniqueSuffix); }

Guid Names::Add(absl::string_view text) {
  if (const std::optional<Guid> guid = ParseGuid(text)) return *guid;
  const Guid guid = Md5Hash(text);
  Remember(guid, text);
  return guid;
}

std::vector<Guid> Names::AddEach(absl::Span<const absl::string_view> texts) {
  std::vector<Guid> guids = Md5Hashes(texts);
  if (names_.empty()) names_.reserve(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (const std::optional<Guid> guid = ParseGuid(texts[i])) {
      guids[i] = *guid;
    } else {
      Remember(guids[i], texts[i]);
    }
  }
  return guids;
}

void Names::Add(Names&& other) {
  names_.merge(other.names_);  // That leaves the GUIDs which both have.
  Add(other);
}

void Names::Add(const Names& other) {
  for (const auto& [guid, name] : other.names_) Remember(guid, name);
  shadowed_.insert(other.shadowed_.begin(), other.shadowed_.end());
}

void Names::Remember(Guid guid, absl::string_view name) {
  const auto [known, added] = names_.try_emplace(guid, name.begin(), name.end());
  if (added || known->second == name) return;
  std::string other(name);
  if (other < known->second) other.swap(known->second);
  shadowed_.insert(std::move(other));
}

const std::string* Names::Find(Guid guid) const {
  const auto known = names_.find(guid);
  return known == names_.end() ? nullptr : &known->second;
}

std::string Names::Spell(Guid guid, Radix radix) const {
  if (const std::string* name = Find(guid)) return *name;
  if (radix == Radix::kDecimal && guid >= kSmallestDecimalGuid) return absl::StrCat(guid);
  return absl::StrCat("0x", absl::Hex(guid));
}

bool Names::AnyHasUniqueSuffix() const {
  return std::ranges::any_of(names_,
                             [](const auto& known) { return HasUniqueSuffix(known.second); });
}

}  // namespace profvet::sample
