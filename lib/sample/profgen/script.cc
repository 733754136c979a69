#include "sample/profgen/script.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "sample/profgen/scan.h"

namespace profvet::sample::profgen {
namespace {

constexpr Bytes kRecordMark = "PERF_RECORD_";
constexpr Bytes kMappingMark = "PERF_RECORD_MMAP";

bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
bool EndsWord(char c) { return IsBlank(c) || c == '\n'; }

const char* SkipBlanks(const char* text) {
  while (IsBlank(*text)) ++text;
  return text;
}

Bytes Trimmed(Bytes text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

// The line that holds `position`, without its line feed.
Bytes LineAround(Bytes text, size_t position) {
  const size_t start = position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
  return text.substr(start, text.find('\n', position) - start);
}

Bytes TakeLastWord(Bytes& text) {
  text = Trimmed(text);
  const Bytes word = text.substr(text.find_last_of(" \t") + 1);
  text.remove_suffix(word.size());
  return word;
}

// Takes what lies before the first of `ends`, and that character too.
Bytes TakeUntil(Bytes& text, Bytes ends) {
  text = Trimmed(text);
  const Bytes field = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return Trimmed(field);
}

template <typename T>
std::optional<T> ParseWhole(Bytes word, int radix) {
  T value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value, radix);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return value;
}

std::optional<uint64_t> ParseAddress(Bytes word) {
  if (absl::StartsWithIgnoreCase(word, "0x")) word.remove_prefix(2);
  return ParseWhole<uint64_t>(word, 16);
}

// "77", or with the thread "77/78".
std::optional<int64_t> ParsePid(Bytes word) {
  const size_t slash = word.find('/');
  if (slash != Bytes::npos && !ParseWhole<int32_t>(word.substr(slash + 1), 10)) return std::nullopt;
  return ParseWhole<int32_t>(word.substr(0, slash), 10);
}

// Where the first branch record has its first slash, or npos.
size_t FindBranchMark(Bytes line) {
  size_t slash = line.find("/0");
  while (slash != Bytes::npos && !absl::StartsWithIgnoreCase(line.substr(slash), "/0x")) {
    slash = line.find("/0", slash + 1);
  }
  return slash;
}

std::optional<Mapping> ParseMapping(Bytes line) {
  const size_t mark = line.find(kMappingMark);
  if (mark == Bytes::npos) return std::nullopt;
  line.remove_prefix(mark + kMappingMark.size());
  absl::ConsumePrefix(&line, "2");
  if (line.empty() || !IsBlank(line[0])) return std::nullopt;
  const std::optional<int64_t> pid = ParsePid(TakeUntil(line, ":"));
  const bool bracket_follows = TakeUntil(line, "[").empty();
  const std::optional<uint64_t> address = ParseAddress(TakeUntil(line, "("));
  const std::optional<uint64_t> size = ParseAddress(TakeUntil(line, ")"));
  const bool offset_follows = TakeUntil(line, "@").empty();
  Bytes file = TakeUntil(line, "]");
  const std::optional<uint64_t> offset = ParseAddress(TakeUntil(file, " \t"));
  if (!pid || !bracket_follows || !address || !size || !offset_follows || !offset ||
      !absl::ConsumePrefix(&line, ":")) {
    return std::nullopt;
  }
  Mapping mapping{.pid = *pid, .address = *address, .size = *size, .offset = *offset};
  mapping.executable = absl::StrContains(TakeUntil(line, " \t"), 'x');
  mapping.path = std::string(absl::StripSuffix(Trimmed(line), " (deleted)"));
  if (mapping.path.empty()) return std::nullopt;
  if (TakeUntil(file, "<").empty()) {
    const Bytes digits = TakeUntil(file, ">");
    if (digits.size() % 2 != 0 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
      return std::nullopt;
    }
    mapping.build_id = absl::HexStringToBytes(digits);
  }
  return mapping;
}

// Reads "0x" and hex digits, and moves `text` past them.
[[gnu::always_inline]] inline bool ScanPrefixedHex(const char*& text, uint64_t& value) {
  if ((Load<uint16_t>(text) | 0x2000) != ('x' << 8 | '0')) return false;
  const HexNumber number = ScanHex(text + 2);
  value = number.value;
  text += 2 + number.digits;
  return number.digits != 0;
}

// Reads branch records up to the end of the line. Gives the line feed, or else the first word that
// is no record. One that lacks the flags of the record before it was cut short.
const char* ScanBranches(const char* text, std::vector<Branch>& branches) {
  branches.clear();
  for (bool had_flags = false; *text != '\n';) {
    const char* const word_end = ScanWord(text);
    const char* next = text;
    Branch branch;
    if (!ScanPrefixedHex(next, branch.from) || *next != '/') break;
    ++next;
    if (!ScanPrefixedHex(next, branch.to)) break;
    const bool has_flags = *next == '/';
    if (!has_flags && (had_flags || next != word_end)) break;
    had_flags = has_flags;
    branches.push_back(branch);
    text = SkipBlanks(word_end);
  }
  return text;
}

class ScriptParser {
 public:
  ScriptParser(Bytes text, bool with_stacks, ScriptListener& listener)
      : text_(text), with_stacks_(with_stacks), listener_(listener) {}

