#include "audit/report/module_files.h"

#include "base/rules.h"
#include "coverage/load.h"

namespace profvet::audit {

Result<std::unique_ptr<program::ObjectFile>> ReopenModule(const CounterMap& map) {
  ASSIGN_OR_RETURN(std::unique_ptr<program::ObjectFile> file, program::OpenIfObject(map.path));
  if (file == nullptr || file->build_id() != map.build_id) return nullptr;
  if (!map.build_id.empty()) return file;
  const Result<std::optional<program::Module>> now = program::Module::Read(*file);
  if (!now.ok() && now.finding().rule == &kOutOfResources) return now.status();
  if (!now.ok() || !*now || (*now)->record_bytes != map.record_bytes) return nullptr;
  return file;
}

Result<coverage::CoverageMap> MappingOf(const CounterMap& map) {
  if ((map.flags() & format::kIrLevel) != 0 || map.functions.empty())
    return coverage::CoverageMap();
  ASSIGN_OR_RETURN(const auto file, ReopenModule(map));
  if (file == nullptr) return coverage::CoverageMap();
  Result<coverage::CoverageMap> mapping = coverage::LoadMap(*file);
  if (mapping.ok() || mapping.finding().rule == &kOutOfResources) return mapping;
  return coverage::CoverageMap();
}

instr::Record RecordOf(const CounterMap& map, const Function& function, const Counts& counts) {
  instr::Record record{.name = map.NameOf(function), .hash = function.hash};
  for (uint64_t i = 0; i < function.counters; ++i) {
    record.counters.push_back(ValueAt(counts, function.first + i));
  }
  return record;
}

instr::Profile ProfileOf(const CounterMap& map, const Counts& counts, const Counts& within) {
  instr::Profile profile{.flags = map.flags()};
  const Function* last = nullptr;
  for (const Count& count : within) {
    const Function* function = map.FunctionAt(count.index);
    if (function == nullptr || function == last) continue;
    profile.records.push_back(RecordOf(map, *function, counts));
    last = function;
  }
  return profile;
}

}  // namespace profvet::audit
