// Walking two profiles side by side. `visit(left, right)` gets null for the side that lacks an
// item.

#ifndef PROFVET_SAMPLE_IO_PAIRING_H_
#define PROFVET_SAMPLE_IO_PAIRING_H_

#include <utility>
#include <vector>

#include "sample/io/profile.h"

namespace profvet::sample {

template <typename T, typename Key, typename Visit>
void PairUp(const std::vector<T>& left, const std::vector<T>& right, Key key, Visit visit) {
  auto a = left.begin();
  auto b = right.begin();
  while (a != left.end() || b != right.end()) {
    const bool take_left = a != left.end() && (b == right.end() || key(*a) <= key(*b));
    const bool take_right = b != right.end() && (a == left.end() || key(*b) <= key(*a));
    visit(take_left ? &*a++ : nullptr, take_right ? &*b++ : nullptr);
  }
}

template <typename Visit>
void PairRecords(const Profile& left, const Profile& right, Visit visit) {
  PairUp(
      left.records, right.records, [](const Record& r) -> const Context& { return r.context; },
      visit);
}

template <typename Visit>
void PairInlinees(const Samples& left, const Samples& right, Visit visit) {
  PairUp(
      left.inlinees, right.inlinees, [](const Inlinee& i) { return std::pair(i.at, i.callee); },
      visit);
}

template <typename T>
const Samples* SamplesOrNull(const T* item) {
  return item != nullptr ? &item->samples : nullptr;
}

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_PAIRING_H_
