// A line has several instructions, and ran as often as the most frequent of them.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/saturating.h"
#include "sample/profgen/counting.h"
#include "sample/profgen/profile_tree.h"

namespace profvet::sample::profgen {
namespace {

void KeepLargestOfEachLine(std::vector<Line>& lines) {
  std::ranges::sort(lines, {},
                    [](const Line& line) { return std::pair(line.at.packed(), ~line.count); });
  lines.erase(std::ranges::unique(lines, {}, &Line::at).begin(), lines.end());
}

class LineCounter {
 public:
  LineCounter(const CountingOptions& options, Symbolizer& symbolizer)
      : options_(options), symbolizer_(symbolizer), code_(symbolizer.program().machine_code()) {}

  std::vector<Record> WithoutContexts(const Counters& counters) && {
    for (const auto& [key, counts] : counters.by_context) AddFunctions(counts);
    for (ProfileTree::Id id = 1; id < tree_.size(); ++id) {
      KeepLargestOfEachLine(tree_.ProfileOf(id).lines);
    }
    std::vector<Record> records = std::move(tree_).TakeFunctions();
    for (Record& record : records) {
      RaiseLinesToCalls(record.samples);
      if (options_.totals_from_lines) SumTotals(record.samples);
    }
    return records;
  }

  std::vector<Record> WithContexts(const Counters& counters) && {
    for (const auto& [key, counts] : counters.by_context) {
      const ProfileTree::Id id = tree_.At(key.frames);
      if (id != ProfileTree::kRoot) AddBody(counts, tree_.ProfileOf(id));
      AddCalls(counts.branches, id);
    }
    for (ProfileTree::Id id = tree_.size() - 1; id != ProfileTree::kRoot; --id) InferCallOf(id);
    std::vector<Record> records = std::move(tree_).TakeContexts();
    for (Record& record : records) {
      if (options_.totals_from_lines) SumTotals(record.samples);
      RaiseLinesToCalls(record.samples);
    }
    return records;
  }

 private:
  void AddInstruction(Samples& samples, Location at, uint64_t count, uint64_t weight) const {
    const Line line{symbolizer_.Base(at), symbolizer_.Duplicated(count, at)};
    if (samples.lines.empty() || samples.lines.back() != line) samples.lines.push_back(line);
    samples.saturated |= line.count == UINT64_MAX;
    AddCount(samples, samples.total, SaturatingMultiply(count, weight));
  }

  ProfileTree::Id NodeOf(Symbolizer::ScopeId id) {
    if (id == 0) return ProfileTree::kRoot;
    if (const auto known = nodes_.find(id); known != nodes_.end()) return known->second;
    const Symbolizer::Scope& scope = symbolizer_.scope(id);
    const ProfileTree::Id node =
        tree_.Child(NodeOf(scope.caller), symbolizer_.Base(scope.site), scope.function);
    return nodes_[id] = node;
  }

  // Here a total counts bytes, as LLVM's thresholds have come to expect.
  void AddFunctions(const Counts& counts) {
    for (const Run& run :
         RunsOfWholeFunctions(counts.ranges.entries(), symbolizer_.program().functions(),
                              options_.zeros_for_all_functions)) {
      code_.ForEach(run.start, run.end, [&](const program::Instruction& instruction) {
        const Symbolizer::Origin origin = symbolizer_.OriginOf(instruction.address);
        if (origin.scope == 0) return;
        AddInstruction(tree_.ProfileOf(NodeOf(origin.scope)), origin.at, run.count,
                       instruction.length);
      });
    }
    for (const Counted& branch : counts.branches.entries()) {
      const std::optional<Guid> callee = symbolizer_.EnteredAt(branch.to);
      if (!callee) continue;
      if (const Symbolizer::Origin origin = symbolizer_.OriginOf(branch.from); origin.scope != 0) {
        AddToCall(tree_.ProfileOf(NodeOf(origin.scope)), symbolizer_.Base(origin.at), *callee,
                  branch.count);
      }
      AddHead(tree_.Child(ProfileTree::kRoot, {}, *callee), branch.count);
    }
  }

  void AddHead(ProfileTree::Id id, uint64_t count) {
    Samples& samples = tree_.ProfileOf(id);
    AddCount(samples, samples.head, count);
  }

  void AddBody(const Counts& counts, Samples& samples) {
    for (const CountList* list : {&counts.ranges, &counts.branches}) {
      for (const Counted& entry : list->entries()) {
        const Symbolizer::ScopeId scope = symbolizer_.OriginOf(entry.from).scope;
        if (symbolizer_.scope(scope).caller != 0) samples.attributes |= kWasInlined;
      }
    }
    for (const Run& run : RunsOf(counts.ranges.entries())) {
      if (run.count == 0) continue;
      code_.ForEach(run.start, run.end, [&](const program::Instruction& instruction) {
        const Symbolizer::Origin origin = symbolizer_.OriginOf(instruction.address);
        if (origin.scope != 0) AddInstruction(samples, origin.at, run.count, 1);
      });
    }
    KeepLargestOfEachLine(samples.lines);
  }

  // As in LLVM, the head goes to the child at the whole discriminator.
  void AddCalls(const CountList& branches, ProfileTree::Id caller) {
    for (const Counted& branch : branches.entries()) {
      const std::optional<Guid> callee = symbolizer_.EnteredAt(branch.to);
      if (!callee) continue;
      const Symbolizer::Origin origin = symbolizer_.OriginOf(branch.from);
      if (caller != ProfileTree::kRoot && origin.scope != 0) {
        AddToCall(tree_.ProfileOf(caller), symbolizer_.Base(origin.at), *callee, branch.count);
      }
      AddHead(tree_.Child(caller, origin.at, *callee), branch.count);
    }
  }

  // No branch enters inlined code, so its call is taken to have run as often as its first line.
  void InferCallOf(ProfileTree::Id id) {
    const ProfileTree::Node& node = tree_.node(id);
    if (!node.has_profile || node.samples.head != 0 || node.parent == ProfileTree::kRoot) return;
    Samples& callee = tree_.ProfileOf(id);
    Normalize(callee);
    const uint64_t calls = callee.lines.empty() ? 1 : EntryEstimate(callee, /*contexts=*/true);
    Samples& caller = tree_.ProfileOf(node.parent);
    AddToLine(caller, node.site, calls);
    AddToCall(caller, node.site, node.function, calls);
  }

  const CountingOptions& options_;
  Symbolizer& symbolizer_;
  const program::MachineCode& code_;
  ProfileTree tree_;
  absl::flat_hash_map<Symbolizer::ScopeId, ProfileTree::Id> nodes_;
};

}  // namespace

std::vector<Record> CountLines(const Counters& counters, const CountingOptions& options,
                               Symbolizer& symbolizer) {
  LineCounter counter(options, symbolizer);
  return counters.contexts ? std::move(counter).WithContexts(counters)
                           : std::move(counter).WithoutContexts(counters);
}

}  // namespace profvet::sample::profgen
