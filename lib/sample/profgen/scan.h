// The two steps that take most of the time in reading a script: converting a hex number, and
// finding the end of a word. They load whole vectors, so the text must be followed by readable
// padding.

#ifndef PROFVET_SAMPLE_PROFGEN_SCAN_H_
#define PROFVET_SAMPLE_PROFGEN_SCAN_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace profvet::sample::profgen {

inline constexpr size_t kScanPadding = 64;

struct HexNumber {
  uint64_t value = 0;
  unsigned digits = 0;  // At most 16. What follows them is not looked at.

  bool operator==(const HexNumber&) const = default;
};

inline HexNumber PlainScanHex(const char* text) {
  HexNumber number;
  for (; number.digits < 16; ++number.digits) {
    const unsigned byte = static_cast<uint8_t>(text[number.digits]);
    const unsigned digit = byte - '0';
    const unsigned letter = (byte | 0x20) - 'a';
    if (digit > 9 && letter > 5) break;
    number.value = number.value << 4 | (digit <= 9 ? digit : letter + 10);
  }
  return number;
}

// The first space or control character.
inline const char* PlainScanWord(const char* text) {
  while (static_cast<uint8_t>(*text) > ' ') ++text;
  return text;
}

#ifdef __SSE2__

inline __m128i LoadSixteen(const char* text) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(text));
}

// All ones in each byte that is at most `most`, without sign.
inline __m128i BytesUpTo(__m128i bytes, char most) {
  return _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(most)), bytes);
}

inline HexNumber ScanHex(const char* text) {
  const __m128i bytes = LoadSixteen(text);
  const __m128i is_digit = BytesUpTo(_mm_sub_epi8(bytes, _mm_set1_epi8('0')), 9);
  const __m128i lower_case = _mm_or_si128(bytes, _mm_set1_epi8(0x20));
  const __m128i is_letter = BytesUpTo(_mm_sub_epi8(lower_case, _mm_set1_epi8('a')), 5);
  const unsigned digits =
      std::countr_one<unsigned>(_mm_movemask_epi8(_mm_or_si128(is_digit, is_letter)));
  if (digits == 0) return {};
  // The low four bits of a letter are 9 less than its value.
  const __m128i nibbles = _mm_add_epi8(_mm_and_si128(bytes, _mm_set1_epi8(15)),
                                       _mm_and_si128(is_letter, _mm_set1_epi8(9)));
  const __m128i pairs = _mm_srli_epi16(_mm_or_si128(_mm_slli_epi16(nibbles, 12), nibbles), 8);
  uint64_t first_pair_lowest = 0;
  _mm_storel_epi64(reinterpret_cast<__m128i*>(&first_pair_lowest), _mm_packus_epi16(pairs, pairs));
  return {__builtin_bswap64(first_pair_lowest) >> (64 - 4 * digits), digits};
}

// A branch record fits in one round, so the loop's end is easy to predict.
inline const char* ScanWord(const char* text) {
  const auto ends_at = [&](int offset) -> uint64_t {
    return static_cast<uint64_t>(_mm_movemask_epi8(BytesUpTo(LoadSixteen(text + offset), ' ')))
           << offset;
  };
  for (;; text += 48) {
    const uint64_t ends = ends_at(0) | ends_at(16) | ends_at(32);
    if (ends != 0) return text + std::countr_zero(ends);
  }
}

#else

inline HexNumber ScanHex(const char* text) { return PlainScanHex(text); }
inline const char* ScanWord(const char* text) { return PlainScanWord(text); }

#endif

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_SCAN_H_
