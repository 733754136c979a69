#include "collect/backlog.h"

#include <algorithm>
#include <utility>

namespace profvet::collect {
namespace {

constexpr uint32_t kLongestPauseInSteps = 256;

}  // namespace

void Backlog::Add(const std::vector<std::string>& names) {
  for (const std::string& name : names) entries_.push_back({name});
}

LeasesSee Backlog::Probe() const {
  const std::string name = ".profvet-probe";
  const LeasesSee in_folder = ProbeLeases(folder_.Held(name));
  if (!folder_.inbox()) return in_folder;
  return std::min(in_folder, ProbeLeases(folder_.inbox()->Taken() + "/" + name));
}

std::vector<std::string> Backlog::PopComplete() {
  if (entries_.empty()) return {};
  if (!leases_see_) leases_see_ = Probe();
  if (leases_see_ == LeasesSee::kNothing) return {};

  std::vector<Entry*> closed;
  for (Entry& entry : entries_) {
    if (entry.steps_left-- > 0) continue;
    entry.steps_left = entry.last_pause;
    entry.last_pause = std::min(2 * entry.last_pause + 1, kLongestPauseInSteps);
    if (GetsReadLease(folder_.PathOfWaiting(entry.name))) closed.push_back(&entry);
  }
  // A writer maps its file before it closes it, so mappings must be looked for after the lease.
  if (!closed.empty() && leases_see_ == LeasesSee::kOpenFiles) {
    const Processes::Mapped mapped = processes_.MappedFiles();
    if (expect_mappings_ && !mapped.complete) return {};
    std::erase_if(closed, [&](const Entry* entry) { return mapped.names.contains(entry->name); });
  }
  std::vector<std::string> complete;
  complete.reserve(closed.size());
  for (Entry* entry : closed) complete.push_back(std::exchange(entry->name, ""));
  std::erase_if(entries_, [](const Entry& entry) { return entry.name.empty(); });
  return complete;
}

}  // namespace profvet::collect
