#include "sample/profgen/counters.h"

#include <algorithm>

#include "base/saturating.h"
#include "base/threshold.h"

namespace profvet::sample::profgen {

void CountList::Add(const Counted& counted) {
  constexpr size_t kWorthSettling = 64;
  if (entries_.size() == entries_.capacity() && entries_.size() >= Threshold(kWorthSettling)) {
    Settle();
    entries_.reserve(2 * entries_.size());
  }
  entries_.push_back(counted);
}

void CountList::Settle() {
  std::ranges::sort(entries_, {}, &Counted::key);
  size_t kept = 0;
  for (const Counted& entry : entries_) {
    if (kept > 0 && entries_[kept - 1].key() == entry.key()) {
      entries_[kept - 1].count = SaturatingAdd(entries_[kept - 1].count, entry.count);
    } else {
      entries_[kept++] = entry;
    }
  }
  entries_.resize(kept);
}

void Counters::Settle() {
  for (auto& [key, counts] : by_context) {
    counts.ranges.Settle();
    counts.branches.Settle();
  }
}

std::vector<Run> RunsOf(const std::vector<Counted>& ranges) {
  struct Edge {
    uint64_t address;
    uint64_t count;
    bool opens;
  };
  std::vector<Edge> edges;
  edges.reserve(2 * ranges.size());
  for (const Counted& range : ranges) {
    edges.push_back({range.from, range.count, true});
    edges.push_back({SaturatingAdd(range.to, 1), range.count, false});
  }
  std::ranges::sort(edges, {}, &Edge::address);
  std::vector<Run> runs;
  __int128_t count = 0;
  int64_t open = 0;
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    const int sign = edges[i].opens ? 1 : -1;
    count += sign * __int128_t{edges[i].count};
    open += sign;
    if (open == 0 || edges[i + 1].address == edges[i].address) continue;
    runs.push_back({edges[i].address, edges[i + 1].address,
                    static_cast<uint64_t>(std::min<__int128_t>(count, UINT64_MAX))});
  }
  return runs;
}

}  // namespace profvet::sample::profgen
