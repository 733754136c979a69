// A probe that the compiler has copied has several addresses, and ran as often as all of them.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "sample/profgen/counting.h"
#include "sample/profgen/profile_tree.h"
#include "sample/profgen/tail_calls.h"

namespace profvet::sample::profgen {
namespace {

using program::Probe;
using program::ProbeNode;

Location LocationOf(const Probe& probe) { return {probe.index, probe.discriminator}; }

class ProbeCounter {
 public:
  ProbeCounter(const CountingOptions& options, const program::ProbeTrees& trees,
               Symbolizer& symbolizer)
      : options_(options),
        trees_(trees),
        symbolizer_(symbolizer),
        program_(symbolizer.program()),
        tail_calls_(options.longest_tail_calls) {}

  std::vector<Record> WithoutContexts(const Counters& counters) && {
    for (const auto& [key, counts] : counters.by_context) AddFunctions(counts);
    std::vector<Record> records = TakeWithChecksums(&ProfileTree::TakeFunctions);
    for (Record& record : records) {
      RaiseLinesToCalls(record.samples);
      if (options_.totals_from_lines) SumTotals(record.samples);
    }
    return records;
  }

  std::vector<Record> WithContexts(const Counters& counters) && {
    FindTailCalls(counters);
    for (const auto& [key, counts] : counters.by_context) AddContext(key.calls, counts);
    return TakeWithChecksums(&ProfileTree::TakeContexts);
  }

 private:
  static constexpr uint32_t kNoFunction = UINT32_MAX;

  std::vector<Record> TakeWithChecksums(std::vector<Record> (ProfileTree::*take)() &&) {
    for (ProfileTree::Id id = 1; id < tree_.size(); ++id) {
      const ProfileTree::Node& node = tree_.node(id);
      const program::ProbeDescriptor* descriptor = program_.probes()->DescriptorOf(node.function);
      if (descriptor == nullptr) continue;
      symbolizer_.GuidOfName(descriptor->name);
      if (node.has_profile) tree_.ProfileOf(id).checksum = descriptor->checksum;
    }
    return (std::move(tree_).*take)();
  }

  // Appends the frames of a probe; the last has the probe as its site.
  static void AppendFrames(const Probe& probe, Context& frames) {
    const size_t first = frames.size();
    uint32_t site = probe.index;
    const ProbeNode* node = probe.node;
    do {
      frames.push_back({node->guid, {site}});
      site = node->site;
      node = node->parent;
    } while (node != nullptr && site != 0);
    std::reverse(frames.begin() + first, frames.end());
    // A call that lost its probe hides all that lies outside it.
    if (node != nullptr) frames.erase(frames.begin(), frames.begin() + first);
  }

  Samples& InlineeOf(const Probe& probe) {
    ProfileTree::Id& id = nodes_[{probe.node, kNoFunction}];
    if (id == ProfileTree::kRoot) {
      frames_.clear();
      AppendFrames(probe, frames_);
      id = tree_.At(frames_);
      for (auto outer = id; outer != ProfileTree::kRoot; outer = tree_.node(outer).parent) {
        tree_.ProfileOf(outer);
      }
    }
    return tree_.ProfileOf(id);
  }

  // A probe where no instruction starts, such as at the very end of a function, never ran.
  template <typename Visitor>
  void ForEachProbe(const Run& run, Visitor visit) {
    for (const Probe* probe : trees_.In(run.start, run.end)) {
      const auto [known, is_new] = at_instruction_.try_emplace(probe->address);
      if (is_new) known->second = program_.machine_code().At(probe->address) != nullptr;
      if (known->second) visit(*probe);
    }
  }

  void AddFunctions(const Counts& counts) {
    for (const Run& run : RunsOfWholeFunctions(counts.ranges.entries(), program_.functions(),
                                               options_.zeros_for_all_functions)) {
      ForEachProbe(run, [&](const Probe& probe) { AddProbe(InlineeOf(probe), probe, run.count); });
    }
    for (const Counted& branch : counts.branches.entries()) {
      const Probe* call = trees_.CallAt(branch.from);
      const std::optional<Guid> callee = symbolizer_.EnteredAt(branch.to);
      if (call != nullptr && callee)
        AddToCall(InlineeOf(*call), {call->index}, *callee, branch.count);
    }
  }

  static void AddProbe(Samples& samples, const Probe& probe, uint64_t count) {
    AddToLine(samples, LocationOf(probe), count);
    if (probe.index == program::kEntryProbe) AddCount(samples, samples.head, count);
  }

  uint32_t FunctionAt(uint64_t address) {
    const auto [known, is_new] = function_at_.try_emplace(address, kNoFunction);
    if (!is_new) return known->second;
    const program::FunctionRange* range = program_.functions().RangeAt(address);
    return known->second = range != nullptr ? range->function : kNoFunction;
  }

