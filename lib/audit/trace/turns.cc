#include "audit/trace/turns.h"

#include <algorithm>

namespace profvet::audit {

void Turns::Hold(Tid tid, Claim claim) {
  held_.erase(tid);
  if (claim.memory == nullptr && claim.file.empty()) return;
  held_[tid] = {std::move(claim), std::chrono::steady_clock::now()};
}

std::optional<Tid> Turns::Blocker(const Waiter& waiter) const {
  const auto& [memory, file] = waiter.claim;
  for (const auto& [tid, turn] : held_) {
    if (tid == waiter.tid) continue;
    if (memory == turn.claim.memory || (!file.empty() && file == turn.claim.file)) return tid;
  }
  return std::nullopt;
}

bool Turns::Keeps(Waiter waiter) {
  if (!Blocker(waiter)) return false;
  waiters_.push_back(std::move(waiter));
  return true;
}

void Turns::Dismiss(Tid tid) {
  std::erase_if(waiters_, [&](const Waiter& waiter) { return waiter.tid == tid; });
}

const Turns::Waiter* Turns::Next() const {
  const auto next = std::ranges::find_if(waiters_, [&](const Waiter& it) { return !Blocker(it); });
  return next != waiters_.end() ? &*next : nullptr;
}

std::vector<Tid> Turns::EndOverdue() {
  const auto long_ago = std::chrono::steady_clock::now() - std::chrono::seconds(5);
  std::vector<Tid> overdue;
  for (const Waiter& waiter : waiters_) {
    const std::optional<Tid> tid = Blocker(waiter);
    if (!tid || held_.at(*tid).since > long_ago) continue;
    held_.erase(*tid);
    overdue.push_back(*tid);
  }
  return overdue;
}

}  // namespace profvet::audit
