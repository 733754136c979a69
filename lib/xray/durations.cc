#include "xray/durations.h"

#include <algorithm>

namespace profvet::xray {

void Durations::GrowTable() {
  const uint64_t size = 2 * next_review_;
  next_review_ *= 2;
  const auto fits = [&](uint64_t ticks) { return ticks < size; };
  if (static_cast<size_t>(std::ranges::count_if(listed_, fits)) < listed_.size() / 2) return;
  counted_.resize(size);
  for (const uint64_t ticks : listed_) {
    if (fits(ticks)) ++counted_[ticks];
  }
  std::erase_if(listed_, fits);
}

uint64_t Durations::At(uint64_t rank) {
  const uint64_t in_table = count_ - listed_.size();
  if (rank >= in_table) {
    const auto nth = listed_.begin() + static_cast<ptrdiff_t>(rank - in_table);
    std::ranges::nth_element(listed_, nth);
    return *nth;
  }
  uint64_t ticks = 0;
  for (; rank >= counted_[ticks]; ++ticks) rank -= counted_[ticks];
  return ticks;
}

}  // namespace profvet::xray
