#include "ops/merge_plan.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/rules.h"
#include "instr/check/rules.h"
#include "instr/io/rules.h"
#include "instr/merge/rules.h"

namespace profvet::ops {
namespace {

using merge::InputOutcome;

Treatment TreatmentOf(const check::Examination& file, const MergePolicy& policy) {
  if (file.findings.Count(kIoError) > 0) return Treatment::kRefuse;
  if (policy.strict && file.findings.Count(check::kMixedKinds) > 0) return Treatment::kRefuse;
  if (policy.salvage && file.needs_salvage) return Treatment::kSalvage;
  return policy.strict && check::HasError(file.findings) ? Treatment::kRefuse : Treatment::kAsItIs;
}

// Damage that has been dealt with is no reason to fail, nor to be told to salvage.
Finding AsHandled(Finding finding) {
  finding.severity = std::min(finding.severity, Severity::kWarning);
  // A finding's own remedy is other advice, except under these two, where it is a rewording.
  const bool usual_advice =
      finding.remedy.empty() || finding.rule == &kTruncated || finding.rule == &kMalformed;
  if (usual_advice && IsRemediedBySalvage(*finding.rule)) {
    finding.remedy = "`profvet explain` shows the damage, and `profvet audit` often its cause.";
  }
  return finding;
}

// The examination foresaw what salvage would keep of the file. This is what the sum did keep.
check::Retention WhatWasKept(check::Retention foreseen, Treatment treatment,
                             InputOutcome::State state) {
  if (state == InputOutcome::kInvalid) {
    foreseen.counts_lost += std::exchange(foreseen.counts_kept, 0);
    foreseen.records_lost += std::exchange(foreseen.records_kept, 0);
    foreseen.details = {"invalid"};
    foreseen.extras_lost = true;
  } else if (treatment == Treatment::kAsItIs && state == InputOutcome::kMerged) {
    // Counters that look corrupt were merged too, so nothing was lost.
    return {.records_kept = foreseen.records_kept + foreseen.records_lost,
            .counts_kept = foreseen.counts_kept + foreseen.counts_lost};
  }
  return foreseen;
}

SalvagedFile DescribeFile(const std::string& path, const check::Retention& kept, bool intact) {
  using State = SalvagedFile::State;
  SalvagedFile file{
      .path = path, .recovered = kept.records_kept, .detail = absl::StrJoin(kept.details, "; ")};
  if (!kept.records_unknown) file.lost = kept.records_lost;
  if (intact) return file;
  const bool lossless = file.lost == 0 && !kept.counts_unknown && !kept.extras_lost;
  file.state = lossless ? State::kRepaired : kept.records_kept > 0 ? State::kPartial : State::kLost;
  return file;
}

void AccountForExamined(const check::Examination& file, Treatment treatment, bool salvaging,
                        InputResult& input, MergeResult& result) {
  for (const Finding& unplaced : file.findings.list()) {
    const Finding finding = Status(unplaced).In(input.path).finding();
    if (treatment == Treatment::kRefuse && finding.severity == Severity::kError) {
      input.findings.push_back(finding);
    } else if (finding.severity != Severity::kNote) {
      result.examined.findings.Add(salvaging ? AsHandled(finding) : finding);
    }
  }
  const check::Retention kept = WhatWasKept(file.retention, treatment, input.state);
  const bool intact = input.state == InputOutcome::kMerged
                          ? treatment == Treatment::kAsItIs
                          : input.state == InputOutcome::kEmpty && !file.needs_salvage;
  result.examined.files.push_back(DescribeFile(input.path, kept, intact));
  result.loss.Add(input.path, kept, input.weight);
}

Status AccountForTrusted(const MergeRequest& request, const merge::Merged& sum,
                         MergeResult& result) {
  const TrustedInputs& trusted = request.trusted;
  if (trusted.inputs.empty()) return {};
  for (size_t i = 0; i < trusted.inputs.size(); ++i) {
    if (sum.inputs[i].state != InputOutcome::kMerged) {
      Finding refusal = sum.inputs[i].findings.front();
      refusal.severity = Severity::kError;
      return refusal;
    }
    for (const Finding& warning : sum.inputs[i].findings) result.findings.Add(warning);
  }
  result.inputs.push_back({.path = trusted.name});
  ++result.tally.merged;
  if (request.policy.examines()) {
    result.examined.files.push_back({.path = trusted.name,
                                     .recovered = sum.flat.list.size(),
                                     .lost = 0,
                                     .detail = trusted.detail});
  }
  return {};
}

}  // namespace

bool IsRemediedBySalvage(const Rule& rule) {
  constexpr const Rule* kDamage[] = {
      &kTruncated,
      &kMalformed,
      &instr::kTrailingData,
      &instr::kPointerOutOfRange,
      &check::kZeroedRange,
      &check::kTornProfile,
      &check::kFlippedBit,
      &check::kNameHashMismatch,
      &check::kCounterOverlap,
      &check::kCounterGap,
      &check::kValueBlockMismatch,
      &check::kBadHashTable,
      &check::kSummaryMismatch,
      &check::kOddSibling,
  };
  return std::ranges::count(kDamage, &rule) + std::ranges::count(check::kPlausibilityRules, &rule) >
         0;
}

MergePlan PlanMerge(const MergeRequest& request, const salvage::Survey* survey) {
  MergePlan plan{.steps = std::vector<MergePlan::Step>(request.inputs.size()),
                 .summands = request.trusted.inputs};
  plan.summands.reserve(plan.summands.size() + request.inputs.size());
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    MergePlan::Step& step = plan.steps[i];
    if (survey != nullptr) step.treatment = TreatmentOf(survey->files()[i], request.policy);
    const bool salvaged = step.treatment == Treatment::kSalvage;
    if (step.treatment == Treatment::kRefuse ||
        (salvaged && survey->files()[i].retention.records_kept == 0)) {
      plan.summands.push_back(
          {.decode = [] { return std::make_shared<const std::vector<instr::Profile>>(); }});
      continue;
    }
    step.summand = plan.summands.size();
    plan.summands.push_back(request.inputs[i]);
    if (salvaged) plan.summands.back().decode = [survey, i] { return survey->Salvaged(i); };
  }
  return plan;
}

