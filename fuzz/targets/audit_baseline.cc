// Property: any bytes, read as a baseline of the audit, give a set of sites or a finding. An
// accepted baseline is the same once it is written and read again.

#include "audit/ledger/rules.h"
#include "audit/report/baseline.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::audit_baseline {
namespace {

void CheckKnown(Random random) {
  const std::string rule(random.Pick(audit::kAuditRules)->name), head = "profvet-baseline 1\n";
  const Result<audit::Baseline> good = audit::ParseBaseline(head + " " + rule + " \ta.c:f  x\n");
  Require(good.ok() && *good == audit::Baseline{rule + " a.c:f x"}, "spaces do not matter");
  const Result<audit::Baseline> bad = audit::ParseBaseline(
      random.Pick({head + rule, head + rule + "x a.c", "#\n" + rule + " a.c"}));
  Require(!bad.ok() && bad.finding().line == 2 && !bad.finding().remedy.empty(),
          "a baseline has a header, and each line a rule and a place");
}

void Check(Bytes file) {
  CheckKnown(Random::Replaying(file.substr(file.size() / 2)));
  const Result<audit::Baseline> baseline = audit::ParseBaseline(file);
  if (!baseline.ok()) return;
  std::vector<audit::Site> sites;
  for (const std::string& key : *baseline) {
    sites.push_back({.example = Finding(audit::kLostToExit, "")});
    sites.back().key = key;
  }
  const Result<audit::Baseline> again = audit::ParseBaseline(audit::EncodeBaseline(sites));
  Require(again.ok() && *again == *baseline, "a baseline survives being written");
}

std::string Generate(Random& random) {
  std::string text = "profvet-baseline 1\n";
  while (!random.OneIn(4)) {
    text += std::string(audit::kAuditRules[random.Below(std::size(audit::kAuditRules))]->name);
    text += " a" + random.String(random.Below(12), ".c:f \t#\\\xff");
    text += random.OneIn(4) ? " \r\n# Why.\n" : "\n";
  }
  return text;
}

const Registration kTarget({
    .name = "audit_baseline",
    .covers = "lib/audit/report/baseline",
    .run = Check,
    .generate = Generate,
    .dictionary = {"lost-to-exit ", " SIGABRT", "\r\n", "\xef\xbb\xbf"},
    .largest_input = 512,
});

}  // namespace
}  // namespace profvet::fuzz::audit_baseline
