#include "instr/check/text_examine.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "instr/check/decoded_records.h"
#include "instr/io/text_reader.h"

namespace profvet::check {
namespace {

// The flags at the top of the file, without traces. Without them, no record has a meaning.
Result<instr::Profile> ReadFlagLines(Bytes file) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file.substr(0, file.find('\0'))));
  std::string flags;
  while (absl::StartsWith(lines.Peek().value_or(""), ":")) {
    const absl::string_view line = *lines.Next();
    if (absl::EqualsIgnoreCase(line, ":temporal_prof_traces")) break;
    absl::StrAppend(&flags, line, "\n");
  }
  return instr::ReadText(flags);
}

// A paragraph that starts inside a record has a number, "$SIZE" or "VALUE:COUNT" for a name.
bool IsMisread(const instr::Record& record) {
  absl::string_view name = record.name.text();
  name.remove_prefix(name.find_last_of(":$") + 1);
  return ParseAnyRadix(absl::StripAsciiWhitespace(name)).has_value();
}

instr::Profile RescueParagraphs(Bytes file) {
  Result<instr::Profile> profile = ReadFlagLines(file);
  if (!profile.ok()) return {};
  for (const Extent& paragraph : SplitParagraphs(file)) {
    const Bytes text = file.substr(paragraph.offset, paragraph.size);
    Result<instr::Profile> part = instr::ReadText(text);
    // A last line without its end may be a number that was cut short.
    if (!part.ok() || text.back() != '\n') continue;
    if (std::ranges::any_of(part->records, IsMisread)) continue;
    std::ranges::move(part->records, std::back_inserter(profile->records));
    std::ranges::move(part->vtable_names, std::back_inserter(profile->vtable_names));
  }
  return *std::move(profile);
}

}  // namespace

std::vector<Extent> SplitParagraphs(Bytes file) {
  std::vector<Extent> paragraphs;
  uint64_t start = 0;
  for (uint64_t line = 0; line < file.size();) {
    const uint64_t end = std::min(file.find('\n', line), file.size() - 1) + 1;
    // Writers leave a blank line between a function's bitmap and its value data.
    const bool parts = absl::StripAsciiWhitespace(file.substr(line, end - line)).empty() &&
                       !absl::StartsWith(file.substr(end), "# Num Value Kinds:");
    if (end == file.size() || parts) {
      paragraphs.push_back({start, end - start});
      start = end;
    }
    line = end;
  }
  return paragraphs;
}

Examination ExamineText(Bytes file, const ProfileSink& recovered) {
  Examination result;
  result.fingerprint = absl::HashOf(file);
  Result<instr::Profile> read = instr::ReadText(file);
  if (!read.ok()) {
    result.findings.Add(read.finding());
    result.retention.counts_unknown = result.retention.records_unknown = true;
    result.retention.Mention("records that do not parse are left out");
  }
  instr::Profile profile = read.ok() ? *std::move(read) : RescueParagraphs(file);
  SiftRecords(profile, {}, result);
  if (profile.records.empty()) result.flags.clear();
  if (recovered) recovered(std::move(profile));
  return result;
}

}  // namespace profvet::check
