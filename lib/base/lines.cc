#include "base/lines.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/rules.h"

namespace profvet {
namespace {

std::optional<uint64_t> ParseInRadix(absl::string_view text, int radix) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, radix);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

Result<Bytes> TextContent(Bytes file) {
  if (absl::StartsWith(file, "\xff\xfe") || absl::StartsWith(file, "\xfe\xff")) {
    Finding finding(kBadText, "the text is saved as UTF-16", 0);
    finding.remedy = "Save it as UTF-8.";
    return finding;
  }
  if (const size_t nul = file.find('\0'); nul != Bytes::npos) {
    Finding finding(kBadText, "a NUL byte in text: the file is binary, damaged or UTF-16", nul);
    finding.remedy = "Text must be UTF-8.";
    return finding;
  }
  return absl::StripPrefix(file, "\xef\xbb\xbf");
}

Result<LineReader> LineReader::Open(Bytes file) {
  ASSIGN_OR_RETURN(const Bytes content, TextContent(file));
  if (content.find('\n') == Bytes::npos &&
      absl::StrContains(absl::StripTrailingAsciiWhitespace(content), '\r')) {
    Finding finding(kBadText, "the lines end in a bare carriage return", file.find('\r'));
    finding.remedy = "Save the file with LF or CRLF line endings.";
    return finding;
  }
  return LineReader(file, file.size() - content.size());
}

std::optional<absl::string_view> LineReader::Next() {
  while (position_ < file_.size()) {
    const size_t start = position_;
    const size_t end = std::min(file_.find('\n', start), file_.size());
    position_ = std::min(end + 1, file_.size());
    ++lines_passed_;
    const auto text = absl::StripTrailingAsciiWhitespace(file_.substr(start, end - start));
    if (text.empty() || absl::StripLeadingAsciiWhitespace(text)[0] == '#') continue;
    line_ = lines_passed_;
    offset_ = start;
    return text;
  }
  return std::nullopt;
}

Finding LineReader::Error(std::string message) const {
  Finding finding(kBadText, std::move(message), offset_);
  finding.line = line_;
  return finding;
}

std::optional<uint64_t> ParseDecimal(absl::string_view text) { return ParseInRadix(text, 10); }

std::optional<uint64_t> ParseAnyRadix(absl::string_view text) {
  if (text.size() < 2 || text[0] != '0') return ParseInRadix(text, 10);
  switch (absl::ascii_tolower(text[1])) {
    case 'x':
      return ParseInRadix(text.substr(2), 16);
    case 'b':
      return ParseInRadix(text.substr(2), 2);
    case 'o':
      return ParseInRadix(text.substr(2), 8);
    default:
      return ParseInRadix(text, 8);
  }
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kLongest = 80;
  return absl::StrCat("'", text.substr(0, kLongest), text.size() > kLongest ? "...'" : "'");
}

}  // namespace profvet
