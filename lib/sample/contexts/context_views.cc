#include "sample/contexts/context_views.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "base/names.h"
#include "sample/io/selection.h"

namespace profvet::sample {
namespace {

using Node = ContextTrie::Node;

uint64_t TotalOf(const Node& node) { return node.profile != nullptr ? node.samples()->total : 0; }

std::string AttributeNotes(const Samples& samples) {
  return absl::StrCat((samples.attributes & kWasInlined) != 0 ? ", was inlined" : "",
                      (samples.attributes & kShouldBeInlined) != 0 ? ", should be inlined" : "");
}

void AddSubtree(const Node& node, NodeList& nodes) {
  if (node.parent != nullptr) nodes.push_back(&node);
  NodeList children;
  for (const auto& [key, child] : node.children) children.push_back(child);
  std::ranges::sort(children, {}, [](const Node* child) {
    return std::tuple(child->site, ~TotalOf(*child), child->function);
  });
  for (const Node* child : children) AddSubtree(*child, nodes);
}

std::string HexGuid(Guid guid) { return Names().Spell(guid); }

}  // namespace

std::string NameForPeople(Guid function, const Names& names) {
  return Printable(Demangle(names.Spell(function)));
}

std::string CallForPeople(const Context& context, const Names& names) {
  std::string text;
  for (size_t i = 0; i + 1 < context.size(); ++i) {
    absl::StrAppend(&text, i > 0 ? " @ " : "", NameForPeople(context[i].function, names), ":",
                    Spell(context[i].site));
  }
  return text;
}

NodeList Subtree(const Node& top) {
  NodeList nodes;
  AddSubtree(top, nodes);
  return nodes;
}

NodeList ContextsOfFunction(const ContextTrie& trie, absl::string_view symbol, const Names& names) {
  const NodeList all = Subtree(trie.root());
  NodeList found;
  for (const absl::string_view spelling : SpellingsOf(symbol)) {
    const FunctionQuery query{std::string(spelling)};
    for (const Node* node : all) {
      if (node->profile != nullptr && Matches(query, node->function, names)) found.push_back(node);
    }
    if (!found.empty()) break;
  }
  std::ranges::stable_sort(found, std::greater(), [](const Node* node) { return TotalOf(*node); });
  return found;
}

std::string ShowTree(const NodeList& nodes, const Names& names) {
  std::string text;
  NodeList ancestors;
  for (const Node* node : nodes) {
    while (!ancestors.empty() && ancestors.back() != node->parent) ancestors.pop_back();
    text.append(2 * ancestors.size(), ' ');
    if (!ancestors.empty()) absl::StrAppend(&text, Spell(node->site), ": ");
    text += NameForPeople(node->function, names);
    if (const Samples* samples = node->samples()) {
      absl::StrAppend(&text, "  total ", samples->total, ", head ", samples->head,
                      AttributeNotes(*samples));
    }
    text += '\n';
    ancestors.push_back(node);
  }
  return text;
}

std::string ShowContexts(const NodeList& nodes, const Names& names) {
  double sum = 0;
  for (const Node* node : nodes) sum += TotalOf(*node);
  std::string text = "       total   share         head  context\n";
  for (const Node* node : nodes) {
    const Samples& samples = *node->samples();
    absl::StrAppendFormat(&text, "%12d %6.2f%% %12d  ", samples.total,
                          sum > 0 ? 100 * (samples.total / sum) : 0, samples.head);
    absl::StrAppend(&text, CallForPeople(ContextTrie::ContextOf(*node), names),
                    node->IsBase() ? "" : " @ ", NameForPeople(node->function, names),
                    AttributeNotes(samples), "\n");
  }
  return text;
}

std::string ShowNodesAsJson(const NodeList& nodes, const Names& names) {
  std::string text = R"({"version": 1, "contexts": [)";
  const char* separator = "\n";
  for (const Node* node : nodes) {
    const Samples* samples = node->samples();
    if (samples == nullptr) continue;
    absl::StrAppend(&text, std::exchange(separator, ",\n"),
                    JsonLine({{"context", Spell(ContextTrie::ContextOf(*node), names)},
                              {"function", names.Spell(node->function)},
                              {"guid", HexGuid(node->function)},
                              {"total", samples->total},
                              {"head", samples->head},
                              {"attributes", samples->attributes}}));
    text.pop_back();
  }
  return text + "\n]}\n";
}

// Nodes are identified by GUID, so functions without names stay apart.
std::string ShowAsDot(const CallGraph& graph, const Names& names) {
  std::string text = "digraph calls {\n";
  for (const auto& [function, calls] : graph) {
    const std::string label = absl::StrReplaceAll(NameForPeople(function, names),
                                                  {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
    absl::StrAppendFormat(&text, "  \"%s\" [label=\"%s\"];\n", HexGuid(function), label);
    for (const auto& [callee, weight] : calls) {
      absl::StrAppendFormat(&text, "  \"%s\" -> \"%s\" [label=\"%d\"];\n", HexGuid(function),
                            HexGuid(callee), weight);
    }
  }
  return text + "}\n";
}

std::string ShowFunctionList(const std::vector<Guid>& functions, const Names& names) {
  std::string text;
  for (const Guid function : functions) text += NameForPeople(function, names) + "\n";
  return text;
}

}  // namespace profvet::sample
