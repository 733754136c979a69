#include "audit/ledger/counts.h"

#include <algorithm>

#include "base/md5.h"
#include "base/saturating.h"

namespace profvet::audit {
namespace {

template <typename Operation>
Counts Combine(const Counts& a, const Counts& b, Operation operation) {
  Counts result;
  auto left = a.begin();
  auto right = b.begin();
  while (left != a.end() || right != b.end()) {
    const bool from_left = right == b.end() || (left != a.end() && left->index <= right->index);
    const uint64_t index = from_left ? left->index : right->index;
    const uint64_t x = from_left ? (left++)->value : 0;
    const uint64_t y = right != b.end() && right->index == index ? (right++)->value : 0;
    if (const uint64_t value = operation(x, y); value != 0) result.push_back({index, value});
  }
  return result;
}

template <typename T, typename Meaning>
Counts Gather(Bytes section, Meaning meaning) {
  Counts counts;
  const char* const start = section.data();
  const size_t size = section.size() / sizeof(T);
  const auto at = [&](size_t i) -> uint64_t { return meaning(Load<T>(start + i * sizeof(T))); };
  for (size_t block = 0; block < size; block += 4) {
    if (size - block >= 4 && (at(block) | at(block + 1) | at(block + 2) | at(block + 3)) == 0) {
      continue;
    }
    for (size_t i = block; i < std::min(block + 4, size); ++i) {
      if (at(i) != 0) counts.push_back({i, at(i)});
    }
  }
  return counts;
}

}  // namespace

Counts CountsOfWords(Bytes section) {
  return Gather<uint64_t>(section, [](uint64_t word) { return word; });
}

Counts CountsOfCoverageBytes(Bytes section) {
  return Gather<uint8_t>(section, [](uint8_t byte) { return byte == 0 ? 1 : 0; });
}

Counts CountsOfBitmap(Bytes section) {
  return Gather<uint8_t>(section, [](uint8_t byte) { return byte; });
}

Counts Sum(const Counts& a, const Counts& b) {
  if (a.empty()) return b;
  return Combine(a, b, [](uint64_t x, uint64_t y) { return SaturatingAdd(x, y); });
}

Counts Excess(const Counts& a, const Counts& b) {
  if (a == b) return {};
  return Combine(a, b, [](uint64_t x, uint64_t y) { return x - std::min(x, y); });
}

Counts Least(const Counts& a, const Counts& b) {
  return Combine(a, b, [](uint64_t x, uint64_t y) { return std::min(x, y); });
}

Counts Greatest(const Counts& a, const Counts& b) {
  return Combine(a, b, [](uint64_t x, uint64_t y) { return std::max(x, y); });
}

Counts BitwiseOr(const Counts& a, const Counts& b) {
  return Combine(a, b, [](uint64_t x, uint64_t y) { return x | y; });
}

bool Covers(const Counts& whole, const Counts& part) { return Excess(part, whole).empty(); }

uint64_t ValueAt(const Counts& counts, uint64_t index) {
  const auto found = std::ranges::lower_bound(counts, index, {}, &Count::index);
  return found != counts.end() && found->index == index ? found->value : 0;
}

uint64_t Total(const Counts& counts) {
  uint64_t total = 0;
  for (const Count& count : counts) total = SaturatingAdd(total, count.value);
  return total;
}

uint64_t Digest(const Counts& counts) {
  return Md5Hash({reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof(Count)});
}

}  // namespace profvet::audit
