#include "runtime/core/buffer.h"

#include "runtime/core/value_blocks.h"

namespace profvet::runtime {
namespace {

Counts LiveCounts(const Module& module, ValueData values) {
  return {.counters = module.counters.data(), .bitmap = module.bitmap.data(), .values = values};
}

void AddToSites(const Module& module, ValueStore& store, View values, const AddressMap& map) {
  ForEachRecordWithSites(module, [&](char* record) {
    BlockReader block(values.data());
    values = values.subspan(Load<uint32_t>(values.data()));
    ValueGroup** site = store.SitesOf(module, record);
    for (uint32_t kind = 0; site != nullptr && kind < format::kValueKinds; ++kind) {
      for (uint32_t left = module.NumSites(record, kind); left > 0; --left, ++site) {
        ForEachPair(block.NextSite(), [&](ValuePair pair) {
          store.Add(*site, map.Translate(kind, pair.value), pair.count);
        });
      }
    }
  });
}

}  // namespace

void WriteWithoutValues(const Module& module, char* out) {
  WriteImage(module, PlanImage(module, 0), LiveCounts(module, {}), out);
}

uint64_t WriteWithValues(const Module& module, const ValueStore& store, Region out) {
  const SiteCensus census = CountSites(module);
  Scratch memory(census.empty_size + store.slots() * sizeof(ValuePair));
  if (!memory.ok()) return 0;
  const ValueData values = ReadSites(module, census, Reading::kEverything, memory.region());
  const Image image = PlanImage(module, values.bytes.size());
  if (image.end <= out.size()) WriteImage(module, image, LiveCounts(module, values), out.data());
  return image.end;
}

const char* MergeFromBuffer(const Module& module, ValueStore& store, View profile) {
  if (module.temporal()) return "the timestamps of temporal profiles cannot be added";
  Image image;
  if (const char* problem = CheckImage(module, profile, {.values_optional = true}, image)) {
    return problem;
  }
  const char* start = profile.data();
  if (image.end != image.values) {
    const AddressMap map(module, {start + image.records, start + image.vtables},
                         {module.records.data(), module.vtables.data()});
    if (!map.ok()) return "there is no memory";
    AddToSites(module, store, View(start + image.values, start + image.end), map);
  }
  // Only shared counts are ever written to.
  const Counts counts{.counters = const_cast<char*>(start + image.counters),
                      .bitmap = start + image.bitmap};
  AddCounters(module, counts, module.counters.data(), module.bitmap.data(), false);
  return nullptr;
}

}  // namespace profvet::runtime
