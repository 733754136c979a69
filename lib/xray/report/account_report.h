// The table that `xray account` prints.

#ifndef PROFVET_XRAY_REPORT_ACCOUNT_REPORT_H_
#define PROFVET_XRAY_REPORT_ACCOUNT_REPORT_H_

#include <string>
#include <vector>

#include "xray/io/text_sink.h"
#include "xray/report/account.h"

namespace profvet::xray {

struct AccountRow {
  FunctionAccount account;
  std::string name;
  std::string location;  // Empty if unknown.
};

// The columns by which rows can be sorted, under llvm-xray's names.
inline constexpr absl::string_view kAccountColumns[] = {"funcid", "count", "min", "med",  "90p",
                                                        "99p",    "max",   "sum", "self", "func"};

// `column` is an index into kAccountColumns. Equal rows keep their order.
void SortAccounts(std::vector<AccountRow>& rows, size_t column, bool descending);

void WriteAccountText(const Log& log, const std::vector<AccountRow>& rows, TextSink& out);
// llvm-xray's columns, in seconds, and then `self`.
void WriteAccountCsv(const Log& log, const std::vector<AccountRow>& rows, TextSink& out);
// Exact: times are in ticks.
void WriteAccountJson(const Log& log, const std::vector<AccountRow>& rows, const Findings& findings,
                      TextSink& out);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_REPORT_ACCOUNT_REPORT_H_
