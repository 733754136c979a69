#include "instr/check/vetted_merge.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/rules.h"
#include "instr/check/rules.h"
#include "instr/merge/rules.h"

namespace profvet::check {
namespace {

enum class Treatment { kAsItIs, kSalvage, kRefuse };

Treatment TreatmentOf(const Examination& file, VetPolicy policy) {
  if (file.findings.Count(kIoError) > 0) return Treatment::kRefuse;
  if (policy.strict && file.findings.Count(kMixedKinds) > 0) return Treatment::kRefuse;
  if (policy.salvage && file.needs_salvage) return Treatment::kSalvage;
  return policy.strict && HasError(file.findings) ? Treatment::kRefuse : Treatment::kAsItIs;
}

// Damage that has been dealt with is no reason to fail, nor to be told to salvage.
Finding AsHandled(Finding finding) {
  finding.severity = std::min(finding.severity, Severity::kWarning);
  if (absl::StrContains(finding.Remedy(), "profvet salvage")) {
    finding.remedy = "`profvet explain` shows the damage, and `profvet audit` often its cause.";
  }
  return finding;
}

SalvagedFile DescribeYield(const std::string& path, const Examination& examination) {
  using State = SalvagedFile::State;
  const Yield& yield = examination.yield;
  SalvagedFile file{
      .path = path, .recovered = yield.records_kept, .detail = absl::StrJoin(yield.details, "; ")};
  if (!yield.records_unknown) file.lost = yield.records_lost;
  if (!examination.needs_salvage) return file;
  const bool lossless = file.lost == 0 && !yield.counts_unknown && !yield.extras_lost;
  file.state = lossless                 ? State::kRepaired
               : yield.records_kept > 0 ? State::kPartial
                                        : State::kLost;
  return file;
}

class VettedMerger {
 public:
  VettedMerger(const Survey& survey, const std::vector<uint64_t>& weights, VetPolicy policy)
      : survey_(survey), weights_(weights), policy_(policy) {}

  VettedMerge Run(const merge::Options& options) {
    std::vector<merge::Input> inputs;
    for (size_t i = 0; i < survey_.files().size(); ++i) {
      if (IsMerged(i)) inputs.push_back(InputOf(i));
    }
    result_.merged = merge::Merge(inputs, options);
    const std::vector<merge::InputOutcome> outcomes = std::exchange(result_.merged.inputs, {});
    auto next = outcomes.begin();
    for (size_t i = 0; i < survey_.files().size(); ++i) {
      const bool refused = TreatmentOf(survey_.files()[i], policy_) == Treatment::kRefuse;
      const merge::InputOutcome left_out{refused ? merge::InputOutcome::kInvalid
                                                 : merge::InputOutcome::kEmpty};
      Conclude(i, IsMerged(i) ? *next++ : left_out);
    }
    if (policy_.salvage) DropRepeatedKindWarning();
    result_.report.unit = "function";
    result_.report.summary = result_.loss.Describe();
    return std::move(result_);
  }

 private:
  uint64_t WeightOf(size_t index) const { return weights_.empty() ? 1 : weights_[index]; }

  bool IsMerged(size_t index) const {
    const Examination& file = survey_.files()[index];
    const Treatment treatment = TreatmentOf(file, policy_);
    return treatment == Treatment::kAsItIs ||
           (treatment == Treatment::kSalvage && file.yield.records_kept > 0);
  }

  // A damaged file is recovered only when the merger gets to it, so each thread holds just one.
  merge::Input InputOf(size_t index) const {
    merge::Input input{survey_.paths()[index], WeightOf(index)};
    if (TreatmentOf(survey_.files()[index], policy_) != Treatment::kSalvage) return input;
    input.decode = [this, index]() -> Result<std::vector<instr::Profile>> {
      std::vector<instr::Profile> profiles;
      const auto keep = [&](instr::Profile profile) {
        if (!profile.records.empty()) profiles.push_back(std::move(profile));
      };
      RETURN_IF_ERROR(survey_.Recover(index, keep));
      return profiles;
    };
    return input;
  }

