#include "coverage/report.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace profvet::coverage {

std::string ShortCount(uint64_t count) {
  std::string digits = std::to_string(count);
  if (digits.size() <= 3) return digits;
  const size_t groups = (digits.size() - 1) / 3;
  const size_t whole = digits.size() - 3 * groups;
  digits.resize(3);
  if (whole < 3) digits.insert(whole, ".");
  return digits + " kMGTPE"[groups];
}

std::vector<absl::string_view> SourceLines(absl::string_view source) {
  std::vector<absl::string_view> lines = absl::StrSplit(source, '\n');
  for (size_t i = 0; i + 1 < lines.size(); ++i) absl::ConsumeSuffix(&lines[i], "\r");
  if (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::string PagePath(absl::string_view source, absl::string_view extension) {
  std::string page = "coverage";
  const std::string normal = WithoutDots(source);
  for (const absl::string_view part : absl::StrSplit(normal, '/', absl::SkipEmpty())) {
    absl::StrAppend(&page, "/", part == ".." ? "^" : part);
  }
  return absl::StrCat(page, extension);
}

}  // namespace profvet::coverage
