#include "base/diagnosis.h"

#include "absl/strings/match.h"
#include "base/lines.h"
#include "base/md5.h"
#include "base/names.h"

namespace profvet {
namespace {

std::optional<uint64_t> ParseQueryHash(absl::string_view text) {
  return absl::StartsWithIgnoreCase(text, "0x") ? ParseAnyRadix(text) : ParseDecimal(text);
}

// Whether `name` is `query`, but for a file prefix or return type before it and parameters or
// Rust's "::h" hash after it.
bool SpellsQuery(absl::string_view name, absl::string_view query) {
  for (size_t at = name.find(query); at != name.npos; at = name.find(query, at + 1)) {
    const absl::string_view before = name.substr(0, at);
    const absl::string_view after = name.substr(at + query.size());
    const bool starts = before.empty() || before.back() == ';' ||
                        (before.back() == ':' && !absl::EndsWith(before, "::")) ||
                        (before.back() == ' ' && !absl::StrContains(before, '('));
    const bool ends = after.empty() || after.front() == '(' ||
                      (absl::StartsWith(after, "::h") && after.size() == 19);
    if (starts && ends) return true;
  }
  return false;
}

}  // namespace

FunctionQuery::FunctionQuery(std::string text)
    : text_(std::move(text)), md5_(Md5Hash(text_)), number_(ParseQueryHash(text_)) {}

bool FunctionQuery::MatchesName(absl::string_view name) const {
  if (text_.empty()) return name.empty();
  if (SpellsQuery(name, text_)) return true;
  return number_ ? Md5Hash(name) == number_ : SpellsQuery(Demangle(name), text_);
}

absl::string_view StateName(SalvagedFile::State state) {
  constexpr absl::string_view kNames[] = {"intact", "repaired", "partial", "lost"};
  return kNames[static_cast<int>(state)];
}

}  // namespace profvet