  void Conclude(size_t index, const merge::InputOutcome& of_merger) {
    const std::string& path = survey_.paths()[index];
    Examination file = survey_.files()[index];
    const Treatment treatment = TreatmentOf(file, policy_);
    merge::InputOutcome& outcome = result_.merged.inputs.emplace_back(of_merger);
    // The survey has said more exactly what the merger warns of.
    if (outcome.state != merge::InputOutcome::kInvalid) outcome.findings.clear();

    for (const Finding& unplaced : file.findings.list()) {
      const Finding finding = Status(unplaced).In(path).finding();
      if (treatment == Treatment::kRefuse && finding.severity == Severity::kError) {
        outcome.findings.push_back(finding);
      } else if (finding.severity != Severity::kNote) {
        result_.report.findings.Add(policy_.salvage ? AsHandled(finding) : finding);
      }
    }
    if (outcome.state == merge::InputOutcome::kInvalid) {
      Yield& yield = file.yield;
      yield.counts_lost += std::exchange(yield.counts_kept, 0);
      yield.records_lost += std::exchange(yield.records_kept, 0);
      yield.details = {"invalid"};
      yield.extras_lost = file.needs_salvage = true;
    } else if (treatment == Treatment::kAsItIs && outcome.state == merge::InputOutcome::kMerged) {
      // Suspects went in with the rest.
      file.yield = {.records_kept = file.yield.records_kept + file.yield.records_lost,
                    .counts_kept = file.yield.counts_kept + file.yield.counts_lost};
      file.needs_salvage = false;
    }
    result_.report.files.push_back(DescribeYield(path, file));
    result_.loss.Add(path, file.yield, WeightOf(index));
  }

  // The survey names the odd files, which the merger's own warning would only repeat.
  void DropRepeatedKindWarning() {
    if (result_.report.findings.Count(kMixedKinds) == 0) return;
    const Findings all = std::exchange(result_.merged.findings, Findings());
    for (const Finding& finding : all.list()) {
      if (finding.rule != &merge::kMixedInstrumentation) result_.merged.findings.Add(finding);
    }
  }

  const Survey& survey_;
  const std::vector<uint64_t>& weights_;
  const VetPolicy policy_;
  VettedMerge result_;
};

}  // namespace

VettedMerge MergeVetted(const Survey& survey, const std::vector<uint64_t>& weights,
                        VetPolicy policy, const merge::Options& options) {
  return VettedMerger(survey, weights, policy).Run(options);
}

Result<VettedMerge> SurveyAndMerge(const std::vector<WeightedInput>& files, VetPolicy policy,
                                   const merge::Options& options) {
  if (!policy.active()) {
    std::vector<merge::Input> inputs;
    inputs.reserve(files.size());
    for (const auto& [path, weight] : files) inputs.push_back({path, weight});
    VettedMerge plain;
    plain.merged = merge::Merge(inputs, options);
    return plain;
  }
  std::vector<std::string> paths;
  std::vector<uint64_t> weights;
  for (const auto& [path, weight] : files) {
    paths.push_back(path);
    weights.push_back(weight);
  }
  ASSIGN_OR_RETURN(const Survey survey, Survey::Run(paths, {.threads = options.threads,
                                                            .on_file = options.on_input_done}));
  return MergeVetted(survey, weights, policy, options);
}

Status VettedMerge::CheckLoss(double most_loss, bool guess_unknown_loss) const {
  RETURN_IF_ERROR(loss.Within(most_loss, guess_unknown_loss));
  const auto gave_nothing = [](const SalvagedFile& file) {
    return file.state == SalvagedFile::State::kLost;
  };
  if (!std::ranges::all_of(report.files, gave_nothing)) return {};
  Finding finding(kTooMuchLoss, "nothing could be recovered");
  finding.remedy = "Add an intact profile of the same program, or use `profvet salvage --binary`.";
  return finding;
}

}  // namespace profvet::check
