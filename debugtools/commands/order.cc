// profvet order: an order of functions for the linker, from temporal traces.

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "debugtools/text_output.h"
#include "instr/io/function_order.h"
#include "instr/io/name_index.h"
#include "instr/io/read.h"

namespace profvet::order_command {
namespace {

constexpr Option kTestTracesOption{"num-test-traces", "N",
                                   "Hold out the last N traces, and score the order on them"};

// A trace refers to a function by a hash, and a filter may have dropped the record with its name.
void DropUnnamedCalls(const instr::NameIndex& names, std::vector<instr::Trace>& traces) {
  size_t dropped = 0;
  for (instr::Trace& trace : traces) {
    dropped += std::erase_if(trace.name_refs, [&](uint64_t f) { return names.Find(f).empty(); });
  }
  if (dropped == 0) return;
  Say("left out " + Plural(dropped, "call") + " of functions that have no record, and so no name");
}

// An order file has one name on each line, and no escapes.
void DropUnwritableNames(const instr::NameIndex& names, std::vector<instr::Trace>& traces) {
  std::set<uint64_t> dropped;
  for (instr::Trace& trace : traces) {
    for (const uint64_t f : trace.name_refs) {
      if (names.Find(f).find_first_of("\n\r") != absl::string_view::npos) dropped.insert(f);
    }
    std::erase_if(trace.name_refs, [&](uint64_t f) { return dropped.contains(f); });
  }
  if (dropped.empty()) return;
  Say(absl::StrCat("left out ", Plural(dropped.size(), "function"),
                   " with a line break in the name, such as ",
                   Quoted(names.Find(*dropped.begin()))));
}

std::string OrderFile(const instr::NameIndex& names, absl::Span<const instr::Trace> training,
                      absl::Span<const instr::Trace> held_out) {
  const std::vector<uint64_t> order = instr::OrderFunctions(training);
  std::string text = absl::StrCat("# Ordered ", order.size(), " functions\n");
  if (!held_out.empty()) {
    absl::StrAppendFormat(&text, "# Total area under the page fault curve: %e\n",
                          static_cast<float>(instr::PageFaultArea(order, held_out)));
  }
  text += "# Warning: Mach-O may prefix symbols with \"_\", which these names lack.\n";
  for (const uint64_t ref : order) {
    const std::pair<absl::string_view, absl::string_view> file_and_symbol =
        absl::StrSplit(names.Find(ref), absl::MaxSplits(';', 1));
    const auto& [file, symbol] = file_and_symbol;
    if (!file.empty() && !symbol.empty()) absl::StrAppend(&text, "# ", file, "\n");
    absl::StrAppend(&text, symbol.empty() ? names.Find(ref) : symbol, "\n");
  }
  return text;
}

Result<int> RunOrder(const Arguments& arguments) {
  if (arguments.Paths().size() != 1) return Finding(kUsage, "order takes one profile");
  ASSIGN_OR_RETURN(const uint64_t held_out, arguments.Number(kTestTracesOption, 0));
  Result<instr::Profile> profile = instr::ReadProfileFile(arguments.Paths()[0]);
  if (!profile.ok()) return AsFatal(profile.finding());
  const absl::Span<const instr::Trace> traces = profile->traces;
  if (held_out != 0 && held_out >= traces.size()) {
    return Finding(kUsage, absl::StrCat("--num-test-traces must be smaller than the number of ",
                                        "traces, which is ", traces.size()));
  }
  if (traces.empty()) {
    Say("the profile has no traces: build with -fprofile-generate -mllvm "
        "-pgo-temporal-instrumentation");
  }
  const instr::NameIndex names(*profile);
  DropUnnamedCalls(names, profile->traces);
  DropUnwritableNames(names, profile->traces);
  RETURN_IF_ERROR(WriteTextOutput(
      arguments.Value(kOutputOption).value_or("-"),
      OrderFile(names, traces.first(traces.size() - held_out), traces.last(held_out))));
  return kExitClean;
}

const Registration kOrderCommand({
    .name = "order",
    .usage = "[options] FILE",
    .summary = "Order functions so that a program starts with few page faults",
    .details = R"(FILE holds the temporal traces of -pgo-temporal-instrumentation.

Examples:
  profvet order app.profdata -o app.order
  profvet order --num-test-traces=20 app.profdata
)",
    .options = {kOutputOption, kTestTracesOption},
    .run = RunOrder,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::order_command
