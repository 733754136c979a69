// profvet xray account: counts, quantiles, and self and total time for each function.

#include "debugtools/command.h"
#include "debugtools/xray_job.h"
#include "xray/report/account_report.h"

namespace profvet::xray_account_command {
namespace {

constexpr Option kFormatOption{"format", "FORMAT", "text (default), csv or json", "f"};
constexpr Option kSortOption{
    "sort", "COLUMN", "funcid (default), count, min, med, 90p, 99p, max, sum, self or func", "s"};
constexpr Option kSortOrderOption{"sortorder", "ORDER", "asc (default) or dsc", "r"};
constexpr Option kTopOption{"top", "N", "Only the first N rows", "p"};
constexpr Option kRecursiveCallsOnlyOption{"recursive-calls-only", "",
                                           "Only the calls that are part of a recursion"};

std::vector<xray::AccountRow> XrayAccountRows(const XrayJob& job, xray::CallFilter filter) {
  std::vector<xray::AccountRow> rows;
  std::vector<uint32_t> functions;
  for (const xray::FunctionAccount& account : xray::Account(job.log, job.findings, filter)) {
    rows.push_back({account, job.program.names.Name(account.function)});
    functions.push_back(account.function);
  }
  std::vector<std::string> locations = job.program.LocationsOf(functions, job.findings);
  for (size_t i = 0; i < rows.size(); ++i) rows[i].location = std::move(locations[i]);
  return rows;
}

Result<int> RunXrayAccount(const Arguments& arguments) {
  enum Format : size_t { kText, kCsv, kJson };
  ASSIGN_OR_RETURN(const size_t format, arguments.Choice(kFormatOption, {"text", "csv", "json"}));
  ASSIGN_OR_RETURN(const size_t column, arguments.Choice(kSortOption, xray::kAccountColumns));
  ASSIGN_OR_RETURN(const size_t order, arguments.Choice(kSortOrderOption, {"asc", "dsc"}));
  ASSIGN_OR_RETURN(const uint64_t top, arguments.Number(kTopOption, 0));
  const auto filter = arguments.Flag(kRecursiveCallsOnlyOption) ? xray::CallFilter::kRecursiveOnly
                                                                : xray::CallFilter::kAll;
  return RunXrayJob(arguments, [&](const XrayJob& job) {
    std::vector<xray::AccountRow> rows = XrayAccountRows(job, filter);
    xray::SortAccounts(rows, column, order == 1);
    if (top > 0 && top < rows.size()) rows.resize(top);
    if (format == kJson || arguments.Flag(kJsonOption)) {
      // The job adds this finding only after the report, which is too late for the document.
      Findings findings = job.findings;
      job.program.names.ReportUnknown(job.log, findings);
      xray::WriteAccountJson(job.log, rows, findings, job.out);
    } else if (format == kCsv) {
      xray::WriteAccountCsv(job.log, rows, job.out);
    } else {
      xray::WriteAccountText(job.log, rows, job.out);
    }
  });
}

const Registration kXrayAccountCommand({
    .name = "xray account",
    .usage = "[options] LOG",
    .summary = "Count and time the calls in an XRay log",
    .details = R"(Covers the calls that both begin and end in the log. Quantiles are exact.

Examples:
  profvet xray account --instr_map ./server xray-log.server.Ab12Cd
  profvet xray account -m ./server --sort=self --sortorder=dsc --top=10 xray-log.server.Ab12Cd
)",
    .options = WithXrayOptions({
        kFormatOption,
        kJsonOption.WithHelp("The same as --format=json"),
        kSortOption,
        kSortOrderOption,
        kTopOption,
        kRecursiveCallsOnlyOption,
        {"deduce-sibling-calls", "", "Always on: an exit also ends the calls above its own", "d"},
    }),
    .run = RunXrayAccount,
});

}  // namespace
}  // namespace profvet::xray_account_command
