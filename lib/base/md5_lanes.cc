// The algorithm is that of RFC 1321.

#include "base/md5_lanes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/md5.h"
#include "base/prefetch.h"
#include "base/threshold.h"

namespace profvet {
namespace {

constexpr size_t kMd5Lanes = 32;
constexpr size_t kMd5BlockSize = 64;

struct Md5Lanes {
  alignas(64) uint32_t state[4][kMd5Lanes];
  alignas(64) char blocks[kMd5Lanes][kMd5BlockSize];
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

template <size_t kStep, typename Words>
[[gnu::always_inline]] inline void Md5Step(Words* state, const Words* block) {
  constexpr size_t kRound = kStep / 16;
  constexpr size_t kWords[] = {kStep, 5 * kStep + 1, 3 * kStep + 5, 7 * kStep};
  constexpr int kRotation = kMd5Rotations[kRound][kStep % 4];
  Words& a = state[(64 - kStep) % 4];
  const Words& b = state[(65 - kStep) % 4];
  const Words& c = state[(66 - kStep) % 4];
  const Words& d = state[(67 - kStep) % 4];
  a += block[kWords[kRound] % 16] + kMd5Sines[kStep];
  if constexpr (kRound == 0) a += d ^ (b & (c ^ d));
  if constexpr (kRound == 1) a += c ^ (d & (b ^ c));
  if constexpr (kRound == 2) a += b ^ c ^ d;
  if constexpr (kRound == 3) a += c ^ (b | ~d);
  a = b + (a << kRotation | a >> (32 - kRotation));
}

// Makes words[i] hold word i of as many blocks as it has lanes. A square is transposed by
// interleaving its upper and lower half, once for each bit of its width.
template <typename Words, size_t... kLane>
[[gnu::always_inline]] inline void LoadBlocks(const char (*blocks)[kMd5BlockSize], Words* words,
                                              std::index_sequence<kLane...>) {
  constexpr size_t kWidth = sizeof...(kLane);
  for (size_t first = 0; first < 16; first += kWidth) {
    Words rows[kWidth];
    (std::memcpy(&rows[kLane], &blocks[kLane][4 * first], sizeof(Words)), ...);
#pragma GCC unroll 4
    for (size_t bit = 1; bit < kWidth; bit *= 2) {
      const Words old[] = {rows[kLane]...};
#pragma GCC unroll 8
      for (size_t i = 0; i < kWidth / 2; ++i) {
        const Words &upper = old[i], &lower = old[i + kWidth / 2];
        rows[2 * i] = __builtin_shufflevector(upper, lower, (kLane / 2 + kLane % 2 * kWidth)...);
        rows[2 * i + 1] =
            __builtin_shufflevector(upper, lower, (kLane / 2 + kLane % 2 * kWidth + kWidth / 2)...);
      }
    }
    ((words[first + kLane] = rows[kLane]), ...);
  }
}

// Two vectors take turns, so that neither waits for its own last step.
template <typename Words, size_t... kSteps>
[[gnu::always_inline]] inline void Md5Steps(Md5Lanes& lanes, std::index_sequence<kSteps...>) {
  constexpr size_t kWidth = sizeof(Words) / 4;
  for (size_t first = 0; first < kMd5Lanes; first += 2 * kWidth) {
    Words before[2][4];
    Words block[2][16];
    for (size_t half = 0; half < 2; ++half) {
      const size_t lane = first + half * kWidth;
      for (size_t i = 0; i < 4; ++i)
        std::memcpy(&before[half][i], &lanes.state[i][lane], sizeof(Words));
      LoadBlocks(lanes.blocks + lane, block[half], std::make_index_sequence<kWidth>());
    }
    Words left[] = {before[0][0], before[0][1], before[0][2], before[0][3]};
    Words right[] = {before[1][0], before[1][1], before[1][2], before[1][3]};
    ((Md5Step<kSteps>(left, block[0]), Md5Step<kSteps>(right, block[1])), ...);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      const Words after[] = {before[0][i] + left[i], before[1][i] + right[i]};
      std::memcpy(&lanes.state[i][first], after, sizeof after);
    }
  }
}

void MixBaseline(Md5Lanes& lanes) {
  using Words = uint32_t __attribute__((vector_size(16)));
  Md5Steps<Words>(lanes, std::make_index_sequence<64>());
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void MixAvx2(Md5Lanes& lanes) {
  using Words = uint32_t __attribute__((vector_size(32)));
  Md5Steps<Words>(lanes, std::make_index_sequence<64>());
}

[[gnu::target("avx512f")]] void MixAvx512(Md5Lanes& lanes) {
  using Words = uint32_t __attribute__((vector_size(64)));
  Md5Steps<Words>(lanes, std::make_index_sequence<64>());
}
#endif

// Takes one block of each lane into its state.
void MixBlocks(Md5Lanes& lanes) {
#ifdef __x86_64__
  // Under a low threshold the narrower code runs, so that fuzzers reach it on any processor.
  const size_t lanes_allowed = Threshold(kMd5Lanes);
  if (lanes_allowed == kMd5Lanes && __builtin_cpu_supports("avx512f")) return MixAvx512(lanes);
  if (lanes_allowed >= 16 && __builtin_cpu_supports("avx2")) return MixAvx2(lanes);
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
  // A lane that works alone is slower than libmd, so few or very long texts go there. So do all
  // on a big-endian processor, whose vectors would load the wrong words.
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
        if (texts[next].size() > kLongestInLane || texts.size() < 4 ||
            std::endian::native != std::endian::little) {
          hashes[next] = Md5Hash(texts[next]);
          continue;
        }
        at = {next, 0};
        const Bytes coming = texts[std::min(next + kMd5Lanes, texts.size() - 1)].substr(0, 256);
        for (size_t i = 0; i < coming.size(); i += 64) Prefetch(&coming[i]);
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
