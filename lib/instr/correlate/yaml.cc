#include "instr/correlate/yaml.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/names.h"

namespace profvet::correlate {
namespace {

// Whether YAML reads the text as this very string without quotes.
bool IsPlainScalar(absl::string_view text) {
  constexpr absl::string_view kKeywords[] = {"null", "Null",  "NULL",  "true", "True",
                                             "TRUE", "false", "False", "FALSE"};
  double number = 0;
  if (text.empty() || absl::StrContains("-, ", text[0]) || text.back() == ' ' ||
      std::ranges::count(kKeywords, text) > 0 ||
      (!absl::ascii_isalpha(text[0]) && absl::SimpleAtod(text, &number))) {
    return false;
  }
  return std::ranges::all_of(
      text, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("_-^., ", c); });
}

std::string YamlString(absl::string_view text) {
  if (IsPlainScalar(text)) return std::string(text);
  if (std::ranges::all_of(text, [](char c) { return absl::ascii_isprint(c); })) {
    return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
  }
  return "\"" + Printable(absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}})) + "\"";
}

}  // namespace

Result<std::string> DebugRecordsAsYaml(const Program& program) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(program.module.path));
  ASSIGN_OR_RETURN(const std::vector<program::DebugRecord> records, DebugRecordsOf(*file, true));
  std::string text = "---\nProbes:\n";
  const auto field = [&](absl::string_view key, const absl::AlphaNum& value) {
    absl::StrAppendFormat(&text, "    %-17s%s\n", key, value.Piece());
  };
  for (const auto& [name, record, source] : records) {
    if (!program.module.counters.Holds(record.counters_address)) continue;
    absl::StrAppend(&text, "  - Function Name:   ", YamlString(name), "\n");
    if (!source.linkage_name.empty()) field("Linkage Name:", YamlString(source.linkage_name));
    field("CFG Hash:", absl::StrFormat("0x%X", record.hash));
    field("Counter Offset:",
          absl::StrFormat("0x%X", record.counters_address - program.module.counters.address));
    field("Num Counters:", record.num_counters);
    if (!source.file.empty()) field("File:", YamlString(source.file));
    if (source.line != 0) field("Line:", source.line);
  }
  return text + "...\n";
}

}  // namespace profvet::correlate
