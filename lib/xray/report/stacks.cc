#include "xray/report/stacks.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/names.h"
#include "xray/report/calls.h"
#include "xray/report/durations.h"

namespace profvet::xray {
namespace {

struct StackBuilder final : CallVisitor {
  void StartThread(const Thread& started) override {
    if (threads == Threads::kMerged) return;
    thread = started.id;
    children = {};
  }

  void Enter(const Record& entry) override {
    if (++depth > kDeepestStack) return;
    const auto [child, added] = children.try_emplace({current, entry.id}, nodes.size());
    if (added) nodes.push_back({.parent = current, .function = entry.id, .thread = thread});
    current = child->second;
  }

  void Leave(const Call& call) override {
    StackNode& node = nodes[current];
    node.self = SaturatingAdd(node.self, call.self_ticks);
    if (depth-- > kDeepestStack) return;
    node.count += call.unfinished ? 0 : 1;
    node.total = SaturatingAdd(node.total, call.ticks);
    current = node.parent;
  }

  Threads threads = Threads::kApart;
  std::vector<StackNode> nodes;
  absl::flat_hash_map<std::pair<size_t, uint32_t>, size_t> children;
  uint32_t thread = 0;
  size_t current = StackNode::kRoot;
  size_t depth = 0;
};

using StackList = std::vector<const StackNode*>;

// Outermost first.
StackList FramesOf(const std::vector<StackNode>& nodes, const StackNode& node) {
  StackList frames = {&node};
  while (frames.back()->parent != StackNode::kRoot) frames.push_back(&nodes[frames.back()->parent]);
  std::ranges::reverse(frames);
  return frames;
}

uint64_t WeightOf(const StackNode& node, StackWeight weight) {
  return weight == StackWeight::kCount ? node.count : node.self;
}

StackList Heaviest(StackList stacks, StackWeight weight) {
  std::ranges::stable_sort(stacks, std::greater<>(),
                           [&](const StackNode* node) { return WeightOf(*node, weight); });
  stacks.resize(std::min<size_t>(stacks.size(), 10));
  return stacks;
}

void WriteStack(const Log& log, const StackList& frames, FunctionNames& names, TextSink& out) {
  const uint32_t thread = frames.front()->thread;
  out.Append(absl::StrFormat("\n%5s %12s %10s %10s  function", "level", "count", "total", "self"),
             thread != 0 ? absl::StrCat(" (thread ", thread, ")") : "", "\n");
  for (size_t level = 0; level < frames.size(); ++level) {
    const StackNode& frame = *frames[level];
    out.Append(absl::StrFormat(
        "%5d %12d %10s %10s  %s\n", level, frame.count, DurationText(log.Seconds(frame.total)),
        DurationText(log.Seconds(frame.self)), Printable(names.Name(frame.function))));
  }
}

}  // namespace

std::vector<StackNode> BuildStacks(const Log& log, Threads threads, Findings& findings) {
  StackBuilder builder;
  builder.threads = threads;
  CallWalker(log, findings).Walk(builder);
  return std::move(builder.nodes);
}

void WriteFoldedStacks(const std::vector<StackNode>& nodes, Threads threads, StackWeight weight,
                       FunctionNames& names, TextSink& out) {
  EscapedNames labels(names, [](absl::string_view name) {
    return absl::StrReplaceAll(Printable(name), {{";", ":"}});
  });
  for (const StackNode& node : nodes) {
    if (WeightOf(node, weight) == 0) continue;
    if (threads == Threads::kApart) out.Append("thread_", node.thread, ";");
    for (const StackNode* frame : FramesOf(nodes, node)) {
      out.Append(labels[frame->function], frame == &node ? " " : ";");
    }
    out.Append(WeightOf(node, weight), "\n");
  }
}

void WriteTopStacks(const Log& log, const std::vector<StackNode>& nodes, bool per_thread,
                    FunctionNames& names, TextSink& out) {
  std::map<uint32_t, StackList> groups;
  for (const StackNode& node : nodes) groups[per_thread ? node.thread : 0].push_back(&node);
  out.Append(Plural(nodes.size(), "distinct stack"), "\n");
  for (const auto& [thread, stacks] : groups) {
    for (const StackWeight weight : {StackWeight::kSelfTime, StackWeight::kCount}) {
      out.Append("\nTop stacks", per_thread ? absl::StrCat(" of thread ", thread) : "", " by ",
                 weight == StackWeight::kCount ? "count" : "self time", ":\n");
      for (const StackNode* node : Heaviest(stacks, weight)) {
        WriteStack(log, FramesOf(nodes, *node), names, out);
      }
    }
  }
}

}  // namespace profvet::xray
