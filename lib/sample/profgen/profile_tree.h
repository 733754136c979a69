// A profile while it is being counted. The children of a node are its callees in a profile with
// contexts, and its inlinees in one without.

#ifndef PROFVET_SAMPLE_PROFGEN_PROFILE_TREE_H_
#define PROFVET_SAMPLE_PROFGEN_PROFILE_TREE_H_

#include <cstdint>
#include <deque>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sample/io/profile.h"

namespace profvet::sample::profgen {

class ProfileTree {
 public:
  // A child has a higher number than its parent.
  using Id = uint32_t;
  static constexpr Id kRoot = 0;

  struct Node {
    Id parent = kRoot;
    Location site;  // In the parent. 0.0 below the root.
    Guid function = 0;
    bool has_profile = false;
    Samples samples;  // Its lists are in no order until they are taken.
  };

  ProfileTree() : nodes_(1) {}

  size_t size() const { return nodes_.size(); }
  const Node& node(Id id) const { return nodes_[id]; }
  // These three add what is not there yet.
  Id Child(Id parent, Location site, Guid function);
  Id At(absl::Span<const Frame> context);
  Samples& ProfileOf(Id id);

  std::vector<Record> TakeContexts() &&;
  // The total of each inlinee is added to those around it.
  std::vector<Record> TakeFunctions() &&;

 private:
  std::deque<Node> nodes_;
  absl::flat_hash_map<std::tuple<Id, uint64_t, Guid>, Id> children_;
};

// Adds to the line at `at` and to the total.
void AddToLine(Samples& samples, Location at, uint64_t count);
// Adds to a call's target. Its line is added at 0 if there is none.
void AddToCall(Samples& samples, Location at, Guid callee, uint64_t count);

// For samples in normal form. A line ran at least as often as it made calls.
void RaiseLinesToCalls(Samples& samples);
// Makes each total the sum of the lines and of the inlinees' totals.
void SumTotals(Samples& samples);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_PROFILE_TREE_H_
