#include "runtime/core/module.h"

namespace profvet::runtime {
namespace {

bool RecordFits(const Module& module, uint64_t index) {
  const auto inside = [](uint64_t offset, uint64_t size, View section) {
    return offset <= section.size() && size <= section.size() - offset;
  };
  const char* record = module.record(index);
  const uint64_t counter_bytes = module.NumCounters(record) * module.counter_size();
  const uint64_t bitmap_bytes = module.NumBitmapBytes(record);
  return counter_bytes != 0 &&
         inside(module.CounterOffset(record, index, module.counters_delta()), counter_bytes,
                module.counters) &&
         (bitmap_bytes == 0 || inside(module.BitmapOffset(record, index, module.bitmap_delta()),
                                      bitmap_bytes, module.bitmap));
}

}  // namespace

bool RecordsFitVersion(const Module& module) {
  if (module.records.size() % module.fields.stride != 0) return false;
  // A wrong version shows at once, and reading every record would slow down each start.
  constexpr uint64_t kRecordsAtEachEnd = 16;
  const uint64_t count = module.num_records();
  for (uint64_t index = 0; index < count && index < kRecordsAtEachEnd; ++index) {
    if (!RecordFits(module, index) || !RecordFits(module, count - 1 - index)) return false;
  }
  return true;
}

uint64_t PoolSignature(const Module& module, uint64_t value_node_bytes) {
  // The stock runtime divides by 24 as if there were no remainder, which compilers do by a shift
  // and the inverse of 3. The section is often padded, so a true division gives another name.
  const uint64_t nodes = (value_node_bytes >> 3) * 0xaaaaaaaaaaaaaaab;
  const uint64_t first_name = module.records.empty() ? 0 : Module::NameHash(module.record(0));
  return (module.names.size() << 40) + (module.num_counters() << 30) +
         (module.num_records() << 20) + (nodes << 10) + first_name + module.version +
         (format::RawSignatureHasMagic(module.raw_version()) ? format::kRawMagic64 : 0);
}

}  // namespace profvet::runtime
