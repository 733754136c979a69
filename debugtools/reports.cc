#include "debugtools/reports.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/names.h"
#include "debugtools/terminal.h"

namespace profvet {

void JsonListPrinter::Start() {
  if (!started_) Print(absl::StrCat("{\"version\":1,\"", key_, "\":["));
  started_ = true;
}

void JsonListPrinter::Add(const Json& item) {
  if (started_) Print(",");
  Start();
  Print("\n");
  Print(absl::StripSuffix(JsonLine(item), "\n"));
}

void JsonListPrinter::Finish(const Json& rest) {
  Start();
  Print(absl::StrCat("\n]", rest.empty() ? "" : ",", JsonLine(rest).substr(1)));
}

std::string CountFindings(const Findings& findings) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    const uint64_t count = findings.Count(severity);
    if (count > 0) counts.push_back(Plural(count, SeverityName(severity)));
  }
  return counts.empty() ? "no findings" : absl::StrJoin(counts, ", ");
}

Json ToJson(const SalvagedFile& file) {
  return {{"file", file.path},
          {"state", std::string(StateName(file.state))},
          {"recovered", file.recovered},
          {"lost", file.lost ? Json(*file.lost) : Json()},
          {"detail", file.detail}};
}

std::string DescribeDamagedFiles(const SalvageReport& report) {
  constexpr size_t kMostLines = 50;
  std::string text;
  size_t damaged = 0;
  for (const SalvagedFile& file : report.files) {
    if (file.state == SalvagedFile::State::kIntact || ++damaged > kMostLines) continue;
    const std::string line = absl::StrCat(
        StateName(file.state), ": ", file.path, ": recovered ", Plural(file.recovered, report.unit),
        ", lost ", file.lost ? absl::StrCat(*file.lost) : "an unknown number",
        file.detail.empty() ? "" : "; ", file.detail);
    absl::StrAppend(&text, Printable(line), "\n");
  }
  if (damaged > kMostLines) {
    absl::StrAppend(&text, "and ", damaged - kMostLines, " more; the JSON report lists all\n");
  }
  return text;
}

}  // namespace profvet
