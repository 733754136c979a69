#include "runtime/core/value_blocks.h"

#include <algorithm>

namespace profvet::runtime {
namespace {

bool BlockFitsRecord(const Module& module, const char* record, View block) {
  uint64_t place = 8;
  uint32_t kinds = 0;
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    const uint32_t sites = module.NumSites(record, kind);
    if (sites == 0) continue;
    ++kinds;
    const uint64_t pairs = place + 8 + RoundUp(sites, 8);
    if (pairs > block.size()) return false;
    if (Load<uint32_t>(&block[place]) != kind) return false;
    if (Load<uint32_t>(&block[place + 4]) != sites) return false;
    uint64_t length = 0;
    for (const unsigned char values : block.subspan(place + 8, sites)) length += values;
    place = pairs + length * sizeof(ValuePair);
  }
  return place <= block.size() && Load<uint32_t>(&block[4]) == kinds;
}

}  // namespace

uint64_t EmptyBlockSize(const Module& module, const char* record) {
  uint64_t size = 8;
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    if (const uint32_t sites = module.NumSites(record, kind)) size += 8 + RoundUp(sites, 8);
  }
  return size;
}

bool MeasureValueData(const Module& module, View bytes, uint64_t& size) {
  size = 0;
  bool whole = true;
  ForEachRecordWithSites(module, [&](const char* record) {
    const View rest = bytes.subspan(size);
    const uint64_t block = rest.size() < 8 ? 0 : Load<uint32_t>(rest.data());
    whole = whole && block % 8 == 0 && block <= rest.size() &&
            BlockFitsRecord(module, record, rest.first(block));
    if (whole) size += block;
  });
  return whole;
}

void SiteWriter::Add(ValuePair pair, uint32_t limit) {
  char* const end = place_ + length_ * sizeof pair;
  for (char* place = place_; place != end; place += sizeof pair) {
    const auto held = Load<ValuePair>(place);
    if (held.value == pair.value) return Store(place + 8, AddValueCounts(held.count, pair.count));
  }
  if (length_ < limit) {
    ++length_;
    return Store(end, pair);
  }
  char* rarest = place_;
  for (char* place = place_; place != end; place += sizeof pair) {
    if (Load<ValuePair>(place).count < Load<ValuePair>(rarest).count) rarest = place;
  }
  if (Load<ValuePair>(rarest).count < pair.count) Store(rarest, pair);
}

struct AddressMap::Entry {
  uint64_t from;
  uint64_t to;
  uint32_t size;
  uint32_t order;
};

AddressMap::AddressMap(const Module& module, Tables from, Tables to)
    : memory_((module.num_records() + module.vtables.size() / kVtableStride) * sizeof(Entry)) {
  if (!memory_.ok()) return;
  auto* entries = memory_.As<Entry>();
  entries_ = entries;
  const auto add = [&](uint64_t source, uint64_t target, uint32_t size) {
    same_ &= source == target;
    if (source == 0) return;
    entries[size_] = {source, target, size, static_cast<uint32_t>(size_)};
    ++size_;
  };
  for (size_t at = module.fields.function_ptr; at < module.records.size();
       at += module.fields.stride) {
    add(Load<uint64_t>(from.records + at), Load<uint64_t>(to.records + at), 1);
  }
  functions_ = size_;
  for (size_t at = 0; at < module.vtables.size(); at += kVtableStride) {
    add(Load<uint64_t>(from.vtables + at + 8), Load<uint64_t>(to.vtables + at + 8),
        Load<uint32_t>(from.vtables + at + 16));
  }
  if (same_) return;
  // Of two functions at one address, readers name the earlier. It sorts last, where it is found.
  const auto before = [](const Entry& a, const Entry& b) {
    return a.from != b.from ? a.from < b.from : a.order > b.order;
  };
  for (const std::span<Entry> part :
       {std::span(entries, functions_), std::span(entries + functions_, size_ - functions_)}) {
    if (!std::is_sorted(part.begin(), part.end(), before)) {
      std::sort(part.begin(), part.end(), before);
    }
  }
}

uint64_t AddressMap::Translate(uint32_t kind, uint64_t value) const {
  if (same_ || kind == format::kMemopSize) return value;
  const Entry* first = kind == format::kCallTarget ? entries_ : entries_ + functions_;
  const Entry* last = kind == format::kCallTarget ? entries_ + functions_ : entries_ + size_;
  const Entry* after =
      std::partition_point(first, last, [&](const Entry& entry) { return entry.from <= value; });
  if (after == first) return 0;
  const Entry& entry = after[-1];
  return value - entry.from < entry.size && entry.to != 0 ? entry.to + (value - entry.from) : 0;
}

uint64_t MergeValueData(const Module& module, View stored, View added, const AddressMap* map,
                        uint32_t limit, char* out) {
  char* place = out;
  if (added.empty()) return 0;
  ForEachRecordWithSites(module, [&](const char* record) {
    const uint32_t stored_size = stored.empty() ? 0 : Load<uint32_t>(stored.data());
    BlockReader old_sites(stored.empty() ? nullptr : stored.data());
    BlockReader new_sites(added.data());
    place = WriteBlock(module, record, place, stored_size, [&](uint32_t kind, SiteWriter& site) {
      site.StartWith(old_sites.NextSite());
      ForEachPair(new_sites.NextSite(), [&](ValuePair pair) {
        if (map != nullptr) pair.value = map->Translate(kind, pair.value);
        site.Add(pair, limit);
      });
    });
    stored = stored.subspan(stored_size);
    added = added.subspan(Load<uint32_t>(added.data()));
  });
  return place - out;
}

}  // namespace profvet::runtime
