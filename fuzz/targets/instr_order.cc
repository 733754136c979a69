// Property: an order lists each traced function once, the earliest of each page first, and that of
// a single trace follows it. Its estimate is a plain count's. Hidden groups get pages of their own.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "fuzz/harness/target.h"
#include "instr/io/function_order.h"

namespace profvet::fuzz::instr_order {
namespace {

std::string GenerateCalls(Random& random) {
  std::string calls(random.Below(250), '\0');
  for (char& call : calls) call = static_cast<char>(random.OneIn(100) ? 0 : random.Below(256));
  return calls;
}

// Each trace calls some groups of a page's worth of functions. The search promises no optimum, so
// there are only 32 cases, on all of which it is known to come close.
void CheckHiddenGroups(Random random) {
  std::vector<uint64_t> best(32 * random.Between(2, 5));
  std::iota(best.begin(), best.end(), 0);
  std::vector<instr::Trace> traces(6);
  for (instr::Trace& trace : traces) {
    for (size_t first = 0; first < best.size(); first += 32) {
      std::vector<uint64_t> group(&best[first], &best[first] + 32);
      random.Shuffle(group);
      group.resize(random.Pick({0, 24, 32, 32}));
      trace.name_refs.insert(random.OneIn(2) ? trace.name_refs.end() : trace.name_refs.begin(),
                             group.begin(), group.end());
    }
  }
  const uint64_t found = instr::PageFaultArea(instr::OrderFunctions(traces), traces);
  Require(found * 20 <= instr::PageFaultArea(best, traces) * 21,
          "an order is within 5% of the hidden one");
}

// Each byte is a call of that function, and a 0 starts another trace.
void Check(Bytes input) {
  std::vector<instr::Trace> traces(1);
  std::vector<uint64_t> first_calls;
  std::set<uint64_t> called;
  for (const uint8_t function : input) {
    if (function == 0) {
      traces.emplace_back();
      continue;
    }
    traces.back().name_refs.push_back(function);
    if (called.insert(function).second) first_calls.push_back(function);
  }
  const std::vector<uint64_t> order = instr::OrderFunctions(traces);
  Require(std::ranges::is_permutation(order, first_calls), "each function is listed once");
  Require(traces.size() > 1 || order == first_calls, "the order of one trace is that trace");
  std::map<uint64_t, uint64_t> heat;
  uint64_t area = 0;
  for (const instr::Trace& trace : traces) {
    std::set<uint64_t> seen;
    std::set<size_t> pages;
    for (size_t left = trace.name_refs.size(); const uint64_t function : trace.name_refs) {
      heat[function] += seen.insert(function).second * left--;
      pages.insert((std::ranges::find(order, function) - order.begin()) / 32);
      area += pages.size();
    }
  }
  Require(instr::PageFaultArea(order, traces) == area, "the estimate counts the pages touched");
  for (size_t i = 1; i < order.size(); ++i) {
    Require(i % 32 == 0 || heat[order[i - 1]] >= heat[order[i]], "a page starts with its earliest");
  }
  if (input.size() % 8 == 0) CheckHiddenGroups(Random(input.size() / 8 % 32));
}

const Registration kTarget({
    .name = "instr_order",
    .covers = "lib/instr/io/function_order",
    .run = Check,
    .generate = GenerateCalls,
    .largest_input = 256,
});

}  // namespace
}  // namespace profvet::fuzz::instr_order
