#include "instr/check/blame.h"

#include <algorithm>
#include <map>

#include "base/saturating.h"
#include "instr/check/plausibility.h"

namespace profvet::check {
namespace {

constexpr uint64_t kOutlierFactor = 100;

struct Gathered {
  BlamedFunction function;
  std::map<std::string, size_t> counter_of_label;
  size_t last_input = SIZE_MAX;

  void Add(size_t input, const Share& share) {
    if (std::exchange(last_input, input) != input) ++function.inputs;
    for (const auto& [label, value] : share.counts) {
      const auto [place, is_new] = counter_of_label.emplace(label, function.counters.size());
      if (is_new) function.counters.push_back({label, place->second});
      if (value == 0) continue;
      BlamedCounter& counter = function.counters[place->second];
      if (counter.parts.empty() || counter.parts.back().input != input) {
        counter.parts.push_back({input, 0, false});
      }
      counter.parts.back().value = SaturatingAdd(counter.parts.back().value, value);
      counter.total = SaturatingAdd(counter.total, value);
    }
  }
};

void RankParts(BlamedCounter& counter) {
  if (counter.parts.empty()) return;
  const auto by_rank = [](const BlamedCounter::Part& a, const BlamedCounter::Part& b) {
    return std::tie(b.outlier, b.value, a.input) < std::tie(a.outlier, a.value, b.input);
  };
  std::ranges::sort(counter.parts, by_rank);
  counter.median = counter.parts[counter.parts.size() / 2].value;
  std::vector<uint64_t> values;
  for (BlamedCounter::Part& part : counter.parts) {
    part.outlier = part.value > SaturatingMultiply(counter.median, kOutlierFactor);
    values.push_back(part.value);
  }
  for (const Suspicion& suspicion : FindImplausibleCounters(values)) {
    counter.parts[suspicion.index].outlier = true;
  }
  std::ranges::sort(counter.parts, by_rank);
}

}  // namespace

std::vector<BlamedFunction> Blame(const std::vector<std::vector<Share>>& shares) {
  std::map<std::pair<std::string, std::string>, Gathered> gathered;
  for (size_t input = 0; input < shares.size(); ++input) {
    for (const Share& share : shares[input]) {
      gathered[{share.function, share.variant}].Add(input, share);
    }
  }
  std::vector<BlamedFunction> functions;
  for (auto& [key, each] : gathered) {
    BlamedFunction& function = functions.emplace_back(std::move(each.function));
    std::tie(function.function, function.variant) = key;
    std::ranges::for_each(function.counters, RankParts);
    std::ranges::sort(function.counters, {}, [&](const BlamedCounter& counter) {
      return std::pair(!counter.HasOutlier(), counter.position);
    });
  }
  return functions;
}

}  // namespace profvet::check
