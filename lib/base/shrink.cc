#include "base/shrink.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"

namespace profvet::reduce {

bool DropRuns(size_t count, absl::FunctionRef<bool(size_t, size_t)> remove, GiveUp give_up) {
  const size_t before = count;
  // Powers of two keep the fields of a binary file aligned.
  for (size_t run = std::bit_ceil(count); run > 0; run /= 2) {
    for (size_t begin = 0; begin < count && !give_up();) {
      const size_t end = std::min(count, begin + run);
      if (remove(begin, end)) {
        count -= end - begin;
      } else {
        begin = end;
      }
    }
  }
  return count < before;
}

bool Shrinker::Try() {
  if (give_up_()) return false;
  Result<std::string> candidate = encode_();
  if (!candidate.ok() || !still_fails_(*candidate)) return false;
  file_ = *std::move(candidate);
  return true;
}

std::string ShrinkBytes(std::string file, StillFails still_fails, GiveUp give_up) {
  if (TextContent(file).ok()) {
    std::vector<Bytes> lines = absl::StrSplit(file, '\n');
    DropItems(lines, [&] { return still_fails(absl::StrJoin(lines, "\n")); }, give_up);
    file = absl::StrJoin(lines, "\n");
  }
  const auto remove = [&](size_t begin, size_t end) {
    std::string candidate = file;
    if (!still_fails(candidate.erase(begin, end - begin))) return false;
    file = std::move(candidate);
    return true;
  };
  while (DropRuns(file.size(), remove, give_up)) {
  }
  return file;
}

}  // namespace profvet::reduce
