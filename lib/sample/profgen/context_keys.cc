#include "sample/profgen/context_keys.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace profvet::sample::profgen {
namespace {

class FrameCounter {
 public:
  FrameCounter(const Unwound& unwound, const ContextLimits& limits, Symbolizer& symbolizer,
               Counters& counters)
      : unwound_(unwound), limits_(limits), symbolizer_(symbolizer), counters_(counters) {}

  void Run() {
    for (const auto& [stack, range] : unwound_.ranges) {
      for (const Piece& piece : PiecesOf(range)) {
        CountsOf(stack, piece.scope).ranges.Add({piece.from, piece.to, range.count});
      }
    }
    for (const auto& [stack, branch] : unwound_.branches) {
      CountsOf(stack, symbolizer_.OriginOf(branch.from).scope).branches.Add(branch);
    }
  }

 private:
  struct Piece {
    uint64_t from;
    uint64_t to;
    Symbolizer::ScopeId scope;
  };

  // As in LLVM, two functions that were inlined at the very same site count as one.
  bool HaveSameCallers(Symbolizer::ScopeId a, Symbolizer::ScopeId b) const {
    const Symbolizer::Scope& first = symbolizer_.scope(a);
    const Symbolizer::Scope& second = symbolizer_.scope(b);
    return a != 0 && b != 0 && first.caller == second.caller && first.site == second.site;
  }

  const std::vector<Piece>& PiecesOf(const Counted& range) {
    std::vector<Piece>& pieces = pieces_[range.key()];
    if (!pieces.empty()) return pieces;
    symbolizer_.program().machine_code().ForEach(
        range.from, range.to + 1, [&](const program::Instruction& instruction) {
          const Symbolizer::ScopeId scope = symbolizer_.OriginOf(instruction.address).scope;
          if (pieces.empty() || !HaveSameCallers(pieces.back().scope, scope)) {
            pieces.push_back({.from = instruction.address, .scope = scope});
          }
          pieces.back().to = instruction.address;
        });
    return pieces;
  }

  Counts& CountsOf(uint32_t stack, Symbolizer::ScopeId scope) {
    Counts*& counts = counts_[{stack, scope}];
    if (counts != nullptr) return *counts;
    key_.frames.clear();
    if (scope != 0 && AppendCallers(stack)) {
      symbolizer_.AppendFrames({scope}, key_.frames);
      key_.frames.pop_back();
      Shorten(key_.frames, limits_);
      key_.frames.push_back({symbolizer_.scope(scope).function});
    }
    counts = &counters_.by_context[key_];
    return *counts;
  }

  // False, and the key is left empty, if some call has no debug information.
  bool AppendCallers(uint32_t stack) {
    unwound_.CallsOf(stack, calls_);
    for (const uint64_t call : calls_) {
      const Symbolizer::Origin origin = symbolizer_.OriginOf(call);
      if (origin.scope == 0) {
        key_.frames.clear();
        return false;
      }
      symbolizer_.AppendFrames(origin, key_.frames);
    }
    return true;
  }

  const Unwound& unwound_;
  const ContextLimits& limits_;
  Symbolizer& symbolizer_;
  Counters& counters_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, std::vector<Piece>> pieces_;
  absl::flat_hash_map<std::pair<uint32_t, Symbolizer::ScopeId>, Counts*> counts_;
  std::vector<uint64_t> calls_;
  ContextKey key_;
};

}  // namespace

void CountByCalls(const Unwound& unwound, const ContextLimits& limits, Counters& counters) {
  std::vector<Counts*> by_stack(unwound.stacks.size());
  ContextKey key;
  const auto counts_of = [&](uint32_t stack) -> Counts& {
    if (by_stack[stack] == nullptr) {
      unwound.CallsOf(stack, key.calls);
      Shorten(key.calls, limits);
      by_stack[stack] = &counters.by_context[key];
    }
    return *by_stack[stack];
  };
  for (const auto& [stack, range] : unwound.ranges) counts_of(stack).ranges.Add(range);
  for (const auto& [stack, branch] : unwound.branches) counts_of(stack).branches.Add(branch);
}

void CountByFrames(const Unwound& unwound, const ContextLimits& limits, Symbolizer& symbolizer,
                   Counters& counters) {
  FrameCounter(unwound, limits, symbolizer, counters).Run();
}

}  // namespace profvet::sample::profgen
