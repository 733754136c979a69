#include "audit/report/audit.h"

#include <algorithm>

#include "audit/ledger/rules.h"
#include "base/lines.h"

namespace profvet::audit {
namespace {

constexpr size_t kProcessesShown = 8;
constexpr size_t kProcessesShownWithCounters = 200;
constexpr size_t kCulpritsShown = 4;

}  // namespace

void AuditResult::Add(Finding finding) {
  if (finding.rule == &kNotAudited && finding.severity != Severity::kNote) {
    verdict = std::max(verdict, Verdict::kNotAudited);
  }
  if (finding.severity == Severity::kError) verdict = Verdict::kFaulty;
  findings.Add(std::move(finding));
}

Audit::Audit(AuditOptions options)
    : options_(std::move(options)),
      ledger_({.find_counter_map =
                   [this](const events::Load& load) { return images_.CounterMapOf(load); },
               .report = [this](Finding finding) { OnFinding(std::move(finding)); },
               .process_ended = [this](ProcessAccount it) { OnProcessEnded(std::move(it)); },
               .functions = options_.functions,
               .counter_listed =
                   [this](const Event& counter) {
                     if (options_.log) options_.log(counter);
                   }}) {}

void Audit::Add(const Event& event) {
  if (options_.log) options_.log(event);
  ledger_.Add(event);
}

void Audit::OnFinding(Finding finding) {
  if (std::ranges::count(options_.allowed, finding.rule) != 0) {
    // Allowing the warning does not make the run observed.
    if (finding.rule == &kNotAudited && finding.severity != Severity::kNote) {
      result_.verdict = std::max(result_.verdict, Verdict::kNotAudited);
    }
    finding.severity = Severity::kNote;
    finding.message += " (allowed)";
  }
  if (finding.severity == Severity::kError && finding.pid && blamed_.size() < kCulpritsShown) {
    blamed_.insert(*finding.pid);
  }
  result_.Add(std::move(finding));
}

void Audit::OnProcessEnded(ProcessAccount account) {
  if (options_.process_ended) options_.process_ended(account);
  if (account.modules.empty()) return;
  ++result_.instrumented_processes;
  std::vector<ProcessAccount>& shown = result_.shown;
  const auto place =
      std::ranges::upper_bound(shown, account.sequence, {}, &ProcessAccount::sequence);
  shown.insert(place, std::move(account));
  const size_t most = options_.functions.empty() ? kProcessesShown : kProcessesShownWithCounters;
  if (shown.size() <= most) return;
  const auto spare = std::find_if(shown.rbegin(), shown.rend() - 1, [&](const ProcessAccount& it) {
    return !blamed_.contains(it.pid);
  });
  shown.erase(spare.base() - 1);
}

AuditResult Audit::Finish() {
  result_.modules = ledger_.Finish();
  for (const FunctionQuery& query : options_.functions) {
    const auto has_it = [&](const ModuleTotals& module) {
      return module.counter_map != nullptr && !module.counter_map->Find({query}).empty();
    };
    if (std::ranges::none_of(result_.modules, has_it)) {
      Finding finding(kNotAudited, "no module has a function " + Quoted(query.text()));
      finding.remedy = "`profvet show --all-functions FILE` lists the names.";
      result_.Add(std::move(finding));
    }
  }
  return std::move(result_);
}

}  // namespace profvet::audit
