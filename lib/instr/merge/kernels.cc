#include "instr/merge/kernels.h"

#include "base/saturating.h"

namespace profvet::merge {
namespace {

// The compiler lowers these vectors to whatever the calling function's target offers. They never
// cross a function boundary, where their ABI would differ by target.
// A typedef, because clang ignores `aligned` on an alias and would then emit aligned loads.
typedef uint64_t Vector __attribute__((vector_size(kMaskAlignment), aligned(1), may_alias));
static_assert(alignof(Vector) == 1);
constexpr size_t kLanes = kMaskAlignment / 8;

const Vector* VectorAt(const char* at) { return reinterpret_cast<const Vector*>(at); }
uint64_t WordAt(const char* at) { return Load<uint64_t>(at, std::endian::native); }

[[gnu::always_inline]] inline void AddLoop(absl::Span<uint64_t> sums, Bytes counters) {
  size_t i = 0;
  for (; i + kLanes <= sums.size(); i += kLanes) {
    Vector* target = reinterpret_cast<Vector*>(sums.data() + i);
    const Vector a = *target;
    const Vector b = *VectorAt(counters.data() + i * 8);
    const Vector sum = a + b;
    // The carry out of the top bit, without an unsigned comparison, which SSE2 and AVX2 lack.
    const Vector carry = ((a & b) | ((a | b) & ~sum)) >> 63;
    *target = sum | -carry;
  }
  for (; i < sums.size(); ++i) sums[i] = SaturatingAdd(sums[i], WordAt(counters.data() + i * 8));
}

[[gnu::always_inline]] inline uint64_t OrLoop(Bytes words) {
  Vector lanes = {};
  size_t i = 0;
  for (; i + sizeof lanes <= words.size(); i += sizeof lanes) lanes |= *VectorAt(words.data() + i);
  uint64_t all = lanes[0] | lanes[1] | lanes[2] | lanes[3];
  for (; i + 8 <= words.size(); i += 8) all |= WordAt(words.data() + i);
  return all;
}

[[gnu::always_inline]] inline bool EqualLoop(Bytes a, Bytes b, Bytes mask) {
  size_t done = 0;
  for (; done + mask.size() <= a.size(); done += mask.size()) {
    Vector differs = {};
    for (size_t i = 0; i < mask.size(); i += sizeof differs) {
      differs |= (*VectorAt(a.data() + done + i) ^ *VectorAt(b.data() + done + i)) &
                 *VectorAt(mask.data() + i);
    }
    if ((differs[0] | differs[1] | differs[2] | differs[3]) != 0) return false;
  }
  for (size_t i = done; i < a.size(); i += 8) {
    if (((WordAt(&a[i]) ^ WordAt(&b[i])) & WordAt(&mask[i - done])) != 0) return false;
  }
  return true;
}

void AddBaseline(absl::Span<uint64_t> sums, Bytes counters) { AddLoop(sums, counters); }
uint64_t OrBaseline(Bytes words) { return OrLoop(words); }
bool EqualBaseline(Bytes a, Bytes b, Bytes mask) { return EqualLoop(a, b, mask); }

#ifdef __x86_64__
[[gnu::target("avx2")]] void AddAvx2(absl::Span<uint64_t> sums, Bytes counters) {
  AddLoop(sums, counters);
}
[[gnu::target("avx2")]] uint64_t OrAvx2(Bytes words) { return OrLoop(words); }
[[gnu::target("avx2")]] bool EqualAvx2(Bytes a, Bytes b, Bytes mask) {
  return EqualLoop(a, b, mask);
}
#endif

#ifdef __aarch64__
// Every aarch64 processor has NEON, so the baseline uses it already. But no compiler finds its
// saturating addition.
void AddNeon(absl::Span<uint64_t> sums, Bytes counters) {
  typedef uint64_t Pair __attribute__((vector_size(16), aligned(1), may_alias));
  const size_t whole = sums.size() / kLanes * kLanes;
  Pair* target = reinterpret_cast<Pair*>(sums.data());
  const Pair* source = reinterpret_cast<const Pair*>(counters.data());
  for (size_t i = 0; i < whole / 2; i += 2) {
    Pair low = target[i];
    Pair high = target[i + 1];
    asm("uqadd %0.2d, %0.2d, %1.2d" : "+w"(low) : "w"(source[i]));
    asm("uqadd %0.2d, %0.2d, %1.2d" : "+w"(high) : "w"(source[i + 1]));
    target[i] = low;
    target[i + 1] = high;
  }
  AddLoop(sums.subspan(whole), counters.substr(whole * 8));
}
#endif

}  // namespace

const std::vector<Kernels>& AvailableKernels() {
  static const std::vector<Kernels> available = [] {
    std::vector<Kernels> kernels;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) kernels.push_back({"avx2", AddAvx2, OrAvx2, EqualAvx2});
#endif
#ifdef __aarch64__
    kernels.push_back({"neon", AddNeon, OrBaseline, EqualBaseline});
#endif
    kernels.push_back({"baseline", AddBaseline, OrBaseline, EqualBaseline});
    return kernels;
  }();
  return available;
}

}  // namespace profvet::merge
