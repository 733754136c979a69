// Arithmetic that stops at a ceiling instead of wrapping.

#ifndef PROFVET_BASE_SATURATING_H_
#define PROFVET_BASE_SATURATING_H_

#include <cstdint>

namespace profvet {

inline uint64_t SaturatingAdd(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

inline uint64_t SaturatingMultiply(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

}  // namespace profvet

#endif  // PROFVET_BASE_SATURATING_H_
