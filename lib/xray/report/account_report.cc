#include "xray/report/account_report.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "base/names.h"
#include "xray/report/durations.h"

namespace profvet::xray {
namespace {

constexpr size_t kFirstTimeColumn = 2;
constexpr size_t kNameColumn = std::size(kAccountColumns) - 1;

std::array<uint64_t, kNameColumn> NumbersOf(const AccountRow& row) {
  const FunctionAccount& a = row.account;
  return {a.function, a.count, a.min, a.median, a.p90, a.p99, a.max, a.sum, a.self};
}

std::string CsvField(absl::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(Printable(text), {{"\"", "\"\""}}), "\"");
}

}  // namespace

void SortAccounts(std::vector<AccountRow>& rows, size_t column, bool descending) {
  std::ranges::stable_sort(rows, [&](const AccountRow& first, const AccountRow& second) {
    const AccountRow& a = descending ? second : first;
    const AccountRow& b = descending ? first : second;
    return column == kNameColumn ? a.name < b.name : NumbersOf(a)[column] < NumbersOf(b)[column];
  });
}

void WriteAccountText(const Log& log, const std::vector<AccountRow>& rows, TextSink& out) {
  for (size_t column = 0; column < kNameColumn; ++column) {
    out.Append(absl::StrFormat("%*s", column == 1 ? 12 : 8, kAccountColumns[column]));
  }
  out.Append("  function\n");
  for (const AccountRow& row : rows) {
    out.Append(absl::StrFormat("%8d%12d", row.account.function, row.account.count));
    for (size_t column = kFirstTimeColumn; column < kNameColumn; ++column) {
      out.Append(absl::StrFormat(" %7s", DurationText(log.Seconds(NumbersOf(row)[column]))));
    }
    out.Append("  ", Printable(row.name), row.location.empty() ? "" : "  ", Printable(row.location),
               "\n");
  }
}

void WriteAccountCsv(const Log& log, const std::vector<AccountRow>& rows, TextSink& out) {
  out.Append("funcid,count,min,median,90%ile,99%ile,max,sum,debug,function,self\n");
  for (const AccountRow& row : rows) {
    const FunctionAccount& a = row.account;
    out.Append(a.function, ",", a.count);
    for (const uint64_t ticks : {a.min, a.median, a.p90, a.p99, a.max, a.sum}) {
      out.Append(absl::StrFormat(",%e", log.Seconds(ticks)));
    }
    out.Append(",", CsvField(row.location.empty() ? "(unknown)" : row.location), ",",
               CsvField(row.name), absl::StrFormat(",%e\n", log.Seconds(a.self)));
  }
}

void WriteAccountJson(const Log& log, const std::vector<AccountRow>& rows, const Findings& findings,
                      TextSink& out) {
  Json functions = Json::array();
  for (const AccountRow& row : rows) {
    Json& function = functions.emplace_back(Json::object());
    for (size_t column = 0; column < kNameColumn; ++column) {
      function[std::string(kAccountColumns[column])] = NumbersOf(row)[column];
    }
    function["func"] = row.name;
    if (!row.location.empty()) function["location"] = row.location;
  }
  out.Append(JsonDocument({{"version", 1},
                           {"ticks_per_second", log.header.ticks_per_second},
                           {"functions", std::move(functions)},
                           {"findings", ToJson(findings)}}));
}

}  // namespace profvet::xray
