#include "sample/contexts/call_kinds.h"

#include <algorithm>

#include "program/pseudo_probes.h"

namespace profvet::sample {

Status CallKinds::AddFile(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(path));
  if (!program::PseudoProbes::ArePresentIn(*file)) return {};
  ASSIGN_OR_RETURN(const auto probes, program::PseudoProbes::Read(*file));
  // A call that was promoted has direct copies beside the indirect one, which wins.
  const auto learn = [&](Guid caller, uint32_t index, CallKind kind) {
    const program::ProbeDescriptor* descriptor = probes->DescriptorOf(caller);
    if (descriptor == nullptr) return;
    CallKind& known = kinds_[{caller, descriptor->checksum, index}];
    known = std::max(known, kind);
  };
  const program::ProbeTrees trees = probes->DecodeAll();
  for (const program::ProbeNode& node : trees.nodes()) {
    if (node.parent != nullptr) learn(node.parent->guid, node.site, CallKind::kDirect);
    for (const program::Probe& probe : node.probes) {
      if (!probe.is_call()) continue;
      const bool direct = probe.type == program::ProbeType::kDirectCall;
      learn(node.guid, probe.index, direct ? CallKind::kDirect : CallKind::kIndirect);
    }
  }
  return {};
}

CallKind CallKinds::At(Guid caller, uint64_t checksum, Location site) const {
  const auto found = kinds_.find({caller, checksum, site.offset});
  return found == kinds_.end() ? CallKind::kUnknown : found->second;
}

}  // namespace profvet::sample