  // As in LLVM, a conditional jump is never taken for a tail call.
  void FindTailCalls(const Counters& counters) {
    using enum program::InstructionKind;
    absl::flat_hash_set<std::pair<uint64_t, uint64_t>> seen;
    for (const auto& [key, counts] : counters.by_context) {
      for (const Counted& branch : counts.branches.entries()) {
        if (!seen.insert(branch.key()).second) continue;
        const program::Instruction* source = program_.machine_code().At(branch.from);
        const uint32_t from = FunctionAt(branch.from);
        const uint32_t to = FunctionAt(branch.to);
        if (source == nullptr || from == kNoFunction || to == kNoFunction) continue;
        if (source->kind == kCall) tail_calls_.AddCall(branch.from, to);
        if ((source->kind == kJump || source->kind == kIndirectJump) && from != to) {
          tail_calls_.AddJump(from, branch.from, to);
        }
      }
    }
  }

  // The frames that lead to `function` through `calls`. A call without a probe is no place that a
  // compiler knows, so the context starts after it.
  const Context& CallersOf(const std::vector<uint64_t>& calls, uint32_t function) {
    const auto [known, is_new] = callers_.try_emplace(function);
    Context& frames = known->second;
    if (!is_new) return frames;
    const auto append = [&](uint64_t address) {
      const auto [call, is_unknown] = call_at_.try_emplace(address);
      if (is_unknown) call->second = trees_.CallAt(address);
      call->second != nullptr ? AppendFrames(*call->second, frames) : frames.clear();
    };
    for (size_t i = 0; i < calls.size(); ++i) {
      append(calls[i]);
      const uint32_t callee = i + 1 < calls.size() ? FunctionAt(calls[i + 1]) : function;
      std::ranges::for_each(tail_calls_.Between(calls[i], callee), append);
    }
    return frames;
  }

  ProfileTree::Id ContextOf(const std::vector<uint64_t>& calls, const Probe& probe) {
    const uint32_t function = FunctionAt(probe.address);
    ProfileTree::Id& id = nodes_[{probe.node, function}];
    if (id != ProfileTree::kRoot) return id;
    frames_ = CallersOf(calls, function);
    AppendFrames(probe, frames_);
    frames_.pop_back();
    Shorten(frames_, options_.limits);
    frames_.push_back({probe.node->guid});
    id = tree_.At(frames_);
    if (probe.node->parent != nullptr) tree_.ProfileOf(id).attributes |= kWasInlined;
    return id;
  }

  void AddContext(const std::vector<uint64_t>& calls, const Counts& counts) {
    nodes_.clear();
    callers_.clear();
    for (const Run& run : RunsOf(counts.ranges.entries())) {
      if (run.count == 0) continue;
      ForEachProbe(run, [&](const Probe& probe) {
        if (!probe.is_call()) AddBlock(ContextOf(calls, probe), probe, run.count);
      });
    }
    for (const Counted& branch : counts.branches.entries()) {
      const Probe* call = trees_.CallAt(branch.from);
      if (call == nullptr) continue;
      Samples& samples = tree_.ProfileOf(ContextOf(calls, *call));
      AddToLine(samples, {call->index}, branch.count);
      if (const std::optional<Guid> callee = symbolizer_.EnteredAt(branch.to)) {
        AddToCall(samples, LocationOf(*call), *callee, branch.count);
      }
    }
  }

  void AddBlock(ProfileTree::Id id, const Probe& probe, uint64_t count) {
    Samples& samples = tree_.ProfileOf(id);
    AddProbe(samples, probe, count);
    // A probe at 0 did not run, while one without a line was optimised away.
    if (zeroed_.emplace(id, probe.node).second) {
      for (const Probe& other : probe.node->probes) samples.lines.push_back({LocationOf(other)});
    }
    const ProfileTree::Node& node = tree_.node(id);
    if (probe.index != program::kEntryProbe || probe.node->parent == nullptr ||
        node.parent == ProfileTree::kRoot) {
      return;
    }
    Samples& caller = tree_.ProfileOf(node.parent);
    AddToLine(caller, node.site, count);
    AddToCall(caller, node.site, node.function, count);
  }

  const CountingOptions& options_;
  const program::ProbeTrees& trees_;
  Symbolizer& symbolizer_;
  const ProfiledProgram& program_;
  TailCalls tail_calls_;
  ProfileTree tree_;
  absl::flat_hash_set<std::pair<ProfileTree::Id, const ProbeNode*>> zeroed_;
  absl::flat_hash_map<uint64_t, bool> at_instruction_;
  absl::flat_hash_map<uint64_t, uint32_t> function_at_;
  absl::flat_hash_map<uint64_t, const Probe*> call_at_;
  // These two are for one key of the counters, by the function in which a probe's address lies.
  absl::flat_hash_map<std::pair<const ProbeNode*, uint32_t>, ProfileTree::Id> nodes_;
  absl::flat_hash_map<uint32_t, Context> callers_;
  Context frames_;
};

}  // namespace

std::vector<Record> CountProbes(const Counters& counters, const CountingOptions& options,
                                const program::ProbeTrees& trees, Symbolizer& symbolizer) {
  ProbeCounter counter(options, trees, symbolizer);
  return counters.contexts ? std::move(counter).WithContexts(counters)
                           : std::move(counter).WithoutContexts(counters);
}

}  // namespace profvet::sample::profgen
