#include "ops/merge.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "format/releases.h"
#include "instr/check/rules.h"
#include "instr/correlate/correlator.h"
#include "ops/merge_plan.h"
#include "os/input_file.h"

namespace profvet::ops {
namespace {

// Only if the policy has a use for it: a plain merge reads each file once.
Result<std::optional<salvage::Survey>> Examine(const MergeRequest& request,
                                               merge::Summation& early_sum) {
  if (!request.policy.examines() || request.inputs.empty()) return std::optional<salvage::Survey>();
  ASSIGN_OR_RETURN(
      salvage::Survey survey,
      salvage::Survey::Run(request.inputs,
                           {.binaries = request.binaries,
                            .siblings = request.siblings,
                            .threads = request.options.threads,
                            .on_file = request.options.on_input_done,
                            .most_kept_bytes = request.policy.salvage ? request.most_kept_bytes : 0,
                            .restore = RestorerOf(request.correlator),
                            .early_sum = &early_sum,
                            .first_in_sum = request.trusted.inputs.size()}));
  return survey;
}

// A file that looked sound by itself may have been outvoted since. Nothing can be taken out of a
// sum, so that one is then of no use.
bool FollowsPlan(const merge::Summation& early_sum, const MergePlan& plan) {
  const size_t first = plan.summands.size() - plan.steps.size();
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    if (early_sum.Has(first + i) && plan.steps[i].treatment != Treatment::kAsItIs) return false;
  }
  return true;
}

Result<merge::Merged> UnlessShortOfResources(merge::Merged sum) {
  if (!sum.status.ok() && sum.status.finding().rule == &kOutOfResources) return sum.status;
  return sum;
}

// Fails if a salvage lost more than the policy allows, or everything.
Status JudgeLoss(const MergePolicy& policy, const MergeResult& result) {
  if (!policy.salvage) return {};
  if (policy.most_loss < 100 && result.examined.findings.Count(kUnreadableFolder) > 0) {
    Finding finding(check::kTooMuchLoss, "a folder cannot be listed, so any amount may be lost");
    finding.remedy = std::string(kUnreadableFolder.remedy);
    return finding;
  }
  RETURN_IF_ERROR(result.loss.Within(policy.most_loss, policy.guess_unknown_loss));
  const std::vector<SalvagedFile>& files = result.examined.files;
  const auto lost = std::ranges::count(files, SalvagedFile::State::kLost, &SalvagedFile::state);
  if (lost == 0 || lost < std::ssize(files)) return {};
  Finding finding(check::kTooMuchLoss, "nothing could be recovered");
  finding.remedy = "Add an intact profile of the same program, or use `profvet salvage --binary`.";
  return finding;
}

void Filter(const OutputShape& output, merge::Merged& sum) {
  if (output.wanted || output.unwanted) {
    // The records of a name are neighbours, and it is matched once for them all.
    std::optional<instr::FlatRecord> judged;
    bool is_dropped = false;
    std::erase_if(sum.flat.list, [&](const instr::FlatRecord& record) {
      if (judged && judged->HasNameOf(record)) return is_dropped;
      judged = record;
      const std::string name(record.name);
      is_dropped = (output.wanted && !output.wanted->FoundIn(name)) ||
                   (output.unwanted && output.unwanted->FoundIn(name));
      return is_dropped;
    });
  }
  if (!output.keep_vtable_names) sum.profile.vtable_names.clear();
  if (output.sparse) instr::MakeSparse(sum.flat);
}

Status Adjust(const MergeRequest& request, merge::Merged& sum, Findings& findings) {
  sum.profile.records = instr::Unflatten(std::exchange(sum.flat, {}), request.options.threads);
  request.adjust(sum.profile, findings);
  const auto records =
      std::make_shared<const std::vector<instr::Record>>(std::exchange(sum.profile.records, {}));
  ASSIGN_OR_RETURN(sum.flat, instr::Flatten(*records));
  sum.flat.storage.push_back(records);
  return {};
}

// Leaves notes about the format in `sum.findings`.
Status EncodeSum(const MergeRequest& request, merge::Merged& sum, MergeResult& result) {
  const merge::OutputFormat& format = request.output.format;
  const unsigned threads = request.options.threads;
  if (format.text) {
    sum.profile.records = instr::Unflatten(std::exchange(sum.flat, {}), threads);
    ASSIGN_OR_RETURN(result.file, merge::Encode(sum, format));
  } else {
    ASSIGN_OR_RETURN(instr::IndexedWriter writer,
                     merge::PlanIndexed(sum, format.indexed_version, threads));
    if (request.streamed) {
      result.writer = std::make_shared<const instr::IndexedWriter>(std::move(writer));
      return {};
    }
    ASSIGN_OR_RETURN(result.file, writer.ToString());
    sum.profile.records = instr::Unflatten(writer.records(), threads);
  }
  result.profile = std::move(sum.profile);
  return {};
}

Status RunPasses(const MergeRequest& request, MergeResult& result) {
  const KeepPipedInputs keep_pipes;
  merge::Options options = request.options;
  if (request.correlator != nullptr) {
    options.restore = [&](Bytes file) { return request.correlator->Restore(file); };
  }
  const size_t summands = request.trusted.inputs.size() + request.inputs.size();
  std::optional<merge::Summation> summation(std::in_place, summands, options);
  ASSIGN_OR_RETURN(const std::optional<salvage::Survey> examined, Examine(request, *summation));
  const salvage::Survey* survey = examined ? &*examined : nullptr;
  const MergePlan plan = PlanMerge(request, survey);
  if (!FollowsPlan(*summation, plan)) summation.emplace(summands, options);
  ASSIGN_OR_RETURN(merge::Merged sum,
                   UnlessShortOfResources(std::move(*summation).Finish(plan.summands)));
  RETURN_IF_ERROR(Account(request, survey, plan, sum, result));

  if (MergeFails(request.policy.failure_mode, result.tally)) return {};
  RETURN_IF_ERROR(JudgeLoss(request.policy, result));
  RETURN_IF_ERROR(sum.status);
  if (request.adjust) RETURN_IF_ERROR(Adjust(request, sum, result.findings));
  Filter(request.output, sum);
  sum.findings = Findings();
  Status encoded = EncodeSum(request, sum, result);
  for (const Finding& note : sum.findings.list()) result.findings.Add(note);
  return encoded;
}

}  // namespace

