// Delta debugging: removing as much as possible while a test keeps failing.

#ifndef PROFVET_BASE_SHRINK_H_
#define PROFVET_BASE_SHRINK_H_

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"
#include "base/status.h"

namespace profvet::reduce {

using StillFails = absl::FunctionRef<bool(Bytes)>;

// Asked before each candidate is made, since making one takes as long as writing the file.
using GiveUp = absl::FunctionRef<bool()>;
inline bool NeverGiveUp() { return false; }

// Offers runs of a sequence for removal, in sizes that halve down to 1. `remove(begin, end)` says
// whether it took the run out. One needed item among n costs about 2 log2(n) calls. Returns whether
// anything went.
bool DropRuns(size_t count, absl::FunctionRef<bool(size_t begin, size_t end)> remove,
              GiveUp give_up);

// Removes items in place, and puts them back whenever `still_fails()` then says no.
template <typename Sequence>
void DropItems(Sequence& items, absl::FunctionRef<bool()> still_fails,
               GiveUp give_up = NeverGiveUp) {
  const auto remove = [&](size_t begin, size_t end) {
    const Sequence removed(std::make_move_iterator(items.begin() + begin),
                           std::make_move_iterator(items.begin() + end));
    items.erase(items.begin() + begin, items.begin() + end);
    if (still_fails()) return true;
    items.insert(items.begin() + begin, removed.begin(), removed.end());
    return false;
  };
  DropRuns(items.size(), remove, give_up);
}

// Shrinks a file through a model of it, which the caller edits and `encode` writes out.
class Shrinker {
 public:
  Shrinker(std::string file, std::function<Result<std::string>()> encode, StillFails still_fails,
           GiveUp give_up)
      : file_(std::move(file)),
        encode_(std::move(encode)),
        still_fails_(still_fails),
        give_up_(give_up) {}

  // Whether the model, as it is now, still fails. If not, the caller undoes its edit.
  bool Try();

  // `items` are part of the model. A removal is tried only if it leaves the model `valid`.
  template <typename Sequence>
  void Drop(Sequence& items, absl::FunctionRef<bool()> valid) {
    DropItems(items, [&] { return valid() && Try(); }, give_up_);
  }
  template <typename Sequence>
  void Drop(Sequence& items) {
    Drop(items, [] { return true; });
  }

  // The last candidate that failed, or the original.
  const std::string& file() const { return file_; }

 private:
  std::string file_;
  const std::function<Result<std::string>()> encode_;
  const StillFails still_fails_;
  const GiveUp give_up_;
};

// Needs no knowledge of the format: removes lines if it is text, then bytes, until nothing more can
// go or `give_up()` says so.
std::string ShrinkBytes(std::string file, StillFails still_fails, GiveUp give_up);

}  // namespace profvet::reduce

#endif  // PROFVET_BASE_SHRINK_H_
