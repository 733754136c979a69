#include "debugtools/vetting.h"

#include "absl/strings/str_split.h"
#include "base/rules.h"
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

Result<ops::MergePolicy> ParseMergePolicy(const Arguments& arguments, ops::MergePolicy policy) {
  policy.salvage |= arguments.Flag(kSalvageOption);
  policy.strict |= arguments.Flag(kStrictOption);
  ASSIGN_OR_RETURN(const size_t mode, arguments.Choice(kUnknownLossOption, {"fail", "estimate"}));
  policy.guess_unknown_loss = mode == 1;
  const std::optional<std::string> limit = arguments.Value(kMaxLossOption);
  if (!limit) return policy;
  if (!policy.salvage) return Finding(kUsage, "--max-loss needs --salvage");
  ASSIGN_OR_RETURN(policy.most_loss, ops::ParseMostLoss(*limit));
  return policy;
}

void PrintExamination(const ops::MergeResult& result, const ops::MergePolicy& policy) {
  PrintFindings(result.examined.findings.list());
  if (!policy.salvage) return;
  const std::string damaged = DescribeDamagedFiles(result.examined);
  for (const absl::string_view line : absl::StrSplit(damaged, '\n', absl::SkipEmpty())) Say(line);
  if (!damaged.empty()) Say(result.examined.summary);
}

std::string MergeReport(const ops::MergeResult& result, const std::optional<std::string>& output,
                        const Status& failure) {
  const bool measured = !result.examined.files.empty();
  Json inputs = Json::array();
  for (size_t i = 0; i < result.inputs.size(); ++i) {
    const ops::InputResult& outcome = result.inputs[i];
    constexpr const char* kOutcomes[] = {"merged", "empty", "invalid"};
    Json input = measured ? ToJson(result.examined.files[i]) : Json{{"file", outcome.path}};
    input["weight"] = outcome.weight;
    input["outcome"] = kOutcomes[outcome.state];
    inputs.push_back(std::move(input));
  }
  Json findings = Json::array();
  for (const Finding& finding : result.AllFindings()) findings.push_back(ToJson(finding));
  if (!failure.ok()) findings.push_back(ToJson(failure.finding()));
  const salvage::Loss& loss = result.loss;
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
