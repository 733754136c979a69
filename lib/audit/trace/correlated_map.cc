#include "audit/trace/correlated_map.h"

#include "base/rules.h"
#include "instr/correlate/program.h"

namespace profvet::audit {

Result<std::shared_ptr<CounterMap>> CounterMapOf(const program::ObjectFile& file,
                                                 program::Module module) {
  if (!module.record_bytes.empty() || !format::IsKnownRawVersion(module.raw_version())) {
    return std::make_shared<CounterMap>(std::move(module));
  }
  Result<correlate::Program> correlated = correlate::Program::InFile(file);
  if (!correlated.ok()) {
    if (correlated.finding().rule == &kOutOfResources) return correlated.status();
    return std::make_shared<CounterMap>(std::move(module));
  }
  const auto fits = [](program::AddressRange section, uint64_t address, uint64_t size) {
    return section.Holds(address) && size <= section.size - (address - section.address);
  };
  std::vector<program::FunctionRecord> records = correlated->Functions(module.raw_version());
  for (program::FunctionRecord& record : records) {
    record.num_sites = {};  // Such a profile has no value data.
    if (record.num_counters <= format::TimestampCounters(module.flags()) ||
        !fits(module.counters, record.counters_address,
              uint64_t{record.num_counters} * format::CounterSize(module.flags())) ||
        (record.num_bitmap_bytes != 0 &&
         !fits(module.bitmaps, record.bitmap_address, record.num_bitmap_bytes))) {
      return std::make_shared<CounterMap>(std::move(module));
    }
  }
  module.name_bytes = std::move(correlated->names);
  return std::make_shared<CounterMap>(std::move(module), records);
}

}  // namespace profvet::audit
