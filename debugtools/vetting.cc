#include "debugtools/vetting.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/family.h"
#include "debugtools/reports.h"
#include "debugtools/terminal.h"

namespace profvet {
namespace {

constexpr Option kSalvageOption{"salvage", "",
                                "Merge what can be proved of damaged inputs, and say what is lost"};
constexpr Option kStrictOption{"strict", "",
                               "Treat an input as invalid if `profvet check` finds an error in it"};

}  // namespace

std::vector<Option> WithVettingOptions(std::vector<Option> own) {
  own.insert(own.end(), {kSalvageOption, kMaxLossOption, kUnknownLossOption, kStrictOption,
                         kMergeReportOption});
  return own;
}

Result<Vetting> Vetting::Parse(const Arguments& arguments, check::VetPolicy always) {
  Vetting vetting{.policy = {always.salvage || arguments.Flag(kSalvageOption),
                             always.strict || arguments.Flag(kStrictOption)}};
  ASSIGN_OR_RETURN(const size_t mode, arguments.Choice(kUnknownLossOption, {"fail", "estimate"}));
  vetting.guess_unknown_loss = mode == 1;
  const std::optional<std::string> limit = arguments.Value(kMaxLossOption);
  if (!limit) return vetting;
  if (!vetting.policy.salvage) return Finding(kUsage, "--max-loss needs --salvage");
  double& percent = vetting.most_loss;
  if (absl::SimpleAtod(absl::StripSuffix(*limit, "%"), &percent) && percent >= 0 &&
      percent <= 100) {
    return vetting;
  }
  return Finding(kUsage, "--max-loss takes a percentage from 0 to 100, not " + Quoted(*limit));
}

Result<check::VettedMerge> VetAndMerge(const std::vector<WeightedInput>& files,
                                       const Vetting& vetting, merge::Options options) {
  const bool vets = vetting.policy.active();
  Progress progress(vets ? "checking and merging" : "merging", (vets ? 2 : 1) * files.size());
  options.on_input_done = [&progress] { progress.Advance(); };
  return check::SurveyAndMerge(files, vetting.policy, options);
}

Status ConcludeVetting(const check::VettedMerge& vetted, const Vetting& vetting) {
  PrintFindings(vetted.report.findings.list());
  if (!vetting.policy.salvage) return {};
  const std::string damaged = DescribeDamagedFiles(vetted.report);
  if (damaged.empty()) return {};
  for (const absl::string_view line : absl::StrSplit(damaged, '\n', absl::SkipEmpty())) Say(line);
  Say(vetted.report.summary);
  return vetted.CheckLoss(vetting.most_loss, vetting.guess_unknown_loss);
}

std::string MergeReport(const std::vector<WeightedInput>& files, const check::VettedMerge& vetted,
                        const std::optional<std::string>& output, const Status& failure) {
  const bool measured = !vetted.report.files.empty();
  Json inputs = Json::array();
  Json findings = ToJson(vetted.report.findings);
  for (size_t i = 0; i < files.size(); ++i) {
    const merge::InputOutcome& outcome = vetted.merged.inputs[i];
    constexpr const char* kOutcomes[] = {"merged", "empty", "invalid"};
    Json input = measured ? ToJson(vetted.report.files[i]) : Json{{"file", files[i].path}};
    input["weight"] = files[i].weight;
    input["outcome"] = kOutcomes[outcome.state];
    inputs.push_back(std::move(input));
    for (const Finding& finding : outcome.findings) findings.push_back(ToJson(finding));
  }
  for (const Finding& finding : vetted.merged.findings.list()) findings.push_back(ToJson(finding));
  if (!failure.ok()) findings.push_back(ToJson(failure.finding()));
  const check::Loss& loss = vetted.loss;
  const Json loss_json = {{"percent", loss.unknown_in.empty() ? Json(loss.Percent()) : Json()},
                          {"known_percent", loss.Percent()},
                          {"estimated", loss.estimated > 0},
                          {"unknown_in", loss.unknown_in}};
  return JsonDocument({{"version", 1},
                       {"ok", output.has_value()},
                       {"output", output ? Json(*output) : Json()},
                       {"loss", measured ? loss_json : Json()},
                       {"inputs", inputs},
                       {"findings", findings}});
}

}  // namespace profvet
