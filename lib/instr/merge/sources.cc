#include "instr/merge/sources.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace profvet::merge {

void Sources::KeepLowest(const Sources& other) {
  for (uint32_t input : other.lowest_) {
    if (input >= lowest_.back()) break;
    // Each place takes the lower of the two, and passes on the other unless they are the same.
    for (uint32_t& place : lowest_) {
      const uint32_t higher = input == place ? kNone : std::max(place, input);
      place = std::min(place, input);
      input = higher;
    }
  }
}

std::string Sources::Describe(PathOf path_of) const {
  std::string text;
  for (size_t i = 0; i + 1 < lowest_.size() && lowest_[i] != kNone; ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", path_of(lowest_[i]));
  }
  if (lowest_.back() != kNone) absl::StrAppend(&text, " and more (", records_, " in all)");
  return text;
}

}  // namespace profvet::merge
