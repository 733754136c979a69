// What `profvet contexts` prints. Names are demangled and escaped, and the order never depends on
// them.

#ifndef PROFVET_SAMPLE_CONTEXTS_CONTEXT_VIEWS_H_
#define PROFVET_SAMPLE_CONTEXTS_CONTEXT_VIEWS_H_

#include <string>
#include <vector>

#include "sample/contexts/call_graph.h"
#include "sample/contexts/context_trie.h"

namespace profvet::sample {

using NodeList = std::vector<const ContextTrie::Node*>;

// `top` and all below it, each node before its children; those by site, then the hottest first. The
// root itself is left out.
NodeList Subtree(const ContextTrie::Node& top);

// The contexts of a function, the hottest first. Suffixes of `symbol` are stripped only if it is
// not found with them.
NodeList ContextsOfFunction(const ContextTrie& trie, absl::string_view symbol, const Names& names);

std::string NameForPeople(Guid function, const Names& names);
// "main:3 @ foo:1": the call that reaches the last frame. Empty if there is only one frame.
std::string CallForPeople(const Context& context, const Names& names);

// One line for each node of a Subtree, indented by depth.
std::string ShowTree(const NodeList& nodes, const Names& names);
// A table of nodes that have profiles, with their whole contexts.
std::string ShowContexts(const NodeList& nodes, const Names& names);
std::string ShowNodesAsJson(const NodeList& nodes, const Names& names);

std::string ShowAsDot(const CallGraph& graph, const Names& names);
// One on each line.
std::string ShowFunctionList(const std::vector<Guid>& functions, const Names& names);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_CONTEXT_VIEWS_H_
