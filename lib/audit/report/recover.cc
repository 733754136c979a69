#include "audit/report/recover.h"

#include <algorithm>
#include <deque>
#include <set>

#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "audit/report/module_files.h"
#include "instr/io/sections.h"
#include "instr/merge/rules.h"
#include "ops/merge.h"
#include "ops/negative_regions.h"

namespace profvet::audit {
namespace {

instr::Record EarnedRecord(const ModuleTotals& module, const Function& function) {
  instr::Record record = RecordOf(*module.counter_map, function, module.earned);
  for (uint64_t i = 0; i < function.bitmap_bytes; ++i) {
    record.bitmap.push_back(ValueAt(module.bitmap, function.bitmap_offset + i));
  }
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    record.sites[kind].resize(function.sites[kind]);
  }
  return record;
}

void LeaveOut(const std::string& what, AuditResult& result) {
  result.Add({kNotAudited, "the recovered profile leaves out " + what});
}

instr::Profile EarnedProfile(const ModuleTotals& module, AuditResult& result) {
  const CounterMap& map = *module.counter_map;
  instr::Profile profile;
  profile.origin = {.encoding = instr::Encoding::kRaw, .version = map.raw_version()};
  profile.flags = map.flags() & ~format::kTemporal;
  if (!map.build_id.empty()) profile.binary_ids = {map.build_id};
  std::set<std::pair<uint64_t, uint64_t>> seen;  // Weak definitions can share their counters.
  for (const Function& function : map.functions) {
    if (!seen.emplace(function.first, function.name_ref).second) continue;
    instr::Record record = EarnedRecord(module, function);
    if (std::ranges::max(record.counters) > format::kLargestRawCount) {
      LeaveOut(ShortName(record.name.text()) + ": its counters were overwritten", result);
    } else {
      profile.records.push_back(std::move(record));
    }
  }
  return profile;
}

// No count was lost or doubled to cause these, so they are notes.
Status NoteNegativeRegions(const instr::Profile& recovered, AuditResult& result) {
  std::deque<coverage::CoverageMap> maps;
  std::vector<const coverage::CoverageMap*> mapped;
  for (const ModuleTotals& module : result.modules) {
    if (module.counter_map == nullptr) continue;
    ASSIGN_OR_RETURN(coverage::CoverageMap map, MappingOf(*module.counter_map));
    if (!map.functions.empty()) mapped.push_back(&maps.emplace_back(std::move(map)));
  }
  Findings negatives;
  ops::CheckRegions(mapped, recovered, nullptr, 1, negatives);
  for (Finding finding : negatives.list()) {
    finding.severity = Severity::kNote;
    finding.message = "in the recovered profile, " + finding.message;
    result.Add(std::move(finding));
  }
  return {};
}

}  // namespace

Result<std::string> RecoverProfile(AuditResult& result) {
  ops::MergeRequest request;
  std::set<bool> is_ir_level;
  for (const ModuleTotals& module : result.modules) {
    if (module.counter_map == nullptr) {
      LeaveOut(module.path + ": the file is gone or was rebuilt", result);
    } else if (module.counter_map->functions.empty()) {
      LeaveOut(module.path + ": it has no function records", result);
    } else if (instr::Profile profile = EarnedProfile(module, result); !profile.records.empty()) {
      is_ir_level.insert((profile.flags & format::kIrLevel) != 0);
      request.trusted.inputs.push_back(merge::InputOf(module.path, std::move(profile)));
    }
  }
  if (is_ir_level.size() > 1) {
    return instr::CannotHold("one profile cannot hold both front-end and IR-level counts");
  }
  ops::MergeResult merged = ops::Merge(request);
  RETURN_IF_ERROR(merged.failure);
  if (!merged.file) return merged.AllFindings().front();
  for (const Finding& finding : merged.findings.list()) {
    if (finding.rule == &merge::kCounterMismatch || finding.rule == &merge::kBitmapMismatch) {
      LeaveOut("one module's " + ShortName(finding.function) +
                   ": another has the same hash but other counters",
               result);
    } else {
      result.Add(finding);
    }
  }
  RETURN_IF_ERROR(NoteNegativeRegions(merged.profile, result));
  return *std::move(merged.file);
}

}  // namespace profvet::audit
