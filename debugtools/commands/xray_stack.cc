// profvet xray stack: time by call stack.

#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/xray_job.h"
#include "xray/report/stacks.h"

namespace profvet::xray_stack_command {
namespace {

constexpr Option kStackFormatOption{"stack-format", "FORMAT",
                                    "human (default): the top ten; flame: all, folded"};
constexpr Option kAllStacksOption{"all-stacks", "", "The same as --stack-format=flame", "all"};
constexpr Option kAggregationTypeOption{"aggregation-type", "WEIGHT",
                                        "The weight of a folded stack: time (default) or count"};
constexpr Option kAggregateThreadsOption{"aggregate-threads", "",
                                         "Add up the same stack of different threads"};
constexpr Option kPerThreadStacksOption{"per-thread-stacks", "", "Show the top ten of each thread"};

Result<int> RunXrayStack(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const size_t format, arguments.Choice(kStackFormatOption, {"human", "flame"}));
  ASSIGN_OR_RETURN(const size_t type, arguments.Choice(kAggregationTypeOption, {"time", "count"}));
  const bool folded = format == 1 || arguments.Flag(kAllStacksOption);
  const bool per_thread = arguments.Flag(kPerThreadStacksOption);
  const bool merged = arguments.Flag(kAggregateThreadsOption);
  if (per_thread && merged) {
    return Finding(kUsage, "--per-thread-stacks and --aggregate-threads exclude each other");
  }
  if (folded && format == 0 && arguments.Has(kStackFormatOption)) {
    return Finding(kUsage, "--all-stacks needs --stack-format=flame");
  }
  const auto threads = merged ? xray::Threads::kMerged : xray::Threads::kApart;
  const auto weight = type == 1 ? xray::StackWeight::kCount : xray::StackWeight::kSelfTime;
  return RunXrayJob(arguments, [&](const XrayJob& job) {
    const std::vector<xray::StackNode> nodes = xray::BuildStacks(job.log, threads, job.findings);
    if (folded) {
      xray::WriteFoldedStacks(nodes, threads, weight, job.program.names, job.out);
    } else {
      xray::WriteTopStacks(job.log, nodes, per_thread, job.program.names, job.out);
    }
  });
}

const Registration kXrayStackCommand({
    .name = "xray stack",
    .usage = "[options] LOG",
    .summary = "Show the heaviest call stacks of an XRay log, or fold all for a flame graph",
    .details = R"(A folded stack's weight is its self time in ticks, as flame graph tools expect.

Examples:
  profvet xray stack --instr_map ./server xray-log.server.Ab12Cd
  profvet xray stack -m ./server --stack-format=flame --aggregate-threads xray-log.server.Ab12Cd
)",
    .options = WithXrayOptions({kStackFormatOption, kAllStacksOption, kAggregationTypeOption,
                                kAggregateThreadsOption, kPerThreadStacksOption}),
    .run = RunXrayStack,
});

}  // namespace
}  // namespace profvet::xray_stack_command
