// Property: an order lists each traced function once, and that of a single trace follows it.

#include <algorithm>
#include <set>

#include "fuzz/harness/target.h"
#include "instr/io/function_order.h"

namespace profvet::fuzz::instr_order {
namespace {

std::string GenerateCalls(Random& random) {
  std::string calls(random.Below(600), '\0');
  for (char& call : calls) call = static_cast<char>(random.OneIn(100) ? 0 : random.Below(256));
  return calls;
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
}

const Registration kTarget({
    .name = "instr_order",
    .covers = "lib/instr/io/function_order",
    .run = Check,
    .generate = GenerateCalls,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::instr_order
