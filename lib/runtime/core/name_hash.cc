#include "runtime/core/name_hash.h"

namespace profvet::runtime {
namespace {

// The integer parts of 2^32 * |sin(1)|, 2^32 * |sin(2)| and so on.
struct Sines {
  constexpr Sines() {
    constexpr double kSin1 = 0.8414709848078965;
    constexpr double kCos1 = 0.5403023058681398;
    double sine = kSin1;
    double cosine = kCos1;
    for (uint32_t& value : values) {
      value = static_cast<uint32_t>((sine < 0 ? -sine : sine) * 4294967296.0);
      const double next = sine * kCos1 + cosine * kSin1;
      cosine = cosine * kCos1 - sine * kSin1;
      sine = next;
    }
  }
  uint32_t values[64] = {};
};

void Digest(const uint32_t (&block)[16], uint32_t (&state)[4]) {
  static constexpr Sines kSines;
  static constexpr int kShifts[4][4] = {
      {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
  auto [a, b, c, d] = state;
  for (uint32_t step = 0; step < 64; ++step) {
    const uint32_t round = step / 16;
    const uint32_t mixed[] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
    const uint32_t word[] = {step, 5 * step + 1, 3 * step + 5, 7 * step};
    const uint32_t sum = a + mixed[round] + kSines.values[step] + block[word[round] % 16];
    const int shift = kShifts[round][step % 4];
    a = d;
    d = c;
    c = b;
    b += sum << shift | sum >> (32 - shift);
  }
  state[0] += a;
  state[1] += b;
  state[2] += c;
  state[3] += d;
}

}  // namespace

uint64_t HashName(View name) {
  uint32_t state[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  const uint64_t padded = RoundUp(name.size() + 9, 64);
  for (uint64_t start = 0; start < padded; start += 64) {
    uint32_t block[16] = {};
    for (uint64_t at = start; at < start + 64 && at <= name.size(); ++at) {
      const uint32_t byte = at < name.size() ? static_cast<uint8_t>(name[at]) : 0x80;
      block[at / 4 % 16] |= byte << (at % 4 * 8);
    }
    if (start + 64 == padded) {
      block[14] = static_cast<uint32_t>(name.size() << 3);
      block[15] = static_cast<uint32_t>(name.size() >> 29);
    }
    Digest(block, state);
  }
  return uint64_t{state[1]} << 32 | state[0];
}

}  // namespace profvet::runtime
