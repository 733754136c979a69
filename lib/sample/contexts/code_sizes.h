// How many bytes of machine code a function takes in each context, for the pre-inliner.
//
// A function that was inlined is often smaller than its own copy, by an amount that depends on the
// caller. So sizes are kept by inline stack, innermost function first, and a context gets the size
// of the longest stack that it ends with. A size leaves out what is inlined into the function.

#ifndef PROFVET_SAMPLE_CONTEXTS_CODE_SIZES_H_
#define PROFVET_SAMPLE_CONTEXTS_CODE_SIZES_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "program/function_map.h"
#include "program/machine_code.h"
#include "program/pseudo_probes.h"
#include "sample/contexts/context_trie.h"

namespace profvet::sample {

class CodeSizes {
 public:
  // `measured` are indices into functions.functions(). `probes` is null for a profile of lines.
  static Result<CodeSizes> Measure(const program::MachineCode& code,
                                   program::FunctionMap& functions,
                                   absl::Span<const uint32_t> measured,
                                   const program::ProbeTrees* probes);
  // Measures the functions of `profile` in these programs. Unlinked objects add nothing.
  static Result<CodeSizes> OfPrograms(const std::vector<std::string>& paths,
                                      const Profile& profile);

  bool empty() const { return stacks_[0].callers.empty(); }
  // A context without a size of its own borrows one, as in llvm-profgen: that of the same function
  // under another caller, or failing that, of the first function. 0 if there is none at all.
  uint64_t Of(const ContextTrie::Node& context) const;

 private:
  struct Stack {
    std::optional<uint64_t> size;
    std::map<ContextTrie::ChildKey, size_t> callers;  // Indices into `stacks_`.
  };

  Status Add(const program::MachineCode& code, program::FunctionMap& functions,
             absl::Span<const uint32_t> measured, const program::ProbeTrees* probes);
  Status AddProgram(const std::string& path, const std::set<Guid>& wanted, bool by_probes);
  size_t StackOf(absl::Span<const program::InlineFrame> frames, bool by_probes);
  size_t Extend(size_t stack, Location site, Guid function);
  void Grow(size_t stack, uint64_t bytes);

  std::vector<Stack> stacks_ = {Stack()};  // The first is the empty stack.
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_CODE_SIZES_H_
