// Delta debugging: removing as much as possible while a test keeps failing.

#ifndef PROFVET_REDUCE_SHRINK_H_
#define PROFVET_REDUCE_SHRINK_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"

namespace profvet::reduce {

using StillFails = absl::FunctionRef<bool(Bytes)>;

// Offers runs of a sequence for removal, in sizes that halve down to 1. `remove(begin, end)` says
// whether it took the run out. One needed item among n costs about 2 log2(n) calls. Returns whether
// anything went.
bool DropRuns(size_t count, absl::FunctionRef<bool(size_t begin, size_t end)> remove);

// Removes items in place, and puts them back whenever `still_fails()` then says no.
template <typename Sequence>
bool DropItems(Sequence& items, absl::FunctionRef<bool()> still_fails) {
  return DropRuns(items.size(), [&](size_t begin, size_t end) {
    const Sequence removed(std::make_move_iterator(items.begin() + begin),
                           std::make_move_iterator(items.begin() + end));
    items.erase(items.begin() + begin, items.begin() + end);
    if (still_fails()) return true;
    items.insert(items.begin() + begin, removed.begin(), removed.end());
    return false;
  });
}

// Needs no knowledge of the format: removes lines if it is text, then bytes, until nothing more can
// go or `give_up()` says so.
std::string ShrinkBytes(std::string file, StillFails still_fails,
                        absl::FunctionRef<bool()> give_up);

}  // namespace profvet::reduce

#endif  // PROFVET_REDUCE_SHRINK_H_