Status Account(const MergeRequest& request, const salvage::Survey* survey, const MergePlan& plan,
               const merge::Merged& sum, MergeResult& result) {
  result.loss = request.known_loss;
  for (const Finding& warning : request.folder_warnings) {
    result.examined.findings.Add(warning);
    if (warning.rule == &kUnreadableFolder) result.loss.unknown_in.push_back(warning.file);
  }
  RETURN_IF_ERROR(AccountForTrusted(request, sum, result));
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const auto& [treatment, summand] = plan.steps[i];
    InputResult& input = result.inputs.emplace_back(
        InputResult{.path = request.inputs[i].path, .weight = request.inputs[i].weight});
    input.state = summand                           ? sum.inputs[*summand].state
                  : treatment == Treatment::kRefuse ? InputOutcome::kInvalid
                                                    : InputOutcome::kEmpty;
    // Of an input that the merger took, an examination says more exactly what it would warn of.
    if (summand && (survey == nullptr || input.state == InputOutcome::kInvalid)) {
      input.findings = sum.inputs[*summand].findings;
    }
    if (survey != nullptr) {
      AccountForExamined(survey->files()[i], treatment, request.policy.salvage, input, result);
    }
    InputTally& tally = result.tally;
    ++(input.state == InputOutcome::kMerged  ? tally.merged
       : input.state == InputOutcome::kEmpty ? tally.empty
                                             : tally.invalid);
  }
  result.examined.unit = "function";
  result.examined.summary = result.loss.Describe();

  // The examination names the files of the odd kind, which the merger's warning would only repeat.
  const bool kinds_named = result.examined.findings.Count(check::kMixedKinds) > 0;
  for (const Finding& finding : sum.findings.list()) {
    if (!kinds_named || finding.rule != &merge::kMixedInstrumentation) result.findings.Add(finding);
  }
  return {};
}

}  // namespace profvet::ops
