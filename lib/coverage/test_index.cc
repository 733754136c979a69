#include "coverage/test_index.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/rules.h"

namespace profvet::coverage {
namespace {

constexpr absl::string_view kIndexHeader = "profvet-index 1";

// `number` is at least the last one that was added.
void Extend(Ranges& ranges, uint32_t number) {
  if (ranges.empty() || number - ranges.back().second > 1) ranges.emplace_back(number, number);
  ranges.back().second = number;
}

Ranges RangesOf(const std::vector<uint32_t>& rising) {
  Ranges ranges;
  for (const uint32_t number : rising) Extend(ranges, number);
  return ranges;
}

std::string RangesText(const Ranges& ranges) {
  std::string text;
  for (const auto& [first, last] : ranges) {
    absl::StrAppend(&text, text.empty() ? "" : ",", first);
    if (last != first) absl::StrAppend(&text, "-", last);
  }
  return text;
}

bool ParseRanges(absl::string_view text, uint64_t limit, Ranges& ranges) {
  for (const absl::string_view part : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    const size_t dash = part.find('-');
    const uint64_t first = ParseDecimal(part.substr(0, dash)).value_or(limit);
    const uint64_t last = ParseDecimal(part.substr(dash + 1)).value_or(limit);
    if (last >= limit || first > last || (!ranges.empty() && first <= ranges.back().second)) {
      return false;
    }
    ranges.emplace_back(first, last);
  }
  return true;
}

std::string IndexLine(absl::string_view key, const std::string& text) {
  std::string escaped = absl::CEscape(text);
  // Lines lose their trailing blanks.
  if (absl::EndsWith(escaped, " ")) escaped.replace(escaped.size() - 1, 1, "\\040");
  return absl::StrCat(key, " ", escaped, "\n");
}

bool ParseIndexLine(absl::string_view line, TestIndex& index,
                    std::vector<TestIndex::Group>*& file) {
  const std::pair<absl::string_view, absl::string_view> field =
      absl::StrSplit(line, absl::MaxSplits(' ', 1));
  if (field.first == "lines" && file != nullptr) {
    const std::pair<absl::string_view, absl::string_view> lists =
        absl::StrSplit(field.second, absl::MaxSplits(' ', 1));
    TestIndex::Group& group = file->emplace_back();
    return ParseRanges(lists.first, kHighestLine + 1, group.lines) &&
           ParseRanges(lists.second, index.tests.size(), group.tests);
  }
  std::string text;
  if (!absl::CUnescape(field.second, &text)) return false;
  if (field.first == "file") {
    file = &index.files[text];
  } else if (field.first == "test" || field.first == "gap") {
    (field.first == "test" ? index.tests : index.gaps).push_back(std::move(text));
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool Includes(const Ranges& ranges, uint32_t number) {
  const auto range = std::ranges::lower_bound(ranges, number, {}, &Ranges::value_type::second);
  return range != ranges.end() && range->first <= number;
}

void TestIndexWriter::AddMapped(const LineSet& lines) {
  for (const FileLines& file : lines) files_[file.path].try_emplace(RangesOf(file.lines));
}

void TestIndexWriter::Add(const std::string& test, const LineSet& lines) {
  const uint32_t number = tests_.try_emplace(test, tests_.size()).first->second;
  for (const FileLines& file : lines) {
    std::vector<uint32_t>& tests = files_[file.path][RangesOf(file.lines)];
    if (tests.empty() || tests.back() != number) tests.push_back(number);
  }
}

std::string TestIndexWriter::Encode() const {
  std::string text = absl::StrCat(kIndexHeader, "\n");
  for (const std::string& gap : gaps_) text += IndexLine("gap", gap);
  // In the order of their names, related tests are neighbours and make long ranges.
  std::vector<uint32_t> ranks(tests_.size());
  uint32_t rank = 0;
  for (const auto& [name, number] : tests_) {
    ranks[number] = rank++;
    text += IndexLine("test", name);
  }
  for (const auto& [path, entries] : files_) {
    std::vector<std::pair<uint32_t, const Ranges*>> reached;
    std::map<uint32_t, Ranges> tests_of_line;
    for (const auto& [lines, tests] : entries) {
      for (const uint32_t test : tests) reached.emplace_back(ranks[test], &lines);
      if (tests.empty()) reached.emplace_back(UINT32_MAX, &lines);
    }
    std::ranges::sort(reached, {}, &std::pair<uint32_t, const Ranges*>::first);
    for (const auto& [test, lines] : reached) {
      for (const auto& [first, last] : *lines) {
        auto entry = tests_of_line.lower_bound(first);
        for (uint32_t line = first; line <= last; ++line, ++entry) {
          entry = tests_of_line.try_emplace(entry, line);
          if (test != UINT32_MAX) Extend(entry->second, test);
        }
      }
    }
    std::map<Ranges, Ranges> lines_of_tests;
    for (const auto& [line, tests] : tests_of_line) Extend(lines_of_tests[tests], line);
    text += IndexLine("file", path);
    for (const auto& [tests, lines] : lines_of_tests) {
      absl::StrAppend(&text, "lines ", RangesText(lines), tests.empty() ? "" : " ",
                      RangesText(tests), "\n");
    }
  }
  return text + "end\n";
}

bool TestIndex::Claims(Bytes head) {
  // However it was saved, also as UTF-16, so that Parse can say what is wrong with it.
  std::string text = absl::AsciiStrToLower(head);
  std::erase(text, '\0');
  return absl::StrContains(text, "profvet-index ");
}

Result<TestIndex> TestIndex::Parse(Bytes file) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  const auto refuse = [](Finding finding) {
    finding.remedy = "Write the index again, with `profvet collect --index` of this release.";
    return finding;
  };
  if (const absl::string_view first = lines.Next().value_or(""); first != kIndexHeader) {
    return refuse(
        lines.Error(absl::StrCat("expected ", Quoted(kIndexHeader), ", not ", Quoted(first))));
  }
  TestIndex index;
  std::vector<Group>* source = nullptr;
  while (const std::optional<absl::string_view> line = lines.Next()) {
    if (*line == "end" && !lines.Peek()) return index;
    if (!ParseIndexLine(*line, index, source)) {
      return refuse(lines.Error("cannot understand " + Quoted(*line)));
    }
  }
  return refuse(Finding(kTruncated, "the line `end` is missing", file.size()));
}

}  // namespace profvet::coverage
