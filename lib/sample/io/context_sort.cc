// Comparing two contexts would chase two pointers and then pass over a long common prefix. So this
// sorts by one frame at a time, on keys that lie side by side, and then sorts each run of equal
// keys by the next frame.

#include "sample/io/context_sort.h"

#include <algorithm>

namespace profvet::sample {
namespace {

struct SortItem {
  __uint128_t key;
  const Frame* frames;
  uint32_t frame_count;
  uint32_t index;
};

struct SortRun {
  absl::Span<SortItem> items;
  size_t depth;  // Frames that are equal within the run.
};

}  // namespace

std::vector<uint32_t> OrderByContext(const std::vector<Record>& records,
                                     absl::FunctionRef<uint64_t(Guid)> rank) {
  std::vector<SortItem> items;
  items.reserve(records.size());
  for (const Record& record : records) {
    items.push_back({0, record.context.data(), static_cast<uint32_t>(record.context.size()),
                     static_cast<uint32_t>(items.size())});
  }
  for (std::vector<SortRun> runs = {{absl::MakeSpan(items), 0}}; !runs.empty();) {
    const SortRun run = runs.back();
    runs.pop_back();
    SortItem* const end = run.items.end();
    SortItem* first = std::partition(run.items.begin(), end,
                                     [&](const SortItem& i) { return i.frame_count == run.depth; });
    std::sort(run.items.begin(), first, [&](const SortItem& a, const SortItem& b) {
      return records[a.index].samples.checksum < records[b.index].samples.checksum;
    });
    for (SortItem* item = first; item != end; ++item) {
      const Frame& frame = item->frames[run.depth];
      item->key = __uint128_t{rank(frame.function)} << 64 | frame.site.packed();
    }
    const auto by_key = [](const SortItem& a, const SortItem& b) { return a.key < b.key; };
    if (!std::is_sorted(first, end, by_key)) std::sort(first, end, by_key);
    while (first != end) {
      SortItem* last = first + 1;
      while (last != end && last->key == first->key) ++last;
      if (last - first > 1) runs.push_back({absl::MakeSpan(first, last), run.depth + 1});
      first = last;
    }
  }
  std::vector<uint32_t> order;
  order.reserve(items.size());
  for (const SortItem& item : items) order.push_back(item.index);
  return order;
}

}  // namespace profvet::sample
