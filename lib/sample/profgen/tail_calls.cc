#include "sample/profgen/tail_calls.h"

#include <algorithm>

namespace profvet::sample::profgen {

void TailCalls::AddCall(uint64_t call, uint32_t callee) { calls_[call].emplace(call, callee); }

void TailCalls::AddJump(uint32_t from, uint64_t jump, uint32_t to) {
  jumps_from_[from].emplace(jump, to);
  jumpers_to_[to].insert(from);
}

std::vector<uint64_t> TailCalls::Between(uint64_t call, uint32_t function) {
  if (!jumpers_to_.contains(function)) return {};
  const auto [way, is_new] = ways_.try_emplace({call, function});
  if (is_new) way->second = Search(call, function);
  return way->second;
}

TailCalls::Functions TailCalls::Reaching(uint32_t goal, const Functions& avoided,
                                         size_t most_jumps) const {
  Functions reaching = {goal};
  std::vector<uint32_t> farthest = {goal};
  for (size_t jumps = 0; jumps < most_jumps && !farthest.empty(); ++jumps) {
    for (const uint32_t function : std::exchange(farthest, {})) {
      const auto jumpers = jumpers_to_.find(function);
      if (jumpers == jumpers_to_.end()) continue;
      for (const uint32_t jumper : jumpers->second) {
        if (!avoided.contains(jumper) && reaching.insert(jumper).second) farthest.push_back(jumper);
      }
    }
  }
  return reaching;
}

// The way is the only one if, at each function on it, just one edge can still lead to the goal.
std::vector<uint64_t> TailCalls::Search(uint64_t call, uint32_t goal) const {
  const auto first = calls_.find(call);
  if (first == calls_.end() || first->second.contains({call, goal})) return {};
  std::vector<uint64_t> way;  // The call, and then the jumps.
  Functions visited;
  for (const std::set<Edge>* edges = &first->second;;) {
    const Functions reaching = Reaching(goal, visited, longest_ - way.size());
    const auto leads_on = [&](const Edge& edge) { return reaching.contains(edge.second); };
    if (std::ranges::count_if(*edges, leads_on) != 1) return {};
    const auto [instruction, next] = *std::ranges::find_if(*edges, leads_on);
    way.push_back(instruction);
    if (next == goal) return {way.begin() + 1, way.end()};
    visited.insert(next);
    edges = &jumps_from_.at(next);
  }
}

}  // namespace profvet::sample::profgen
