#include "audit/report/baseline.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/lines.h"
#include "base/names.h"

namespace profvet::audit {
namespace {

constexpr absl::string_view kBaselineHeader = "profvet-baseline 1";

std::string WithSingleSpaces(absl::string_view text) {
  return absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty()), " ");
}

}  // namespace

std::string KeyOf(const Site& site) {
  const bool has_file = site.place && !site.place->function_file.empty();
  std::string key = absl::StrCat(site.example.rule->name, " ",
                                 has_file ? BaseName(site.place->function_file) : site.module);
  if (site.place) absl::StrAppend(&key, ":", site.place->function);
  if (site.signal != 0) absl::StrAppend(&key, " ", SignalName(site.signal));
  return WithSingleSpaces(Printable(key));
}

Result<Baseline> ParseBaseline(Bytes file) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  const auto expected = [&](absl::string_view what, absl::string_view found) {
    Finding finding = lines.Error(absl::StrCat("expected ", what, ", not ", Quoted(found)));
    finding.remedy = "`profvet audit --write-baseline FILE` writes a baseline.";
    return finding;
  };
  const std::string first = WithSingleSpaces(lines.Next().value_or(""));
  if (first != kBaselineHeader) return expected(Quoted(kBaselineHeader), first);
  Baseline baseline;
  while (const std::optional<absl::string_view> line = lines.Next()) {
    const std::string key = WithSingleSpaces(*line);
    const std::string rule = key.substr(0, key.find(' '));
    if (rule == key || std::ranges::count(kAuditRules, rule, &Rule::name) == 0) {
      return expected("a rule of the audit in lower case, and then a place", key);
    }
    baseline.insert(key);
  }
  return baseline;
}

std::string EncodeBaseline(const std::vector<Site>& sites) {
  Baseline keys;
  for (const Site& site : sites) keys.insert(site.key);
  std::string text = absl::StrCat(kBaselineHeader, "\n");
  for (const std::string& key : keys) absl::StrAppend(&text, key, "\n");
  return text;
}

}  // namespace profvet::audit