Result<double> ParsePercent(absl::string_view option, absl::string_view percent) {
  double most = 0;
  if (absl::SimpleAtod(absl::StripSuffix(percent, "%"), &most) && most >= 0 && most <= 100) {
    return most;
  }
  return Finding(kUsage,
                 absl::StrCat(option, " takes a percentage from 0 to 100, not ", Quoted(percent)));
}

Result<double> ParseMostLoss(absl::string_view percent) {
  return ParsePercent("--max-loss", percent);
}

Result<std::optional<Pattern>> ParseNameFilter(const std::string& text) {
  if (text.empty()) return std::optional<Pattern>();
  ASSIGN_OR_RETURN(Pattern pattern, Pattern::Compile(text));
  return pattern;
}

Result<uint32_t> IndexedVersionOfRelease(uint64_t llvm) {
  if (const format::Release* release = format::FindRelease(llvm)) return release->indexed;
  return Finding(kUsage,
                 absl::StrCat("--llvm-version takes a release from ", format::kOldestRelease.llvm,
                              " to ", format::kNewestRelease.llvm, ", not ", llvm));
}

salvage::SegmentRestorer RestorerOf(
    const std::shared_ptr<const correlate::Correlator>& correlator) {
  if (correlator == nullptr) return {};
  return [correlator](const instr::RawSegment& segment) {
    return correlator->RestoreSegment(segment);
  };
}

std::vector<merge::Input> InputsAt(const std::vector<WeightedInput>& files) {
  std::vector<merge::Input> inputs;
  inputs.reserve(files.size());
  for (const auto& [path, weight] : files) inputs.push_back({path, weight});
  return inputs;
}

std::vector<Finding> MergeResult::AllFindings() const {
  std::vector<Finding> all = examined.findings.list();
  for (const InputResult& input : inputs) {
    all.insert(all.end(), input.findings.begin(), input.findings.end());
  }
  all.insert(all.end(), findings.list().begin(), findings.list().end());
  return all;
}

MergeResult Merge(const MergeRequest& request) {
  MergeResult result;
  result.failure = RunPasses(request, result);
  return result;
}

}  // namespace profvet::ops
