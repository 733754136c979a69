#include "ops/symptom.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace profvet::reduce {
namespace {

bool Complains(absl::string_view line) {
  const std::string lower = absl::AsciiStrToLower(line);
  for (const char* word : {"error:", "warning:", "fatal:", "assertion", "panicked"}) {
    if (absl::StrContains(lower, word)) return true;
  }
  return false;
}

absl::string_view KeyLine(const Ending& ending) {
  for (const std::string* stream : {&ending.err, &ending.out}) {
    for (const absl::string_view line : absl::StrSplit(*stream, '\n')) {
      if (Complains(line)) return line;
    }
  }
  const absl::string_view err = absl::StripLeadingAsciiWhitespace(ending.err);
  return err.substr(0, err.find('\n'));
}

}  // namespace

std::string MaskNumbers(absl::string_view text) {
  std::string masked;
  bool in_word = false;
  bool in_number = false;
  for (const char c : text) {
    const bool word_character = absl::ascii_isalnum(c) || c == '_';
    if (!in_word && absl::ascii_isdigit(c)) masked.push_back('N');
    in_number = word_character && (in_word ? in_number : absl::ascii_isdigit(c));
    in_word = word_character;
    if (!in_number) masked.push_back(c);
  }
  return masked;
}

Symptom::Symptom(const Ending& first, std::optional<std::string> wanted)
    : kind_(first.kind),
      code_(first.code),
      literal_(wanted.has_value()),
      message_(wanted ? *std::move(wanted) : MaskNumbers(KeyLine(first))) {}

bool Symptom::Matches(const Ending& ending) const {
  const auto holds_message = [&](const std::string& stream) {
    return absl::StrContains(literal_ ? stream : MaskNumbers(stream), message_);
  };
  return ending.kind == kind_ && ending.code == code_ &&
         (holds_message(ending.err) || holds_message(ending.out));
}

std::string Symptom::Describe() const {
  std::string text = "a timeout";
  if (kind_ == Ending::Kind::kExited) text = absl::StrCat("exit status ", code_);
  if (kind_ == Ending::Kind::kSignalled) text = absl::StrCat("signal ", code_);
  if (!message_.empty()) absl::StrAppend(&text, " and '", message_, "'");
  return text;
}

}  // namespace profvet::reduce
