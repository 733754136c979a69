#include "collect/state.h"

#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/rules.h"

namespace profvet::collect {
namespace {

constexpr absl::string_view kStateHeader = "profvet-collect 1";

bool ReadStateName(absl::string_view text, std::set<std::string>& names) {
  std::string name;
  if (!absl::CUnescape(text, &name) || !ParseDecimal(name.substr(0, 1))) return false;
  if (absl::StrContains(name, '/') || absl::StrContains(name, '\0')) return false;
  names.insert(std::move(name));
  return true;
}

bool ReadStateAmount(absl::string_view text, double& amount) {
  return absl::SimpleAtod(text, &amount) && std::isfinite(amount) && amount >= 0;
}

bool ReadStateField(absl::string_view key, absl::string_view value, State& state) {
  if (key == "part") return ReadStateName(value, state.parts);
  if (key == "spent") return ReadStateName(value, state.spent);
  if (key == "next") return absl::SimpleAtoi(value, &state.next_number);
  if (key == "files") return absl::SimpleAtoi(value, &state.files);
  if (key == "counts") return ReadStateAmount(value, state.counts);
  if (key == "largest") return ReadStateAmount(value, state.largest);
  return key == "finished" && absl::SimpleAtob(value, &state.finished);
}

// Lines lose their trailing blanks.
std::string EscapeStateName(const std::string& name) {
  return absl::StrReplaceAll(absl::CEscape(name), {{" ", "\\040"}});
}

}  // namespace

std::string EncodeState(const State& state) {
  std::string text = absl::StrFormat(
      "%s\nnext %d\nfiles %d\ncounts %.17g\nlargest %.17g\nfinished %d\n", kStateHeader,
      state.next_number, state.files, state.counts, state.largest, state.finished);
  for (const auto& name : state.parts) absl::StrAppend(&text, "part ", EscapeStateName(name), "\n");
  for (const auto& name : state.spent) {
    absl::StrAppend(&text, "spent ", EscapeStateName(name), "\n");
  }
  return text + "end\n";
}

Result<State> DecodeState(Bytes file) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  if (const absl::string_view first = lines.Next().value_or(""); first != kStateHeader) {
    return lines.Error(absl::StrCat("expected ", Quoted(kStateHeader), ", not ", Quoted(first)));
  }
  State state;
  while (const std::optional<absl::string_view> line = lines.Next()) {
    if (*line == "end") return state;
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(*line, absl::MaxSplits(' ', 1));
    if (!ReadStateField(field.first, field.second, state)) {
      return lines.Error("cannot understand " + Quoted(*line));
    }
  }
  return Finding(kTruncated, "the line `end` is missing", file.size());
}

}  // namespace profvet::collect
