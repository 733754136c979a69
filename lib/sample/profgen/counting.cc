#include "sample/profgen/counting.h"

namespace profvet::sample::profgen {

std::vector<uint32_t> SampledFunctions(const Counters& counters, const program::FunctionMap& map) {
  std::vector<bool> sampled(map.functions().size());
  const program::FunctionRange* last = nullptr;
  const auto touch = [&](uint64_t address) {
    if (last != nullptr && last->start <= address && address < last->end) return;
    last = map.RangeAt(address);
    if (last != nullptr) sampled[last->function] = true;
  };
  for (const auto& [key, counts] : counters.by_context) {
    for (const uint64_t call : key.calls) touch(call);
    for (const Counted& range : counts.ranges.entries()) touch(range.from);
    for (const Counted& branch : counts.branches.entries()) {
      touch(branch.from);
      touch(branch.to);
    }
  }
  std::vector<uint32_t> functions;
  for (uint32_t i = 0; i < sampled.size(); ++i) {
    if (sampled[i]) functions.push_back(i);
  }
  return functions;
}

std::vector<Run> RunsOfWholeFunctions(std::vector<Counted> ranges, const program::FunctionMap& map,
                                      bool all_functions) {
  std::vector<bool> wanted(map.functions().size(), all_functions);
  for (const Counted& range : ranges) {
    if (const program::FunctionRange* holder = map.RangeAt(range.from)) {
      wanted[holder->function] = true;
    }
  }
  for (const program::FunctionRange& range : map.ranges()) {
    if (wanted[range.function] && range.start < range.end) {
      ranges.push_back({range.start, range.end - 1, 0});
    }
  }
  return RunsOf(ranges);
}

}  // namespace profvet::sample::profgen
