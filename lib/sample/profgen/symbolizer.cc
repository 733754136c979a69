#include "sample/profgen/symbolizer.h"

#include <algorithm>

#include "base/saturating.h"

namespace profvet::sample::profgen {
namespace {

// A discriminator is packed from bit 0 with parts of 1, 7 or 14 bits.
uint32_t FirstPart(uint32_t bits) {
  if ((bits & 1) != 0) return 0;
  return (bits >> 1 & 31) | ((bits & 64) != 0 ? bits >> 2 & 0xfe0 : 0);
}

uint32_t WithoutFirstPart(uint32_t bits) {
  return bits >> ((bits & 1) != 0 ? 1 : (bits & 64) != 0 ? 14 : 7);
}

}  // namespace

// Three parts that are all 0 are never written, so that pattern marks the probe of a call.
uint32_t BaseDiscriminator(uint32_t discriminator) {
  if ((discriminator & 7) != 7) return FirstPart(discriminator);
  const bool probe_has_base = (discriminator >> 28 & 1) != 0;
  return probe_has_base ? discriminator >> 16 & 7 : discriminator >> 3 & 0xffff;
}

uint32_t DuplicationFactor(uint32_t discriminator) {
  return std::max(FirstPart(WithoutFirstPart(discriminator)), 1U);
}

Location Symbolizer::Base(Location at) const {
  return program_.flow_sensitive() ? at : Location{at.offset, BaseDiscriminator(at.discriminator)};
}

uint64_t Symbolizer::Duplicated(uint64_t count, Location at) const {
  if (program_.flow_sensitive()) return count;
  return SaturatingMultiply(count, DuplicationFactor(at.discriminator));
}

Guid Symbolizer::GuidOfName(absl::string_view name) {
  const auto [entry, is_new] = guids_.try_emplace(name);
  if (is_new) entry->second = names_.Add(name);
  return entry->second;
}

Symbolizer::Origin Symbolizer::OriginOf(uint64_t address) {
  const auto [entry, is_new] = origins_.try_emplace(address);
  if (is_new) entry->second = Find(address);
  return entry->second;
}

Symbolizer::Origin Symbolizer::Find(uint64_t address) {
  if (address == kExternal || !status_.ok()) return {};
  status_ = program_.functions().InlineStackAt(address, frames_);
  if (!status_.ok()) return {};
  Origin origin;
  last_scopes_.resize(frames_.size());
  for (size_t i = 0; i < frames_.size(); ++i) {
    auto& [name, id] = last_scopes_[i];
    if (id == 0 || scopes_[id].caller != origin.scope || scopes_[id].site != origin.at ||
        name != frames_[i].function) {
      name = frames_[i].function;
      const Guid function = GuidOfName(name);
      id = scope_ids_.try_emplace({origin.scope, origin.at.packed(), function}, scopes_.size())
               .first->second;
      if (id == scopes_.size()) scopes_.push_back({origin.scope, origin.at, function});
    }
    origin = {id, {frames_[i].line_offset, frames_[i].discriminator}};
  }
  return origin;
}

void Symbolizer::AppendFrames(Origin origin, Context& frames) const {
  const size_t first = frames.size();
  while (origin.scope != 0) {
    const Scope& inner = scopes_[origin.scope];
    frames.push_back({inner.function, Base(origin.at)});
    origin = {inner.caller, inner.site};
  }
  std::reverse(frames.begin() + first, frames.end());
}

std::optional<Guid> Symbolizer::EnteredAt(uint64_t address) {
  const program::FunctionMap& map = program_.functions();
  const program::FunctionRange* range = map.RangeAt(address);
  if (range == nullptr || range->start != address || !range->is_entry) return std::nullopt;
  return GuidOfName(map.functions()[range->function].name);
}

}  // namespace profvet::sample::profgen
