#include "fuzz/tools/exercise.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/rules.h"
#include "ops/symptom.h"

namespace profvet::fuzz {
namespace {

using ListingLines = std::vector<absl::string_view>;

std::string LinesAround(const ListingLines& lines, size_t at) {
  std::string text;
  for (size_t i = at - std::min<size_t>(at, 4); i < std::min(lines.size(), at + 3); ++i) {
    absl::StrAppend(&text, i == at ? "> " : "  ", lines[i].substr(0, 200), "\n");
  }
  return at < lines.size() ? text : text + "> (nothing more)\n";
}

bool IsOurOwnLimit(const Finding& refusal) {
  return refusal.rule == &kUnsupported || refusal.rule == &kLimitExceeded;
}

bool IsMachineTrouble(const Finding& refusal) {
  return refusal.rule == &kIoError || refusal.rule == &kOutOfResources;
}

}  // namespace

bool ToolCase::Has(absl::string_view argument) const {
  return absl::StrContains(absl::StrCat(" ", arguments, " "), absl::StrCat(" ", argument, " "));
}

bool ToolAnswer::complained() const {
  const std::string said = absl::AsciiStrToLower(ending.err);
  return !ending.succeeded() || absl::StrContains(said, "warning") ||
         absl::StrContains(said, "error");
}

std::string Damage(std::string file, Random& random, std::string (*mutate)(Bytes, Random&)) {
  for (int left = random.Pick({1, 1, 1, 2, 3}); left > 0 && !file.empty(); --left) {
    const uint64_t at = random.Below(file.size());
    if (random.OneIn(12)) {
      file.resize(at);
    } else if (random.OneIn(3)) {
      file[at] ^= 1 << random.Below(8);
    } else {
      file = mutate(file, random);
    }
  }
  return file;
}

std::string Generalise(absl::string_view message) {
  message = absl::StripLeadingAsciiWhitespace(message);
  message = message.substr(0, std::min(message.find('\n'), message.find(", found")));
  // A quote follows a blank, which tells it from an apostrophe. What is quoted may hold more.
  const size_t open = std::min(message.find(" '"), message.find(" \""));
  const size_t close = message.find_last_of("'\"");
  if (open == absl::string_view::npos) return reduce::MaskNumbers(message);
  return reduce::MaskNumbers(absl::StrCat(message.substr(0, open), " '...'",
                                          close > open + 1 ? message.substr(close + 1) : ""));
}

Verdict Refused(absl::string_view what, const ToolAnswer& answer) {
  return {
      kValidRefused, absl::StrCat(what, ": ", Generalise(answer.ending.err)),
      "Exit status 0: profvet reads the input without an error.",
      absl::StrCat("Exit status ", answer.ending.code, ".\n", answer.ending.err.substr(0, 1000))};
}

Result<Verdict> Undecided(const Finding& refusal) {
  if (IsMachineTrouble(refusal)) return refusal;
  return Verdict();
}

Result<Verdict> AcceptedDespite(const Finding& damage, absl::string_view what,
                                const ToolAnswer& answer) {
  if (answer.complained() || IsOurOwnLimit(damage) || IsMachineTrouble(damage))
    return Undecided(damage);
  Finding unplaced = damage;
  unplaced.file = unplaced.file.substr(unplaced.file.rfind('/') + 1);
  return Verdict{kCorruptAccepted, absl::StrCat(what, ": ", Generalise(damage.message)),
                 "An error or a warning. `profvet check` says:\n" + profvet::Describe(unplaced),
                 "Exit status 0, and no warning."};
}

Verdict Unreadable(const Finding& damage, absl::string_view what) {
  if (IsOurOwnLimit(damage)) return {};
  return {kWrongContent,
          absl::StrCat(what, ": the output is invalid: ", Generalise(damage.message)),
          "A valid file in `out`.",
          "Exit status 0, but `profvet check out` says:\n" + profvet::Describe(damage)};
}

Verdict Compare(absl::string_view expected, absl::string_view observed, absl::string_view what,
                absl::Span<const Facet> facets) {
  const ListingLines ours = absl::StrSplit(expected, '\n', absl::SkipEmpty());
  const ListingLines theirs = absl::StrSplit(observed, '\n', absl::SkipEmpty());
  if (ours == theirs) return {};
  const size_t at = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
  const auto facet = std::ranges::find_if(facets, [&](const Facet& it) {
    return (at < ours.size() && absl::StrContains(ours[at], it.mark)) ||
           (at < theirs.size() && absl::StrContains(theirs[at], it.mark));
  });
  return {kWrongContent,
          absl::StrCat(what, ": wrong ", facet == facets.end() ? "content" : facet->name),
          "The output holds:\n" + LinesAround(ours, at),
          "The output holds:\n" + LinesAround(theirs, at)};
}

Verdict Labelled(Verdict verdict, absl::string_view erratum) {
  if (verdict.kind.empty() || erratum.empty()) return verdict;
  verdict.erratum = std::string(erratum);
  verdict.cause = absl::StrCat("the erratum ", erratum);
  return verdict;
}

}  // namespace profvet::fuzz
