// The algorithm is that of RFC 1321.

#include "base/md5_lanes.h"

#include <array>
#include <cstring>
#include <utility>

#include "base/md5.h"
#include "base/threshold.h"

namespace profvet {
namespace {

constexpr size_t kMd5Lanes = 16;
constexpr size_t kMd5BlockSize = 64;

// The compiler splits this into as many registers as the processor needs.
using LaneWords = uint32_t __attribute__((vector_size(4 * kMd5Lanes)));

struct Md5Lanes {
  LaneWords state[4];
  char blocks[kMd5Lanes][kMd5BlockSize];
};

constexpr uint32_t kMd5Start[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
constexpr int kMd5Rotations[4][4] = {
    {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
// The whole part of 2^32 * |sin(step + 1)|.
constexpr uint32_t kMd5Sines[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

template <size_t kStep>
[[gnu::always_inline]] inline void Md5Step(LaneWords* state, const LaneWords* block) {
  constexpr size_t kRound = kStep / 16;
  constexpr size_t kWords[] = {kStep, 5 * kStep + 1, 3 * kStep + 5, 7 * kStep};
  constexpr int kRotation = kMd5Rotations[kRound][kStep % 4];
  LaneWords& a = state[(64 - kStep) % 4];
  const LaneWords& b = state[(65 - kStep) % 4];
  const LaneWords& c = state[(66 - kStep) % 4];
  const LaneWords& d = state[(67 - kStep) % 4];
  a += block[kWords[kRound] % 16] + kMd5Sines[kStep];
  if constexpr (kRound == 0) a += d ^ (b & (c ^ d));
  if constexpr (kRound == 1) a += c ^ (d & (b ^ c));
  if constexpr (kRound == 2) a += b ^ c ^ d;
  if constexpr (kRound == 3) a += c ^ (b | ~d);
  a = b + (a << kRotation | a >> (32 - kRotation));
}

template <size_t... kSteps>
[[gnu::always_inline]] inline void Md5Steps(Md5Lanes& lanes, std::index_sequence<kSteps...>) {
  LaneWords state[4] = {lanes.state[0], lanes.state[1], lanes.state[2], lanes.state[3]};
  uint32_t words[16][kMd5Lanes];
  for (size_t lane = 0; lane < kMd5Lanes; ++lane) {
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; ++i) words[i][lane] = Load<uint32_t>(&lanes.blocks[lane][4 * i]);
  }
  LaneWords block[16];
  std::memcpy(block, words, sizeof block);
  (Md5Step<kSteps>(state, block), ...);
  for (size_t i = 0; i < 4; ++i) lanes.state[i] += state[i];
}

void MixBaseline(Md5Lanes& lanes) { Md5Steps(lanes, std::make_index_sequence<64>()); }

#ifdef __x86_64__
[[gnu::target("avx2")]] void MixAvx2(Md5Lanes& lanes) {
  Md5Steps(lanes, std::make_index_sequence<64>());
}
#endif

// Takes one block of each lane into its state.
void MixBlocks(Md5Lanes& lanes) {
#ifdef __x86_64__
  // Under a low threshold the baseline code runs, so that fuzzers reach it on any processor.
  constexpr size_t kAvx2Bytes = 32;
  if (Threshold(kAvx2Bytes) == kAvx2Bytes && __builtin_cpu_supports("avx2")) return MixAvx2(lanes);
#endif
  MixBaseline(lanes);
}

// A text is followed by the byte 0x80, by zeros, and at the end of a block by its size in bits.
bool IsLastBlock(Bytes text, size_t offset) { return offset + kMd5BlockSize >= text.size() + 9; }

void CopyBlock(Bytes text, size_t offset, char* block) {
  if (offset + kMd5BlockSize <= text.size()) {
    std::memcpy(block, text.data() + offset, kMd5BlockSize);
    return;
  }
  std::memset(block, 0, kMd5BlockSize);
  if (offset <= text.size()) block[text.copy(block, kMd5BlockSize, offset)] = '\x80';
  if (IsLastBlock(text, offset)) Store<uint64_t>(block + kMd5BlockSize - 8, text.size() * 8);
}

}  // namespace

std::vector<uint64_t> Md5Hashes(absl::Span<const Bytes> texts) {
  // A lane that works alone is slower than libmd, so few or very long texts go there.
  constexpr size_t kLongestInLane = 16 << 10;
  constexpr size_t kIdle = SIZE_MAX;
  struct Progress {
    size_t text = kIdle;
    size_t offset = 0;
  };
  std::vector<uint64_t> hashes(texts.size());
  std::array<Progress, kMd5Lanes> progress;
  Md5Lanes lanes = {};
  for (size_t next = 0;;) {
    bool busy = false;
    for (size_t lane = 0; lane < kMd5Lanes; ++lane) {
      Progress& at = progress[lane];
      for (; at.text == kIdle && next < texts.size(); ++next) {
        if (texts[next].size() > kLongestInLane || texts.size() < kMd5Lanes / 4) {
          hashes[next] = Md5Hash(texts[next]);
          continue;
        }
        at = {next, 0};
        for (size_t i = 0; i < 4; ++i) lanes.state[i][lane] = kMd5Start[i];
      }
      if (at.text == kIdle) continue;
      CopyBlock(texts[at.text], at.offset, lanes.blocks[lane]);
      busy = true;
    }
    if (!busy) return hashes;
    MixBlocks(lanes);
    for (size_t lane = 0; lane < kMd5Lanes; ++lane) {
      Progress& at = progress[lane];
      if (at.text == kIdle) continue;
      if (IsLastBlock(texts[at.text], at.offset)) {
        hashes[std::exchange(at.text, kIdle)] =
            uint64_t{lanes.state[1][lane]} << 32 | lanes.state[0][lane];
      }
      at.offset += kMd5BlockSize;
    }
  }
}

}  // namespace profvet