  uint64_t Run() {
    for (const char* start = text_.begin(); start != text_.end();) {
      ++line_;
      const char* end = ParseCommonLine(start);
      if (end == nullptr) {
        const Bytes line = LineAround(text_, start - text_.begin());
        ParseOtherLine(line);
        end = line.end();
      }
      start = end + 1;
    }
    EndOpenSample();
    return line_;
  }

 private:
  // Blank lines, frames and branches. Gives the line feed, or null for any other line.
  const char* ParseCommonLine(const char* start) {
    const char* next = SkipBlanks(start);
    if (*next == '\n') {
      EndOpenSample();
      return next;
    }
    if (const HexNumber number = ScanHex(next);
        number.digits != 0 && EndsWord(next[number.digits])) {
      next = SkipBlanks(next + number.digits);
      if (*next == '\n') {
        if (!with_stacks_ || (*start != '\t' && sample_.stack.empty())) return nullptr;
        sample_.stack.push_back(number.value);
        return next;
      }
    }
    next = ScanBranches(next, sample_.branches);
    if (*next != '\n') {
      sample_.branches.clear();
      return nullptr;
    }
    EndSample();
    return next;
  }

  void ParseOtherLine(Bytes line) {
    const Bytes words = Trimmed(line);
    if (words[0] == '#') {
      ParseRecord(words);
      return;
    }
    const size_t mark = FindBranchMark(words);
    const Bytes before_mark = words.substr(0, mark);
    if (mark != Bytes::npos && !absl::StrContains(before_mark, kRecordMark)) {
      // A sample that was cut short can have the next record on its line.
      if (!ParseBranchLine(words, before_mark)) ParseRecord(words);
    } else if (absl::StrContains(words, kRecordMark)) {
      ParseRecord(words);
    } else if (with_stacks_) {
      ParseLineOfStack(line, words);
    } else {
      ParseLineWithoutBranches(line, words);
    }
  }

  void ParseRecord(Bytes words) {
    if (!absl::StrContains(words, kMappingMark)) return;
    if (const std::optional<Mapping> mapping = ParseMapping(words)) {
      listener_.OnMapping(*mapping);
    } else {
      listener_.OnDamage(line_, Quoted(words) + " is not an mmap event");
    }
  }

  // False if the line is damaged.
  bool ParseBranchLine(Bytes words, Bytes before_mark) {
    const Bytes fields = before_mark.substr(0, before_mark.find_last_of(" \t") + 1);
    const char* const stop = ScanBranches(words.begin() + fields.size(), sample_.branches);
    bool sound = false;
    if (*stop != '\n') {
      const char* const word_end = std::find_if(stop, words.end(), IsBlank);
      Spoil(Quoted(Bytes(stop, word_end - stop)) + " is not a whole branch record");
    } else if (!ParseFields(fields)) {
      Spoil(Quoted(words) + " has other fields than a pid, an address and branches");
    } else {
      sound = true;
    }
    EndSample();
    return sound;
  }

  // What may stand before the branches: "[[COMMAND] PID] ADDRESS" or "PID/THREAD".
  bool ParseFields(Bytes fields) {
    Bytes word = TakeLastWord(fields);
    if (ParseWhole<uint64_t>(word, 16)) word = TakeLastWord(fields);
    if (word.empty()) return true;
    sample_.pid = ParsePid(word);
    return sample_.pid.has_value();
  }

