#include "sample/profgen/unsymbolized.h"

#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "sample/io/reader.h"

namespace profvet::sample::profgen {
namespace {

constexpr Bytes kRangeMark = "-";
constexpr Bytes kBranchMark = "->";

class UnsymbolizedReader {
 public:
  UnsymbolizedReader(LineReader lines, uint64_t base, bool probes, Names& names)
      : lines_(lines), base_(base), probes_(probes), names_(names) {}

  Result<Counters> Run() {
    Counters counters;
    counters.contexts = NextIsKey();
    while (lines_.Peek()) {
      ContextKey key;
      if (counters.contexts) RETURN_IF_ERROR(ReadKey(key));
      Counts& counts = counters.by_context[key];
      RETURN_IF_ERROR(ReadList(kRangeMark, "ranges", counts.ranges));
      RETURN_IF_ERROR(ReadList(kBranchMark, "branches", counts.branches));
    }
    counters.Settle();
    return counters;
  }

 private:
  bool NextIsKey() const {
    return absl::StartsWith(absl::StripAsciiWhitespace(lines_.Peek().value_or("")), "[");
  }

  Result<Bytes> NextLine(Bytes expected) {
    const std::optional<Bytes> line = lines_.Next();
    if (!line)
      return lines_.Error(absl::StrCat("the file ends before its list of ", expected, " does"));
    return absl::StripAsciiWhitespace(*line);
  }

  std::optional<uint64_t> ParseOffset(Bytes text) const {
    uint64_t offset = 0;
    if (!absl::SimpleHexAtoi(text, &offset)) return std::nullopt;
    return offset + base_;
  }

  Status ReadKey(ContextKey& key) {
    ASSIGN_OR_RETURN(const Bytes line, NextLine("contexts"));
    Bytes text = line;
    if (!absl::ConsumePrefix(&text, "[") || !absl::ConsumeSuffix(&text, "]")) {
      return lines_.Error(Quoted(line) + " is not a context in brackets");
    }
    if (text.empty()) return {};
    if (absl::StartsWithIgnoreCase(text, "0x") != probes_) {
      Finding finding =
          lines_.Error(probes_ ? "the contexts are of lines, but the program has probes"
                               : "the contexts are of probes, but none are in use");
      finding.remedy = "Give the --binary and --use-dwarf-correlation that the file was made with.";
      return finding;
    }
    if (!probes_) {
      Result<Context> frames = ParseContext(text, names_);
      if (!frames.ok()) return lines_.Error(frames.finding().message);
      key.frames = *std::move(frames);
      return {};
    }
    for (const Bytes call : absl::StrSplit(text, '@')) {
      const std::optional<uint64_t> address = ParseOffset(call);
      if (!address) return lines_.Error(Quoted(call) + " is not the address of a call");
      key.calls.push_back(*address);
    }
    return {};
  }

  Status ReadList(Bytes mark, Bytes what, CountList& list) {
    ASSIGN_OR_RETURN(const Bytes heading, NextLine(what));
    const std::optional<uint64_t> size = ParseDecimal(heading);
    if (!size) return lines_.Error(absl::StrCat(Quoted(heading), " is not the number of ", what));
    for (uint64_t i = 0; i < *size; ++i) {
      ASSIGN_OR_RETURN(const Bytes line, NextLine(what));
      const std::pair<Bytes, Bytes> fields = absl::StrSplit(line, absl::MaxSplits(':', 1));
      const std::pair<Bytes, Bytes> ends = absl::StrSplit(fields.first, absl::MaxSplits(mark, 1));
      const std::optional<uint64_t> from = ParseOffset(ends.first);
      const std::optional<uint64_t> to = ParseOffset(ends.second);
      const std::optional<uint64_t> count = ParseDecimal(fields.second);
      if (!from || !to || !count) {
        return lines_.Error(absl::StrCat(Quoted(line), " is not FROM", mark, "TO:COUNT"));
      }
      if (mark == kRangeMark && *from > *to) {
        return lines_.Error(absl::StrCat("the range ", Quoted(line), " ends before it starts"));
      }
      if (*count != 0 || mark == kRangeMark) list.Add({*from, *to, *count});
    }
    return {};
  }

  LineReader lines_;
  uint64_t base_;
  bool probes_;
  Names& names_;
};

}  // namespace

std::string WriteUnsymbolized(const Counters& counters, uint64_t base, const Names& names) {
  std::map<std::string, const Counts*> by_spelling;
  for (const auto& [key, counts] : counters.by_context) {
    const std::string calls = absl::StrJoin(key.calls, " @ ", [&](std::string* to, uint64_t call) {
      absl::StrAppend(to, "0x", absl::Hex(call - base));
    });
    by_spelling.emplace(calls + Spell(key.frames, names), &counts);
  }
  const Bytes indent = counters.contexts ? "  " : "";
  std::string text;
  const auto append = [&](const CountList& list, Bytes mark) {
    absl::StrAppend(&text, indent, list.entries().size(), "\n");
    for (const auto& [from, to, count] : list.entries()) {
      absl::StrAppend(&text, indent, absl::Hex(from - base), mark, absl::Hex(to - base), ":", count,
                      "\n");
    }
  };
  for (const auto& [spelling, counts] : by_spelling) {
    if (counters.contexts) absl::StrAppend(&text, "[", spelling, "]\n");
    append(counts->ranges, kRangeMark);
    append(counts->branches, kBranchMark);
  }
  return text;
}

Result<Counters> ReadUnsymbolized(Bytes file, uint64_t base, bool probes, Names& names) {
  ASSIGN_OR_RETURN(const LineReader lines, LineReader::Open(file));
  return UnsymbolizedReader(lines, base, probes, names).Run();
}

}  // namespace profvet::sample::profgen
