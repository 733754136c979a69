#include "audit/report/recover.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "instr/io/sections.h"
#include "instr/merge/rules.h"
#include "ops/merge.h"

namespace profvet::audit {
namespace {

instr::Record EarnedRecord(const BinaryAccount& binary, const Function& function) {
  instr::Record record{.name = binary.layout->NameOf(function), .hash = function.hash};
  for (uint64_t i = 0; i < function.counters; ++i) {
    record.counters.push_back(ValueAt(binary.earned, function.first + i));
  }
  for (uint64_t i = 0; i < function.bitmap_bytes; ++i) {
    record.bitmap.push_back(ValueAt(binary.bitmap, function.bitmap_offset + i));
  }
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    record.sites[kind].resize(function.sites[kind]);
  }
  return record;
}

void LeaveOut(const std::string& what, AuditResult& result) {
  result.Add({kNotAudited, "the recovered profile leaves out " + what});
}

instr::Profile EarnedProfile(const BinaryAccount& binary, AuditResult& result) {
  const Layout& layout = *binary.layout;
  instr::Profile profile;
  profile.origin = {.encoding = instr::Encoding::kRaw, .version = layout.raw_version};
  profile.flags = layout.flags & ~format::kTemporal;
  if (!layout.build_id.empty()) profile.binary_ids = {absl::HexStringToBytes(layout.build_id)};
  std::set<std::pair<uint64_t, uint64_t>> seen;  // Weak definitions can share their counters.
  for (const Function& function : layout.functions) {
    if (!seen.emplace(function.first, function.name_ref).second) continue;
    instr::Record record = EarnedRecord(binary, function);
    if (std::ranges::max(record.counters) > format::kLargestRawCount) {
      LeaveOut(ShortName(record.name.text()) + ": its counters were overwritten", result);
    } else {
      profile.records.push_back(std::move(record));
    }
  }
  return profile;
}

}  // namespace

Result<std::string> RecoverProfile(AuditResult& result) {
  ops::MergeRequest request;
  std::set<bool> is_ir_level;
  for (const BinaryAccount& binary : result.binaries) {
    if (binary.layout == nullptr) {
      LeaveOut(binary.path + ": the file is gone or was rebuilt", result);
    } else if (binary.layout->functions.empty()) {
      LeaveOut(binary.path + ": it has no function records", result);
    } else if (instr::Profile profile = EarnedProfile(binary, result); !profile.records.empty()) {
      is_ir_level.insert((profile.flags & format::kIrLevel) != 0);
      request.trusted.inputs.push_back(merge::InputOf(binary.path, std::move(profile)));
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
      result.findings.Add(finding);
    }
  }
  return *std::move(merged.file);
}

}  // namespace profvet::audit
