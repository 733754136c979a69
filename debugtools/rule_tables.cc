#include "debugtools/rule_tables.h"

#include <algorithm>

#include "audit/ledger/rules.h"
#include "base/rules.h"
#include "collect/rules.h"
#include "coverage/rules.h"
#include "instr/check/rules.h"
#include "instr/correlate/rules.h"
#include "instr/io/rules.h"
#include "instr/merge/rules.h"
#include "ops/rules.h"
#include "program/rules.h"
#include "sample/io/rules.h"
#include "sample/profgen/rules.h"
#include "xray/io/rules.h"

namespace profvet {

absl::Span<const RuleTable> RuleTables() {
  static constexpr RuleTable kTables[] = {
      {"Any file", kBaseRules},
      {"Collecting profiles", collect::kCollectRules},
      {"Correlated profiles", correlate::kCorrelateRules},
      {"Coverage mappings", coverage::kCoverageRules},
      {"Instrumentation profiles: across files and binaries", check::kComparisonRules},
      {"Instrumentation profiles: plausibility", check::kPlausibilityRules},
      {"Instrumentation profiles: reading and writing", instr::kInstrRules},
      {"Instrumentation profiles: structure", check::kStructureRules},
      {"Merging instrumentation profiles", merge::kMergeRules},
      {"Profiles against programs", ops::kFitRules},
      {"Programs and libraries", program::kBinaryRules},
      {"Running programs", audit::kAuditRules},
      {"Sample profiles", sample::kSampleRules},
      {"Sample profiles: from perf scripts", sample::profgen::kProfgenRules},
      {"XRay logs", xray::kXrayRules},
  };
  return kTables;
}

const Rule* FindRule(absl::string_view name) {
  for (const RuleTable& table : RuleTables()) {
    const auto found = std::ranges::find(table.rules, name, &Rule::name);
    if (found != table.rules.end()) return *found;
  }
  return nullptr;
}

}  // namespace profvet
