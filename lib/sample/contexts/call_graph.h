// The profiled call graph, and the order in which an inliner visits it.

#ifndef PROFVET_SAMPLE_CONTEXTS_CALL_GRAPH_H_
#define PROFVET_SAMPLE_CONTEXTS_CALL_GRAPH_H_

#include <map>
#include <vector>

#include "sample/contexts/context_trie.h"

namespace profvet::sample {

// For each function, the weight of its calls to each callee.
using CallGraph = std::map<Guid, std::map<Guid, uint64_t>>;

// From the trie's parents and children. Call targets give weights, but no edges.
CallGraph CallGraphOf(const ContextTrie& trie);
// For a profile without contexts: from its call targets and inlinees.
CallGraph CallGraphOf(const std::vector<Record>& functions);

// Callers before callees, ignoring calls that weigh at most `cold`, unless that is 0. Within a
// cycle the heaviest calls are honoured. Ties go by GUID, so names make no difference.
std::vector<Guid> TopDownOrder(const CallGraph& graph, uint64_t cold);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_CALL_GRAPH_H_
