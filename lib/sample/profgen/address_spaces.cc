#include "sample/profgen/address_spaces.h"

#include <algorithm>
#include <iterator>

#include "base/saturating.h"

namespace profvet::sample::profgen {
namespace {

// perf keeps 20 bytes of an ID, and some releases fill shorter ones up with zeros.
std::string AsPerfKeepsIt(std::string build_id) {
  build_id.resize(20);
  return build_id;
}

bool Overlap(program::AddressRange a, program::AddressRange b) {
  return a.Holds(b.address) || b.Holds(a.address);
}

}  // namespace

bool HasOffsetsForFrames(const RawSample& sample, const Image& image, uint64_t bias) {
  const auto in_program = [&](uint64_t frame) { return image.code.Holds(frame - bias); };
  return !sample.stack.empty() && sample.stack[0] - sample.branches[0].to >= kSmallestPage &&
         std::ranges::none_of(sample.stack, in_program);
}

uint64_t AddressOfOffset(uint64_t offset, const Image& image, uint64_t bias) {
  for (const program::Segment& segment : image.code_segments) {
    const uint64_t within = offset - segment.offset;
    if (within < segment.file_size) return segment.address + within + bias;
  }
  return image.code.address + image.code.size + bias;
}

Owner AddressSpaces::OwnerOf(const Mapping& mapping) const {
  const std::string name = mapping.path.substr(mapping.path.rfind('/') + 1);
  const bool same_name = std::ranges::count(image_.file_names, name) > 0;
  const bool has_ids = !image_.build_id.empty() && !mapping.build_id.empty();
  if (has_ids ? AsPerfKeepsIt(mapping.build_id) != AsPerfKeepsIt(image_.build_id) : !same_name) {
    return same_name ? Owner::kOtherBuild : Owner::kOtherFile;
  }
  return mapping.pid == only_pid_.value_or(mapping.pid) ? Owner::kProgram : Owner::kOtherProcess;
}

// Segments can share a page of the file, so one that starts where the mapping does comes first.
std::optional<uint64_t> AddressSpaces::BiasOf(const Mapping& mapping) const {
  const auto& segments = image_.code_segments;
  auto segment = std::ranges::find(segments, mapping.offset, [](const program::Segment& each) {
    return each.offset / kSmallestPage * kSmallestPage;
  });
  if (segment == segments.end()) {
    segment = std::ranges::find_if(segments, [&](const program::Segment& each) {
      return Overlap({each.offset, each.file_size}, {mapping.offset, mapping.size});
    });
  }
  if (segment == segments.end()) return std::nullopt;
  return (mapping.address - mapping.offset) - (segment->address - segment->offset);
}

// False if the mapping leaves the samples of its process as they were.
bool AddressSpaces::AddOtherFile(const Mapping& mapping) {
  const auto own = by_pid_.find(mapping.pid);
  if (own == by_pid_.end()) {
    // Another process may have the program at these addresses, now or later.
    Paint(other_files_[mapping.pid], mapping.address,
          {SaturatingAdd(mapping.address, mapping.size)});
    return true;
  }
  Placement& placement = own->second;
  const bool hides = placement.owner == Owner::kProgram &&
                     Overlap({mapping.address, mapping.size},
                             {image_.code.address + placement.bias, image_.code.size});
  if (hides) placement.owner = Owner::kOtherFile;
  return hides;
}

bool AddressSpaces::Add(const Mapping& mapping) {
  if (!mapping.executable) return false;
  const Owner owner = OwnerOf(mapping);
  if (owner == Owner::kOtherProcess) return false;
  if (owner == Owner::kOtherFile) return AddOtherFile(mapping);
  if (owner == Owner::kOtherBuild) {
    if (mapping.pid != only_pid_.value_or(mapping.pid)) return false;
    by_pid_[mapping.pid].owner = owner;
    Paint(by_address_, mapping.address, {SaturatingAdd(mapping.address, mapping.size), {owner}});
    return true;
  }
  const std::optional<uint64_t> bias = BiasOf(mapping);
  if (!bias) return false;
  const Placement placement{owner, *bias};
  const uint64_t start = image_.code.address + *bias;
  by_pid_[mapping.pid] = placement;
  Paint(by_address_, start, {SaturatingAdd(start, image_.code.size), placement});
  return true;
}

void AddressSpaces::Paint(Regions& regions, uint64_t start, Region region) {
  if (region.end == start) return;
  for (const uint64_t edge : {start, region.end}) {
    const auto after = regions.lower_bound(edge);
    if (after == regions.begin()) continue;
    Region& cut = std::prev(after)->second;
    if (cut.end <= edge) continue;
    regions.emplace(edge, cut);
    cut.end = edge;
  }
  regions.erase(regions.lower_bound(start), regions.lower_bound(region.end));
  regions.emplace(start, region);
}

const Placement* AddressSpaces::Find(const Regions& regions, uint64_t address) {
  const auto after = regions.upper_bound(address);
  if (after == regions.begin() || address >= std::prev(after)->second.end) return nullptr;
  return &std::prev(after)->second.placement;
}

Placement AddressSpaces::Place(const RawSample& sample) const {
  auto others = other_files_.end();
  if (sample.pid) {
    if (*sample.pid != only_pid_.value_or(*sample.pid)) return {Owner::kOtherProcess};
    // A forked process has no mappings of its own.
    if (const auto own = by_pid_.find(*sample.pid); own != by_pid_.end()) return own->second;
    others = other_files_.find(*sample.pid);
  }
  for (const Branch& branch : sample.branches) {
    for (const uint64_t address : {branch.to, branch.from}) {
      if (others != other_files_.end() && Find(others->second, address) != nullptr) continue;
      if (const Placement* placement = Find(by_address_, address)) return *placement;
      if (by_address_.empty() && image_.code.Holds(address)) return {Owner::kProgram};
    }
  }
  return {Owner::kOtherFile};
}

}  // namespace profvet::sample::profgen
