// The loops that touch every byte of a raw file, compiled once for each instruction set.

#ifndef PROFVET_INSTR_MERGE_KERNELS_H_
#define PROFVET_INSTR_MERGE_KERNELS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"

namespace profvet::merge {

struct Kernels {
  const char* name;

  // sums[i] += the i-th u64 of `counters`, in host byte order, stopping at UINT64_MAX.
  void (*add)(absl::Span<uint64_t> sums, Bytes counters);

  // The OR of all u64s of `words`, in host byte order.
  uint64_t (*or_all)(Bytes words);

  // Whether `a` and `b` agree wherever `mask`, repeated from the start, has a bit set. They have
  // the same size, a multiple of 8. The mask's size is a multiple of kMaskAlignment.
  bool (*equal_under_mask)(Bytes a, Bytes b, Bytes mask);
};

inline constexpr size_t kMaskAlignment = 32;

// Those that this processor can run, fastest first.
const std::vector<Kernels>& AvailableKernels();

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_KERNELS_H_
