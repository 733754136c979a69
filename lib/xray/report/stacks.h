// The tree of call stacks, and its reports.

#ifndef PROFVET_XRAY_REPORT_STACKS_H_
#define PROFVET_XRAY_REPORT_STACKS_H_

#include <vector>

#include "xray/io/function_names.h"
#include "xray/io/log.h"
#include "xray/io/text_sink.h"

namespace profvet::xray {

// Reports spell out each stack, so their size is quadratic in its depth. Deeper calls count as self
// time of the frame at this depth.
inline constexpr uint32_t kDeepestStack = 1024;

// One distinct stack. Times are in ticks. An unfinished call adds the time up to its thread's last
// event, so that a parent always covers its children, but is not counted.
struct StackNode {
  static constexpr size_t kRoot = SIZE_MAX;

  size_t parent = kRoot;  // An earlier node.
  uint32_t function = 0;
  uint32_t thread = 0;  // 0 if threads are merged.
  uint64_t count = 0;
  uint64_t total = 0;
  uint64_t self = 0;
};

enum class Threads { kApart, kMerged };

std::vector<StackNode> BuildStacks(const Log& log, Threads threads, Findings& findings);

enum class StackWeight { kSelfTime, kCount };

// "thread_7;main;parse 1200": one line for each stack with weight, as flame graph tools read it.
void WriteFoldedStacks(const std::vector<StackNode>& nodes, Threads threads, StackWeight weight,
                       FunctionNames& names, TextSink& out);

// The ten heaviest stacks by each weight, for people: of each thread if `per_thread`.
void WriteTopStacks(const Log& log, const std::vector<StackNode>& nodes, bool per_thread,
                    FunctionNames& names, TextSink& out);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_REPORT_STACKS_H_
