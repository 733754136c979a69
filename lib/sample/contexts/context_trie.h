// The calling contexts of a profile as a tree, which an inliner reshapes as it decides.
//
// [main:3 @ foo], [main:3 @ foo:1 @ bar] and [foo] give the trie on the left. If foo is not inlined
// at main:3, the samples of that context belong to the copy of foo that stands alone, and so do
// those of its callees. Promoting the context moves its subtree under the root:
//
//   root -+- main --3-- foo(70) --1-- bar(20)        root -+- main
//         +- foo(5)                                        +- foo(75) --1-- bar(20)
//
// The root's children are the base profiles. Functions are GUIDs, so nothing here needs a name.

#ifndef PROFVET_SAMPLE_CONTEXTS_CONTEXT_TRIE_H_
#define PROFVET_SAMPLE_CONTEXTS_CONTEXT_TRIE_H_

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sample/io/record_sum.h"

namespace profvet::sample {

// The number by which LLVM 19 and 22 tell frames apart. Different frames can have the same one.
inline uint64_t LlvmFrameKey(Guid function, Location site) {
  return function + 33 * (uint64_t{site.discriminator} << 32 | site.offset);
}

class ContextTrie {
 public:
  // Children are in LLVM's order, which decides its ties, but site and function are compared too.
  struct ChildKey {
    ChildKey(Location at, Guid callee)
        : llvm_key(LlvmFrameKey(callee, at)), site(at), function(callee) {}

    uint64_t llvm_key;
    Location site;
    Guid function;

    bool operator<(const ChildKey& other) const;
  };

  struct Node;

  struct ContextProfile {
    Samples samples;
    Node* node = nullptr;  // Null once it is merged into another.
    bool inlined = false;  // It stays with its caller.
  };

  // Only the trie changes nodes. Pointers to them stay valid as long as it lives, but a node that
  // was merged away is no longer reachable from the root.
  struct Node {
    Guid function = 0;
    Location site;  // In the parent. 0.0 below the root.
    Node* parent = nullptr;
    std::map<ChildKey, Node*> children;
    ContextProfile* profile = nullptr;  // Inner nodes may have none.

    const Samples* samples() const { return profile != nullptr ? &profile->samples : nullptr; }
    bool IsBase() const { return parent != nullptr && parent->parent == nullptr; }
  };

  // `records` are those of a Profile.
  explicit ContextTrie(std::vector<Record> records);
  ContextTrie(const ContextTrie&) = delete;

  Node& root() { return nodes_.front(); }
  const Node& root() const { return nodes_.front(); }
  // Every node below the root, level by level.
  std::vector<Node*> Nodes() const;

  // These give null if there is no such node.
  Node* Find(absl::Span<const Frame> context) const;
  static Node* Child(const Node& caller, Location site, Guid callee);
  // For a call whose callee is unknown: the child there with the greatest total above 0.
  static Node* HottestChild(const Node& caller, Location site);
  // The children at a site that have a profile.
  static std::vector<Node*> Callees(const Node& caller, Location site);

  static Context ContextOf(const Node& node);
  // The greater of the caller's count of such calls and the callee's entry count; 0 if either has
  // no profile.
  static uint64_t CallWeight(const Node& callee);

  // `node` must have a profile.
  static void MarkInlined(Node& node) { node.profile->inlined = true; }

  // Moves the subtree of `node` under the root, adding to what is there. Gives the base node.
  Node& Promote(Node& node);
  // Promotes the callee of a call that was not inlined; without `callee`, all at the site.
  void PromoteCallSite(Node& caller, Location site, std::optional<Guid> callee);
  // Promotes each context of `function` that is not inlined. Null if it has no base node.
  Node* BaseProfile(Guid function);

  // The records that the trie now holds. What promotion dropped is added to `conflicts`.
  std::vector<Record> TakeRecords(Conflicts& conflicts) &&;

 private:
  Node& MoveUnderRoot(Node& node);
  Node& Graft(Node& node, Node& parent, Location site);
  void MergeProfile(ContextProfile& from, Node& into);
  void NormalizeSums();

  std::deque<Node> nodes_;
  std::deque<ContextProfile> profiles_;
  std::unordered_map<Guid, std::vector<ContextProfile*>> by_function_;
  std::vector<ContextProfile*> appended_to_;
  Conflicts conflicts_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_CONTEXT_TRIE_H_
