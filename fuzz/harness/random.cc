#include "fuzz/harness/random.h"

namespace profvet::fuzz {

Random Random::Replaying(Bytes input) {
  Random random(0);
  random.replaying_ = true;
  random.input_ = input;
  return random;
}

uint64_t Random::Draw(int bytes) {
  if (replaying_) {
    uint64_t value = 0;
    for (int i = 0; i < bytes && !input_.empty(); ++i, input_.remove_prefix(1)) {
      value |= uint64_t{static_cast<uint8_t>(input_[0])} << (8 * i);
    }
    return value;
  }
  // SplitMix64.
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

uint64_t Random::Below(uint64_t limit) {
  return limit < 2 ? 0 : Draw((std::bit_width(limit - 1) + 7) / 8) % limit;
}

uint64_t Random::Interesting() {
  switch (Below(8)) {
    case 4:
      return Below(100000);
    case 5: {
      const uint64_t power = uint64_t{1} << Pick({7, 8, 15, 16, 31, 32, 61, 62, 63});
      return power + Below(3) - 1;
    }
    case 6:
      return UINT64_MAX - Below(5);
    case 7: {
      const uint64_t bits = U64();
      return bits >> Below(64);
    }
    default:
      return Below(10);
  }
}

std::string Random::String(size_t size) {
  std::string text(size, '\0');
  for (char& c : text) c = static_cast<char>(Draw(1));
  return text;
}

std::string Random::String(size_t size, Bytes alphabet) {
  std::string text(size, '\0');
  for (char& c : text) c = alphabet[Below(alphabet.size())];
  return text;
}

}  // namespace profvet::fuzz
