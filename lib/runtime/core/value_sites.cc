#include "runtime/core/value_sites.h"

#include "runtime/core/value_blocks.h"

namespace profvet::runtime {
namespace {

template <typename T>
bool Exchange(T& place, T& expected, T desired) {
  return __atomic_compare_exchange_n(&place, &expected, desired, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

ValueGroup**& SitesField(const Module& module, char* record) {
  return *reinterpret_cast<ValueGroup***>(record + module.fields.values_ptr);
}

// Takes `size` bytes from a buffer that several threads use up.
char* Bump(char* buffer, size_t capacity, size_t& used, size_t size) {
  if (Relaxed(used) + size > capacity) return nullptr;
  const size_t start = __atomic_fetch_add(&used, size, __ATOMIC_RELAXED);
  return start + size <= capacity ? buffer + start : nullptr;
}

template <typename Visit>
void ForEachValue(ValueGroup* const& site, const Visit& visit) {
  for (ValueGroup* group = Acquire(site); group != nullptr; group = Acquire(group->next())) {
    for (uint32_t slot = 0; slot < ValueGroup::kSlots; ++slot) {
      if (Relaxed(group->nodes[slot].value) != ValueGroup::kVacant) visit(*group, slot);
    }
  }
}

// At a full site, a new value's count is taken off the rarest value's, which it replaces at zero.
void Displace(ValueGroup& group, uint32_t slot, uint64_t value, uint64_t count) {
  if (const uint64_t held = Relaxed(group.nodes[slot].count); held > count) {
    return SetRelaxed(group.nodes[slot].count, held - count);
  }
  SetRelaxed(group.nodes[slot].value, value);
  SetRelaxed(group.taken[slot], 0);
  SetRelaxed(group.nodes[slot].count, count);
}

}  // namespace

struct ValueStore::Arena {
  Arena* older;
  size_t size;
  size_t used;
};

void ValueStore::Provide(Region section) {
  __atomic_store_n(&section_size_, section.size(), __ATOMIC_RELAXED);
  __atomic_store_n(&section_, section.data(), __ATOMIC_RELEASE);
}

void ValueStore::SetLimit(uint32_t limit) {
  if (limit > format::kMaxValuesPerSite) limit = format::kMaxValuesPerSite;
  __atomic_store_n(&limit_, limit, __ATOMIC_RELAXED);
}

uint32_t ValueStore::limit() const {
  if (const uint32_t chosen = Relaxed(limit_)) return chosen;
  return Relaxed(sites_made_here_) ? format::kMaxValuesPerSite : kDefaultLimit;
}

char* ValueStore::Allocate(size_t size) {
  if (char* section = Acquire(section_)) {
    if (char* piece = Bump(section, Relaxed(section_size_), section_used_, size)) return piece;
  }
  for (Arena* arena = Acquire(arena_);;) {
    if (arena != nullptr) {
      char* piece = Bump(reinterpret_cast<char*>(arena), arena->size, arena->used, size);
      if (piece != nullptr) return piece;
    }
    Region pages = MapZeros(size + (256 << 10));
    if (pages.empty()) return nullptr;
    auto* fresh = reinterpret_cast<Arena*>(pages.data());
    *fresh = {arena, pages.size(), sizeof(Arena)};
    if (Exchange(arena_, arena, fresh)) {
      arena = fresh;
    } else {
      Unmap(pages);
    }
  }
}

bool ValueStore::HasNewCounts() const {
  for (const ValueGroup* group = Acquire(newest_group_); group != nullptr; group = group->older) {
    for (uint32_t slot = 0; slot < ValueGroup::kSlots; ++slot) {
      if (Relaxed(group->nodes[slot].count) > Relaxed(group->taken[slot])) return true;
    }
  }
  return false;
}

void ValueStore::ResetCounts() {
  for (ValueGroup* group = Acquire(newest_group_); group != nullptr; group = group->older) {
    for (ValueNode& node : group->nodes) SetRelaxed(node.count, 0);
    for (uint64_t& taken : group->taken) SetRelaxed(taken, 0);
  }
}

void ValueStore::Release() {
  newest_group_ = nullptr;
  while (arena_ != nullptr) {
    Region pages(reinterpret_cast<char*>(arena_), arena_->size);
    arena_ = arena_->older;
    Unmap(pages);
  }
}

ValueGroup** ValueStore::SitesOf(const Module& module, char* record) {
  ValueGroup** sites = Acquire(SitesField(module, record));
  if (sites != nullptr) return sites;
  const size_t size = module.NumSites(record) * sizeof(void*);
  auto* fresh = reinterpret_cast<ValueGroup**>(Allocate(size));
  if (fresh == nullptr) return nullptr;
  memset(static_cast<void*>(fresh), 0, size);
  __atomic_store_n(&sites_made_here_, true, __ATOMIC_RELAXED);
  return Exchange(SitesField(module, record), sites, fresh) ? fresh : sites;
}

ValueGroup* ValueStore::AddGroup(ValueGroup*& link) {
  auto* fresh = reinterpret_cast<ValueGroup*>(Allocate(sizeof(ValueGroup)));
  if (fresh == nullptr) return nullptr;
  *fresh = {};
  for (ValueNode& node : fresh->nodes) node.value = ValueGroup::kVacant;
  __atomic_fetch_add(&slots_, ValueGroup::kSlots, __ATOMIC_RELAXED);
  fresh->older = Acquire(newest_group_);
  while (!Exchange(newest_group_, fresh->older, fresh)) {
  }
  ValueGroup* group = nullptr;
  return Exchange(link, group, fresh) ? fresh : group;
}

void ValueStore::Add(ValueGroup*& site, uint64_t value, uint64_t count) {
  if (value == ValueGroup::kVacant || count == 0) return;
  uint64_t* held = FindValue(site, value);
  if (held == nullptr) return AddNew(site, value, count);
  SetRelaxed(*held, AddValueCounts(Relaxed(*held), count));
}

void ValueStore::AddNew(ValueGroup*& site, uint64_t value, uint64_t count) {
  const uint32_t most = limit();
  ValueGroup* rarest = nullptr;
  uint32_t rarest_slot = 0;
  uint64_t least = UINT64_MAX;
  ValueGroup** link = &site;
  for (uint32_t first = 0; first < most; first += ValueGroup::kSlots) {
    ValueGroup* group = Acquire(*link);
    if (group == nullptr) group = AddGroup(*link);
    if (group == nullptr) return;
    link = &group->next();
#pragma GCC unroll 2
    for (uint32_t slot = 0; slot < ValueGroup::kSlots; ++slot) {
      if (first + slot == most) break;
      uint64_t held = Relaxed(group->nodes[slot].value);
      // Another thread may have put the value here meanwhile.
      if ((held == ValueGroup::kVacant && Exchange(group->nodes[slot].value, held, value)) ||
          held == value) {
        __atomic_fetch_add(&group->nodes[slot].count, count, __ATOMIC_RELAXED);
        if (slot == 1) {
          __atomic_store_n(&group->nodes[0].next, reinterpret_cast<ValueGroup*>(&group->nodes[1]),
                           __ATOMIC_RELEASE);
        }
        return;
      }
      if (const uint64_t its_count = Relaxed(group->nodes[slot].count);
          its_count < least || rarest == nullptr) {
        least = its_count;
        rarest = group;
        rarest_slot = slot;
      }
    }
  }
  if (rarest != nullptr) Displace(*rarest, rarest_slot, value, count);
}

SiteCensus CountSites(const Module& module) {
  SiteCensus census;
  ForEachRecordWithSites(module, [&](const char* record) {
    census.sites += module.NumSites(record);
    census.empty_size += EmptyBlockSize(module, record);
  });
  return census;
}

ValueData ReadSites(const Module& module, const SiteCensus& census, Reading reading, Region out) {
  // Other threads may add values after the caller has chosen the size.
  const uint64_t capacity = (out.size() - census.empty_size) / sizeof(ValuePair);
  uint64_t room = capacity;
  char* place = out.data();
  if (census.sites == 0) return {};
  ForEachRecordWithSites(module, [&](char* record) {
    ValueGroup** next_site = Acquire(SitesField(module, record));
    place = WriteBlock(module, record, place, 0, [&](uint32_t /*kind*/, SiteWriter& site) {
      if (next_site == nullptr) return;
      ForEachValue(*next_site++, [&](ValueGroup& group, uint32_t slot) {
        const uint64_t count = Relaxed(group.nodes[slot].count);
        const uint64_t taken = reading == Reading::kTakeNew ? Relaxed(group.taken[slot]) : 0;
        if (count <= taken || room == 0) return;
        --room;
        site.Add({Relaxed(group.nodes[slot].value), count - taken}, format::kMaxValuesPerSite);
        if (reading == Reading::kTakeNew) SetRelaxed(group.taken[slot], count);
      });
    });
  });
  return {View(out.data(), place), room != capacity};
}

}  // namespace profvet::runtime
