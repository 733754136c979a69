// Which inputs a sum came from, in constant space.

#ifndef PROFVET_INSTR_MERGE_SOURCES_H_
#define PROFVET_INSTR_MERGE_SOURCES_H_

#include <array>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"

namespace profvet::merge {

// Gives the path of the input with an index.
using PathOf = absl::FunctionRef<std::string(uint32_t)>;

// Keeps the lowest indexes, so that messages do not depend on the order of the work.
class Sources {
 public:
  Sources() = default;
  Sources(uint32_t input, uint64_t weight) : records_(1), weighted_(weight > 1) {
    lowest_[0] = input;
  }

  void Add(const Sources& other) {
    records_ += other.records_;
    weighted_ |= other.weighted_;
    if (other.lowest_[0] < lowest_.back()) KeepLowest(other);
  }

  bool empty() const { return records_ == 0; }
  // Whether there was arithmetic: more than one record, or a weight.
  bool summed() const { return weighted_ || records_ > 1; }

  // "a.profraw, b.profraw", or "a.profraw, b.profraw, c.profraw and more (500 in all)".
  std::string Describe(PathOf path_of) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  void KeepLowest(const Sources& other);

  uint64_t records_ = 0;
  std::array<uint32_t, 4> lowest_ = {kNone, kNone, kNone, kNone};
  bool weighted_ = false;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_SOURCES_H_
