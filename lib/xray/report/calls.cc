#include "xray/report/calls.h"

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/threshold.h"
#include "xray/io/rules.h"

namespace profvet::xray {

uint32_t CallWalker::IndexOfLargeId(uint32_t function) const {
  const auto found = large_ids_.find(function);
  return found == large_ids_.end() ? kUnseen : found->second;
}

uint32_t CallWalker::AddFunction(uint32_t function) {
  // A program's ids are dense from 1. Those of its shared objects have high bits set.
  constexpr uint32_t kSmallIds = 1 << 18;
  const auto index = static_cast<uint32_t>(activity_.size());
  activity_.emplace_back();
  if (function >= Threshold(kSmallIds)) return large_ids_[function] = index;
  if (function >= small_ids_.size()) small_ids_.resize(function + 1, kUnseen);
  return small_ids_[function] = index;
}

void CallWalker::ReportUnmatched() {
  if (exits_without_entry_ == 0 && entries_without_exit_ == 0) return;
  findings_.Add(log_.Locate(
      {kUnmatchedCalls, absl::StrCat("no entry for ", Plural(exits_without_entry_, "call"),
                                     ", and no exit for ", entries_without_exit_)}));
}

}  // namespace profvet::xray
