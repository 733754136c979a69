#include "fuzz/generate/outcome.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz {

void RequireSoundOutcome(Bytes file, const Result<instr::Profile>& outcome) {
  if (!outcome.ok()) {
    const Finding& finding = outcome.finding();
    if (finding.message.empty() || (!file.empty() && finding.offset.value_or(-1) > file.size())) {
      Violated("a refusal says what is wrong, at a byte of the file", Describe(finding));
    }
    return;
  }
  Require((outcome->flags & ~format::kKnownFlags) == 0, "unknown flags are dropped");
  for (const instr::Record& record : outcome->records) {
    Require(!record.counters.empty(), "a record has counters");
    Require(record.name.ref() == Md5Hash(record.name.text()), "a name's ref is its hash");
  }
  for (const std::string& id : outcome->binary_ids) Require(!id.empty(), "a binary ID has bytes");
}

void RequireSameFindings(std::vector<Finding> ours, const std::vector<Finding>& expected,
                         absl::string_view property) {
  for (size_t i = 0; i < ours.size() && i < expected.size(); ++i) {
    for (const auto text : {&Finding::cause, &Finding::remedy}) {
      const std::string& phrase = expected[i].*text;
      if (!phrase.empty() && absl::StrContains(ours[i].*text, phrase)) ours[i].*text = phrase;
    }
  }
  const auto spelled = [](const std::vector<Finding>& findings) {
    std::string text;
    for (const Finding& it : findings) {
      absl::StrAppend(&text, it.count, " ", SeverityName(it.severity), " ", it.rule->name, " in '",
                      it.file, "', byte ", it.offset.value_or(-1), ", line ", it.line.value_or(-1),
                      ", '", it.function, "': ", it.message, " | ", it.cause, " | ", it.remedy,
                      "\n");
    }
    return text;
  };
  RequireSame(spelled(ours), spelled(expected), property);
}

std::vector<Finding> FindingsOf(const Status& status) {
  return status.ok() ? std::vector<Finding>() : std::vector{status.finding()};
}

Finding Expected(const Rule& rule, std::string message, const FindingDetails& details) {
  Finding finding(rule, std::move(message), details.offset);
  finding.severity = details.severity.value_or(rule.severity);
  finding.file = details.file;
  finding.line = details.line;
  finding.function = details.function;
  finding.cause = details.cause;
  finding.remedy = details.remedy;
  return finding;
}

}  // namespace profvet::fuzz
