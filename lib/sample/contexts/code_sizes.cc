#include "sample/contexts/code_sizes.h"

#include "base/md5.h"

namespace profvet::sample {
namespace {

// With probes, the discriminator of a call holds the index of its probe.
uint32_t CallProbeIn(uint32_t discriminator) {
  const bool also_holds_base = (discriminator >> 28 & 1) != 0;
  return discriminator >> 3 & (also_holds_base ? 0x1fff : 0xffff);
}

}  // namespace

Result<CodeSizes> CodeSizes::Measure(const program::MachineCode& code,
                                     program::FunctionMap& functions,
                                     absl::Span<const uint32_t> measured,
                                     const program::ProbeTrees* probes) {
  CodeSizes sizes;
  RETURN_IF_ERROR(sizes.Add(code, functions, measured, probes));
  return sizes;
}

Result<CodeSizes> CodeSizes::OfPrograms(const std::vector<std::string>& paths,
                                        const Profile& profile) {
  std::set<Guid> wanted;
  for (const Record& record : profile.records) {
    for (const Frame& frame : record.context) wanted.insert(frame.function);
  }
  CodeSizes sizes;
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(sizes.AddProgram(path, wanted, profile.traits.probes));
  }
  return sizes;
}

Status CodeSizes::AddProgram(const std::string& path, const std::set<Guid>& wanted,
                             bool by_probes) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(path));
  if (!file->linked()) return {};
  ASSIGN_OR_RETURN(const auto code, program::MachineCode::Read(*file));
  ASSIGN_OR_RETURN(const auto functions, program::FunctionMap::Read(*file));
  std::vector<uint32_t> measured;
  std::vector<Guid> guids;
  for (uint32_t i = 0; i < functions->functions().size(); ++i) {
    const Guid guid = Md5Hash(functions->functions()[i].name);
    if (!wanted.contains(guid)) continue;
    measured.push_back(i);
    guids.push_back(guid);
  }
  if (!by_probes) return Add(*code, *functions, measured, nullptr);
  ASSIGN_OR_RETURN(const auto probes, program::PseudoProbes::Read(*file));
  const program::ProbeTrees trees = probes->Decode(guids);
  return Add(*code, *functions, measured, &trees);
}

Status CodeSizes::Add(const program::MachineCode& code, program::FunctionMap& functions,
                      absl::Span<const uint32_t> measured, const program::ProbeTrees* probes) {
  Status status;
  std::vector<program::InlineFrame> frames;
  std::vector<program::InlineFrame> last_frames;
  size_t stack = 0;
  const auto add = [&](const program::Instruction& instruction) {
    if (status.ok()) status = functions.InlineStackAt(instruction.address, frames);
    if (frames.empty()) return;
    frames.back() = {frames.back().function};
    if (frames != last_frames) {
      stack = StackOf(frames, probes != nullptr);
      last_frames = frames;
    }
    Grow(stack, instruction.length);
  };
  for (const uint32_t function : measured) {
    for (const uint32_t index : functions.functions()[function].ranges) {
      code.ForEach(functions.ranges()[index].start, functions.ranges()[index].end, add);
      RETURN_IF_ERROR(status);
    }
  }
  if (probes == nullptr) return {};
  // An inlined function that was optimised away still has its probes. It is known to cost nothing.
  for (const program::ProbeNode& node : probes->nodes()) {
    if (node.probes.empty()) continue;
    stack = Extend(0, {}, node.guid);
    for (const program::ProbeNode* step = &node; step->parent != nullptr; step = step->parent) {
      stack = Extend(stack, {step->site}, step->parent->guid);
    }
    Grow(stack, 0);
  }
  return {};
}

size_t CodeSizes::StackOf(absl::Span<const program::InlineFrame> frames, bool by_probes) {
  size_t stack = 0;
  for (size_t left = frames.size(); left > 0; --left) {
    const program::InlineFrame& frame = frames[left - 1];
    const Location site = by_probes ? Location{CallProbeIn(frame.discriminator)}
                                    : Location{frame.line_offset, frame.discriminator};
    stack = Extend(stack, site, Md5Hash(frame.function));
  }
  return stack;
}

size_t CodeSizes::Extend(size_t stack, Location site, Guid function) {
  const size_t longer =
      stacks_[stack].callers.try_emplace({site, function}, stacks_.size()).first->second;
  if (longer == stacks_.size()) stacks_.emplace_back();
  return longer;
}

void CodeSizes::Grow(size_t stack, uint64_t bytes) {
  stacks_[stack].size = stacks_[stack].size.value_or(0) + bytes;
}

uint64_t CodeSizes::Of(const ContextTrie::Node& context) const {
  const Stack* stack = stacks_.data();
  std::optional<uint64_t> size;
  Location site;
  for (const ContextTrie::Node* node = &context; node->parent != nullptr; node = node->parent) {
    const auto longer = stack->callers.find({site, node->function});
    if (longer == stack->callers.end()) break;
    stack = &stacks_[longer->second];
    if (stack->size) size = stack->size;
    site = node->site;
  }
  while (!size && !stack->callers.empty()) {
    stack = &stacks_[stack->callers.begin()->second];
    size = stack->size;
  }
  return size.value_or(0);
}

}  // namespace profvet::sample
