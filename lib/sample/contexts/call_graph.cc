#include "sample/contexts/call_graph.h"

#include <algorithm>

#include "base/saturating.h"

namespace profvet::sample {
namespace {

void AddCall(CallGraph& graph, Guid caller, Guid callee, uint64_t weight) {
  graph.try_emplace(callee);
  uint64_t& sum = graph[caller][callee];
  sum = SaturatingAdd(sum, weight);
}

// Functions are numbered in GUID order.
class Orderer {
 public:
  Orderer(const CallGraph& graph, uint64_t cold) : vertices_(graph.size()) {
    for (const auto& [function, calls] : graph) guids_.push_back(function);
    for (uint32_t from = 0; const auto& [function, calls] : graph) {
      for (const auto& [callee, weight] : calls) {
        const auto to =
            static_cast<uint32_t>(std::ranges::lower_bound(guids_, callee) - guids_.begin());
        if (cold == 0 || weight > cold) vertices_[from].edges.push_back({from, to, weight});
      }
      vertices_[from].tree = from;
      ++from;
    }
  }

  std::vector<Guid> TopDown() && {
    for (uint32_t start = 0; start < vertices_.size(); ++start) {
      if (vertices_[start].visit == 0) FindCycles(start);
    }
    std::ranges::reverse(bottom_up_);
    return std::move(bottom_up_);
  }

 private:
  struct Edge {
    uint32_t from;
    uint32_t to;
    uint64_t weight;
    bool in_tree = false;
  };

  struct Vertex {
    std::vector<Edge> edges;
    size_t next_edge = 0;
    uint32_t visit = 0;  // From 1.
    uint32_t earliest_reached = 0;
    uint32_t cycle = 0;  // From 1, once it is known.
    uint32_t tree = 0;   // A member of the same spanning tree.
    uint32_t callers_left = 0;
    bool queued = false;
  };

  // Tarjan's algorithm, with its own stack: a chain of calls can be as long as the profile.
  void FindCycles(uint32_t start) {
    std::vector<uint32_t> path = {start};
    while (!path.empty()) {
      const uint32_t current = path.back();
      Vertex& vertex = vertices_[current];
      if (vertex.visit == 0) {
        vertex.visit = vertex.earliest_reached = ++visits_;
        unplaced_.push_back(current);
      }
      if (vertex.next_edge == vertex.edges.size()) {
        path.pop_back();
        if (vertex.earliest_reached == vertex.visit) PlaceCycle(current);
        continue;
      }
      const uint32_t to = vertex.edges[vertex.next_edge].to;
      if (vertices_[to].visit == 0) {
        path.push_back(to);
        continue;
      }
      if (vertices_[to].cycle == 0) {
        vertex.earliest_reached = std::min(vertex.earliest_reached, vertices_[to].earliest_reached);
      }
      ++vertex.next_edge;
    }
  }

  void PlaceCycle(uint32_t first) {
    std::vector<uint32_t> members;
    do {
      members.push_back(unplaced_.back());
      unplaced_.pop_back();
      vertices_[members.back()].cycle = first + 1;
    } while (members.back() != first);
    if (members.size() > 1) members = ByHeaviestCalls(members);
    for (size_t i = members.size(); i-- > 0;) bottom_up_.push_back(guids_[members[i]]);
  }

  uint32_t TreeOf(uint32_t vertex) {
    while (vertices_[vertex].tree != vertex) {
      vertex = vertices_[vertex].tree = vertices_[vertices_[vertex].tree].tree;
    }
    return vertex;
  }

  // Takes a maximum spanning tree of the cycle, and lists it from its sources down.
  std::vector<uint32_t> ByHeaviestCalls(const std::vector<uint32_t>& members) {
    std::vector<Edge*> inner;
    for (const uint32_t member : members) {
      for (Edge& edge : vertices_[member].edges) {
        if (vertices_[edge.to].cycle == vertices_[member].cycle) inner.push_back(&edge);
      }
    }
    std::ranges::stable_sort(inner, std::greater(), &Edge::weight);
    for (Edge* edge : inner) {
      const uint32_t from_tree = TreeOf(edge->from);
      const uint32_t to_tree = TreeOf(edge->to);
      if (from_tree == to_tree) continue;
      vertices_[to_tree].tree = from_tree;
      edge->in_tree = true;
      ++vertices_[edge->to].callers_left;
    }
    std::vector<uint32_t> order;
    for (const Edge* edge : inner) {
      Vertex& source = vertices_[edge->from];
      if (source.callers_left == 0 && !std::exchange(source.queued, true)) {
        order.push_back(edge->from);
      }
    }
    for (size_t next = 0; next < order.size(); ++next) {
      for (const Edge& edge : vertices_[order[next]].edges) {
        if (edge.in_tree && --vertices_[edge.to].callers_left == 0) order.push_back(edge.to);
      }
    }
    return order;
  }

  std::vector<Guid> guids_;
  std::vector<Vertex> vertices_;
  uint32_t visits_ = 0;
  std::vector<uint32_t> unplaced_;
  std::vector<Guid> bottom_up_;
};

}  // namespace

CallGraph CallGraphOf(const ContextTrie& trie) {
  CallGraph graph;
  for (const ContextTrie::Node* node : trie.Nodes()) {
    graph.try_emplace(node->function);
    if (node->IsBase()) continue;
    AddCall(graph, node->parent->function, node->function, ContextTrie::CallWeight(*node));
  }
  return graph;
}

CallGraph CallGraphOf(const std::vector<Record>& functions) {
  CallGraph graph;
  const auto add_calls = [&](const Context& path, const Samples& samples) {
    const Guid caller = path.back().function;
    graph.try_emplace(caller);
    for (const Target& call : samples.calls) AddCall(graph, caller, call.symbol, call.count);
    for (const Inlinee& inlinee : samples.inlinees) {
      AddCall(graph, caller, inlinee.callee, EntryEstimate(inlinee.samples, /*contexts=*/false));
    }
  };
  for (const Record& record : functions) Walk(record.context, record.samples, add_calls);
  return graph;
}

std::vector<Guid> TopDownOrder(const CallGraph& graph, uint64_t cold) {
  return Orderer(graph, cold).TopDown();
}

}  // namespace profvet::sample
