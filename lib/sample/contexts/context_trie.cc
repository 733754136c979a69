#include "sample/contexts/context_trie.h"

#include <algorithm>

namespace profvet::sample {

bool ContextTrie::ChildKey::operator<(const ChildKey& other) const {
  return std::tie(llvm_key, site, function) < std::tie(other.llvm_key, other.site, other.function);
}

ContextTrie::ContextTrie(std::vector<Record> records) : nodes_(1) {
  for (Record& record : records) {
    Node* node = &root();
    Location site;
    for (const Frame& frame : record.context) {
      Node*& child = node->children[{site, frame.function}];
      if (child == nullptr) child = &nodes_.emplace_back(Node{frame.function, site, node});
      node = child;
      site = frame.site;
    }
    node->profile = &profiles_.emplace_back(ContextProfile{std::move(record.samples), node});
  }
  for (const Node* node : Nodes()) {
    if (node->profile != nullptr) by_function_[node->function].push_back(node->profile);
  }
}

std::vector<ContextTrie::Node*> ContextTrie::Nodes() const {
  std::vector<Node*> nodes;
  for (size_t next = 0; next <= nodes.size(); ++next) {
    const Node& parent = next == 0 ? root() : *nodes[next - 1];
    for (const auto& [key, child] : parent.children) nodes.push_back(child);
  }
  return nodes;
}

ContextTrie::Node* ContextTrie::Child(const Node& caller, Location site, Guid callee) {
  const auto found = caller.children.find({site, callee});
  return found == caller.children.end() ? nullptr : found->second;
}

ContextTrie::Node* ContextTrie::Find(absl::Span<const Frame> context) const {
  Node* node = context.empty() ? nullptr : Child(root(), {}, context[0].function);
  for (size_t i = 1; i < context.size() && node != nullptr; ++i) {
    node = Child(*node, context[i - 1].site, context[i].function);
  }
  return node;
}

std::vector<ContextTrie::Node*> ContextTrie::Callees(const Node& caller, Location site) {
  std::vector<Node*> callees;
  for (const auto& [key, child] : caller.children) {
    if (key.site == site && child->profile != nullptr) callees.push_back(child);
  }
  return callees;
}

ContextTrie::Node* ContextTrie::HottestChild(const Node& caller, Location site) {
  Node* hottest = nullptr;
  for (Node* callee : Callees(caller, site)) {
    const uint64_t best = hottest != nullptr ? hottest->samples()->total : 0;
    if (callee->samples()->total > best) hottest = callee;
  }
  return hottest;
}

Context ContextTrie::ContextOf(const Node& node) {
  Context context;
  Location site;
  for (const Node* step = &node; step->parent != nullptr; step = step->parent) {
    context.push_back({step->function, std::exchange(site, step->site)});
  }
  std::ranges::reverse(context);
  return context;
}

uint64_t ContextTrie::CallWeight(const Node& callee) {
  const Samples* caller = callee.parent->samples();
  if (caller == nullptr || callee.profile == nullptr) return 0;
  return std::max(CallCount(*caller, callee.site, callee.function),
                  EntryEstimate(*callee.samples(), /*contexts=*/true));
}

ContextTrie::Node& ContextTrie::Promote(Node& node) {
  Node& base = MoveUnderRoot(node);
  NormalizeSums();
  return base;
}

void ContextTrie::PromoteCallSite(Node& caller, Location site, std::optional<Guid> callee) {
  std::vector<ChildKey> called;
  for (const auto& [key, child] : caller.children) {
    if (key.site == site && key.function == callee.value_or(key.function)) called.push_back(key);
  }
  for (const ChildKey& key : called) {
    Node& child = *caller.children.at(key);
    if (child.profile == nullptr || !child.profile->inlined) MoveUnderRoot(child);
  }
  NormalizeSums();
}

ContextTrie::Node* ContextTrie::BaseProfile(Guid function) {
  for (const ContextProfile* profile : by_function_[function]) {
    if (profile->node != nullptr && !profile->inlined) MoveUnderRoot(*profile->node);
  }
  NormalizeSums();
  return Child(root(), {}, function);
}

// Detaching comes first: in a recursive context, the subtree may lie where it is to be added.
ContextTrie::Node& ContextTrie::MoveUnderRoot(Node& node) {
  if (node.IsBase()) return node;
  node.parent->children.erase({node.site, node.function});
  return Graft(node, root(), {});
}

ContextTrie::Node& ContextTrie::Graft(Node& node, Node& parent, Location site) {
  const auto [place, vacant] = parent.children.try_emplace({site, node.function}, &node);
  Node& target = *place->second;
  if (vacant) {
    node.parent = &parent;
    node.site = site;
    return node;
  }
  if (node.profile != nullptr) MergeProfile(*std::exchange(node.profile, nullptr), target);
  for (const auto& [key, child] : std::exchange(node.children, {})) Graft(*child, target, key.site);
  return target;
}

void ContextTrie::MergeProfile(ContextProfile& from, Node& into) {
  if (into.profile == nullptr) {
    into.profile = &from;
    from.node = &into;
    return;
  }
  from.node = nullptr;
  appended_to_.push_back(into.profile);
  Samples& sum = into.profile->samples;
  Samples more = std::move(from.samples);
  if (sum.checksum != 0 && more.checksum != 0 && sum.checksum != more.checksum) {
    if (Outweighs(more, sum)) std::swap(sum, more);
    conflicts_.push_back({ContextOf(into), sum.checksum, more.checksum, more.total});
    return;
  }
  sum.checksum |= more.checksum;
  more.attributes &= kShouldBeInlined;
  Append(sum, std::move(more));
}

void ContextTrie::NormalizeSums() {
  std::ranges::sort(appended_to_);
  appended_to_.erase(std::ranges::unique(appended_to_).begin(), appended_to_.end());
  for (ContextProfile* profile : std::exchange(appended_to_, {})) Normalize(profile->samples);
}

std::vector<Record> ContextTrie::TakeRecords(Conflicts& conflicts) && {
  std::vector<Record> records;
  for (Node* node : Nodes()) {
    if (node->profile == nullptr) continue;
    records.push_back({ContextOf(*node), std::move(node->profile->samples)});
  }
  conflicts.insert(conflicts.end(), conflicts_.begin(), conflicts_.end());
  Settle(records, conflicts);
  return records;
}

}  // namespace profvet::sample