  void ParseLineOfStack(Bytes line, Bytes words) {
    const bool tabbed = line[0] == '\t';
    if (sample_.stack.empty() && !sample_.damaged && !tabbed && ParseHeading(line, words)) return;
    const bool like_branches =
        !tabbed && (absl::StartsWithIgnoreCase(words, "0x") || absl::StrContains(words, '/'));
    if (const std::optional<uint64_t> address = ParseAddress(words); address && !like_branches) {
      sample_.stack.push_back(*address);
      return;
    }
    Spoil(Quoted(words) + " is neither the address of a frame nor a list of branches");
    if (like_branches) EndSample();
  }

  // A count or a pid before a stack. Either could pass for a frame, but frames are indented alike.
  bool ParseHeading(Bytes line, Bytes words) {
    const char next_start = line.end() + 1 == text_.end() ? '\n' : line.end()[1];
    // perf pads a pid to five columns or more, and puts one space after it.
    const bool like_pid =
        words.size() >= 5 && absl::StripSuffix(line, "\r") == absl::StrCat(words, " ");
    if (!like_pid && EndsWord(next_start) && ParseCount(line, words)) return true;
    if (next_start != '\t') return false;
    sample_.pid = ParsePid(TakeLastWord(words));
    return sample_.pid.has_value();
  }

  bool ParseCount(Bytes line, Bytes words) {
    const std::optional<uint64_t> count = IsBlank(line[0]) ? std::nullopt : ParseDecimal(words);
    sample_.repeats = count.value_or(sample_.repeats);
    return count.has_value();
  }

  // In a script without stacks, the frames of the odd sample that has one are passed over.
  void ParseLineWithoutBranches(Bytes line, Bytes words) {
    if (ParseCount(line, words) || (line[0] == '\t' && ParseAddress(words))) return;
    if (!ParseFields(words)) Spoil(Quoted(words) + " is not a sample");
    EndSample();
  }

  void Spoil(std::string message) {
    listener_.OnDamage(line_, std::move(message));
    sample_.damaged = true;
  }

  void EndOpenSample() {
    if (!sample_.stack.empty() || sample_.damaged) EndSample();
  }

  void EndSample() {
    listener_.OnSample(sample_);
    sample_.repeats = 1;
    sample_.pid.reset();
    sample_.damaged = false;
    sample_.stack.clear();
    sample_.branches.clear();
  }

  Bytes text_;
  bool with_stacks_;
  ScriptListener& listener_;
  uint64_t line_ = 0;
  RawSample sample_;
};

}  // namespace

uint64_t ParseScript(Bytes text, bool with_stacks, ScriptListener& listener) {
  return ScriptParser(text, with_stacks, listener).Run();
}

std::optional<bool> HasStacks(Bytes text) {
  constexpr int kSamplesThatDecide = 100;
  int samples = 0;
  int with_stack = 0;
  bool after_frame = false;
  for (size_t start = 0; start < text.size() && samples < kSamplesThatDecide;) {
    const Bytes line = LineAround(text, start);
    start += line.size() + 1;
    const Bytes words = Trimmed(line);
    if (const size_t mark = FindBranchMark(words); mark != Bytes::npos) {
      ++samples;
      with_stack += after_frame && ParseAddress(words.substr(0, mark));
    }
    after_frame = absl::StartsWith(line, "\t") && !absl::StrContains(words, '/');
    after_frame |= ParseAddress(words) && (IsBlank(line[0]) || !ParseDecimal(words));
  }
  if (samples == 0) return std::nullopt;
  return 2 * with_stack >= samples;
}

std::vector<Mapping> MappingsIn(Bytes text) {
  std::vector<Mapping> mappings;
  for (size_t bracket = text.find('['); bracket != Bytes::npos;) {
    const Bytes line = LineAround(text, bracket);
    if (std::optional<Mapping> mapping = ParseMapping(line))
      mappings.push_back(*std::move(mapping));
    bracket = text.find('[', line.end() - text.begin());
  }
  return mappings;
}

size_t WholeSamplesIn(Bytes text) {
  const size_t whole_lines = text.rfind('\n') + 1;
  size_t after_blank_line = 0;
  for (size_t end = whole_lines; end > 0;) {
    const Bytes line = LineAround(text, end - 1);
    if (FindBranchMark(line) != Bytes::npos) return end;
    if (after_blank_line == 0 && Trimmed(line).empty()) after_blank_line = end;
    end -= line.size() + 1;
  }
  return after_blank_line != 0 ? after_blank_line : whole_lines;
}

}  // namespace profvet::sample::profgen
