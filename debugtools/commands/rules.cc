// profvet rules: lists the invariants, and prints their page of the manual.

#include "base/rules.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/lines.h"
#include "debugtools/command.h"
#include "debugtools/reports.h"
#include "debugtools/rule_tables.h"
#include "debugtools/terminal.h"

namespace profvet::rules_command {
namespace {

constexpr Option kMarkdownOption{"markdown", "", "Print the manual's page of rules"};

std::string RulesPage() {
  std::string page = R"(# Rules

Every finding names one of these rules. The names are stable, so scripts may match on them.
The level is the usual one; a finding can carry another, and a more exact cause or remedy.
This page is the output of `profvet rules --markdown`.
)";
  const auto cell = [](absl::string_view text) {
    return absl::StrReplaceAll(text, {{"|", "\\|"}});
  };
  for (const RuleTable& table : RuleTables()) {
    absl::StrAppend(&page, "\n## ", table.title, "\n\n",
                    "| Rule | Level | Meaning | Usual cause | Remedy |\n|---|---|---|---|---|\n");
    for (const Rule* rule : table.rules) {
      absl::StrAppendFormat(&page, "| `%s` | %s | %s | %s | %s |\n", rule->name,
                            SeverityName(rule->severity), cell(rule->meaning), cell(rule->cause),
                            cell(rule->remedy));
    }
  }
  return page;
}

std::string RuleText(const Rule& rule, bool with_advice) {
  std::string text =
      absl::StrFormat("%-28s %-8s %s\n", rule.name, SeverityName(rule.severity), rule.meaning);
  if (with_advice && !rule.cause.empty()) absl::StrAppend(&text, "  cause: ", rule.cause, "\n");
  if (with_advice && !rule.remedy.empty()) absl::StrAppend(&text, "  next:  ", rule.remedy, "\n");
  return text;
}

Result<int> RunRules(const Arguments& arguments) {
  if (arguments.Flag(kMarkdownOption)) {
    Print(RulesPage());
    return kExitClean;
  }
  const std::vector<std::string> names = arguments.Paths();
  for (const std::string& name : names) {
    if (FindRule(name) == nullptr) return Finding(kUsage, "there is no rule " + Quoted(name));
  }
  std::string text;
  Json list = Json::array();
  for (const RuleTable& table : RuleTables()) {
    if (names.empty()) absl::StrAppend(&text, text.empty() ? "" : "\n", table.title, "\n");
    for (const Rule* rule : table.rules) {
      if (!names.empty() && std::ranges::count(names, rule->name) == 0) continue;
      absl::StrAppend(&text, names.empty() ? "  " : "", RuleText(*rule, !names.empty()));
      list.push_back({{"rule", std::string(rule->name)},
                      {"group", std::string(table.title)},
                      {"severity", std::string(SeverityName(rule->severity))},
                      {"meaning", std::string(rule->meaning)},
                      {"cause", std::string(rule->cause)},
                      {"remedy", std::string(rule->remedy)}});
    }
  }
  Print(arguments.Flag(kJsonOption) ? JsonDocument({{"version", 1}, {"rules", list}}) : text);
  return kExitClean;
}

const Registration kRulesCommand({
    .name = "rules",
    .usage = "[options] [RULE...]",
    .summary = "List the rules that findings name",
    .details = R"(Examples:
  profvet rules
  profvet rules truncated
  profvet rules --markdown > docs/rules.md
)",
    .options = {kMarkdownOption, kJsonOption},
    .operands = Operands::kWords,
    .run = RunRules,
});

}  // namespace
}  // namespace profvet::rules_command
