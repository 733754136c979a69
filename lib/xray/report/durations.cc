#include "xray/report/durations.h"

#include <algorithm>

#include "absl/strings/str_format.h"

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

std::string DurationText(double seconds) {
  constexpr absl::string_view kUnits[] = {"ns", "us", "ms", "s"};
  double amount = seconds * 1e9;
  size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < std::size(kUnits); ++unit) amount /= 1000;
  const int decimals = (amount < 99.95 ? 1 : 0) + (amount < 9.995 ? 1 : 0);
  return absl::StrFormat("%.*f%s", decimals, amount, kUnits[unit]);
}

}  // namespace profvet::xray
