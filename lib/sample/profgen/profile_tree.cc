#include "sample/profgen/profile_tree.h"

#include <algorithm>
#include <utility>

namespace profvet::sample::profgen {

ProfileTree::Id ProfileTree::Child(Id parent, Location site, Guid function) {
  if (parent == kRoot) site = {};
  const auto [child, is_new] = children_.try_emplace({parent, site.packed(), function}, size());
  if (is_new) nodes_.push_back({parent, site, function});
  return child->second;
}

ProfileTree::Id ProfileTree::At(absl::Span<const Frame> context) {
  Id id = kRoot;
  Location site;
  for (const Frame& frame : context)
    id = Child(id, std::exchange(site, frame.site), frame.function);
  return id;
}

Samples& ProfileTree::ProfileOf(Id id) {
  nodes_[id].has_profile = true;
  return nodes_[id].samples;
}

std::vector<Record> ProfileTree::TakeContexts() && {
  std::vector<Record> records;
  Context inner_first;
  for (Node& leaf : nodes_) {
    if (!leaf.has_profile) continue;
    inner_first.assign(1, {leaf.function});
    for (const Node* node = &leaf; node->parent != kRoot; node = &nodes_[node->parent]) {
      inner_first.push_back({nodes_[node->parent].function, node->site});
    }
    Normalize(leaf.samples);
    records.push_back({{inner_first.rbegin(), inner_first.rend()}, std::move(leaf.samples)});
  }
  std::ranges::sort(records, {}, &Record::context);
  return records;
}

std::vector<Record> ProfileTree::TakeFunctions() && {
  std::vector<Record> records;
  for (; size() > 1; nodes_.pop_back()) {
    Node& node = nodes_.back();
    if (node.parent == kRoot) {
      Normalize(node.samples);
      records.push_back({{{node.function}}, std::move(node.samples)});
      continue;
    }
    Samples& outer = nodes_[node.parent].samples;
    AddCount(outer, outer.total, node.samples.total);
    node.samples.head = 0;
    outer.inlinees.push_back({node.site, node.function, std::move(node.samples)});
  }
  std::ranges::sort(records, {}, &Record::context);
  return records;
}

void AddToLine(Samples& samples, Location at, uint64_t count) {
  samples.lines.push_back({at, count});
  AddCount(samples, samples.total, count);
}

void AddToCall(Samples& samples, Location at, Guid callee, uint64_t count) {
  samples.lines.push_back({at, 0});
  samples.calls.push_back({at, callee, count});
}

void RaiseLinesToCalls(Samples& samples) {
  for (Line& line : samples.lines) {
    uint64_t calls = 0;
    for (const Target& call : TargetsAt(samples.calls, line.at))
      AddCount(samples, calls, call.count);
    line.count = std::max(line.count, calls);
  }
}

void SumTotals(Samples& samples) {
  samples.total = 0;
  for (const Line& line : samples.lines) AddCount(samples, samples.total, line.count);
  for (Inlinee& inlinee : samples.inlinees) {
    SumTotals(inlinee.samples);
    AddCount(samples, samples.total, inlinee.samples.total);
  }
}

}  // namespace profvet::sample::profgen
