#include "audit/report/audit.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "audit/trace/profile_files.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/saturating.h"

namespace profvet::audit {
namespace {

constexpr size_t kProcessesShown = 8;
constexpr size_t kProcessesShownWithCounters = 200;
constexpr size_t kCulpritsShown = 4;

bool ListsCounters(const ProcessAccount& process) {
  return std::ranges::any_of(process.modules, [](const ModuleAccount& module) {
    return !module.steps.empty() && !module.steps[0].counters.empty();
  });
}

void Soften(Finding& finding, absl::string_view why) {
  finding.severity = Severity::kNote;
  absl::StrAppend(&finding.message, " (", why, ")");
}

}  // namespace

void AuditResult::Add(Finding finding, bool has_site) {
  if (finding.rule == &kNotAudited && finding.severity != Severity::kNote) {
    verdict = std::max(verdict, Verdict::kNotAudited);
  }
  if (finding.severity == Severity::kError) verdict = Verdict::kFaulty;
  if (!has_site) without_site.Add(finding);
  findings.Add(std::move(finding));
}

Audit::Audit(AuditOptions options)
    : options_(std::move(options)),
      ledger_({.find_counter_map =
                   [this](const events::Load& load) {
                     std::shared_ptr<const CounterMap> map = images_.CounterMapOf(load);
                     // A file that there is no descriptor for must not pass for one that is gone.
                     if (map == nullptr && FoundFile::At(load.path))
                       NoteShortage(program::OpenIfObject(load.path).status());
                     return map;
                   },
               .report = [this](Finding finding) { OnFinding(std::move(finding)); },
               .process_ended = [this](ProcessAccount it) { OnProcessEnded(std::move(it)); },
               .functions = options_.functions,
               .counter_listed =
                   [this](const Event& counter) {
                     if (options_.log) options_.log(counter);
                   },
               .charge = [this](Finding finding,
                                const Charge& it) { OnCharge(std::move(finding), it); },
               .earned =
                   [this](const ModuleTotals& module, const Earnings& earnings) {
                     if (options_.make_index) indexer_.Earn(module, earnings);
                   },
               .file_gained = [this](const std::string& path,
                                     uint64_t counts) { NoteCollected(path, counts); }}) {}

void Audit::Add(const Event& event) {
  if (options_.log) options_.log(event);
  ledger_.Add(event);
  if (const auto* file = std::get_if<events::HandOver>(&event.payload))
    NoteCollected(file->path, 0);
  if (const auto* inherit = std::get_if<events::Inherit>(&event.payload))
    indexer_.Inherit(inherit->load.parent, event.pid);
}

bool Audit::Allows(const Finding& finding) const {
  return std::ranges::count(options_.allowed, finding.rule) != 0;
}

void Audit::Blame(const Finding& finding) {
  if (finding.severity == Severity::kError && finding.pid && blamed_.size() < kCulpritsShown) {
    blamed_.insert(*finding.pid);
  }
}

void Audit::OnFinding(Finding finding) {
  // Allowing the warning does not make the run observed.
  if (finding.rule == &kNotAudited && finding.severity != Severity::kNote) {
    unobserved_ = true;
    result_.verdict = std::max(result_.verdict, Verdict::kNotAudited);
  }
  if (Allows(finding)) Soften(finding, "allowed");
  Blame(finding);
  result_.Add(std::move(finding));
}

void Audit::OnCharge(Finding finding, const Charge& charge) {
  const uint64_t total = Total(charge.counts);
  Site site{.example = finding,
            .example_counts = total,
            .command = charge.command,
            .module = BaseName(charge.module.path),
            .signal = charge.signal,
            .processes = {finding.pid.value_or(0)},
            .total = total};
  if (!charge.doubled) site.lost[charge.module.counter_map.get()] = charge.counts;
  Result<std::optional<Place>> place = places_.Find(charge.calls);
  NoteShortage(place.status());
  if (place.ok()) site.place = *std::move(place);
  site.key = KeyOf(site);
  site.accepted = options_.baseline && options_.baseline->contains(site.key);

  if (Allows(finding)) {
    Soften(finding, "allowed");
  } else if (site.accepted) {
    Soften(finding, "accepted");
  } else if (options_.most_lost_lines && !options_.baseline && !charge.doubled) {
    Soften(finding, "left to --max-lost-lines");
  }
  site.example = finding;
  std::vector<Site>& sites = result_.sites;
  const auto [number, is_new] =
      site_numbers_.try_emplace({site.key, site.place ? site.place->call : Call()}, sites.size());
  // One process of each site is enough to show.
  if (is_new || finding.severity > sites[number->second].example.severity) Blame(finding);
  is_new ? sites.push_back(std::move(site)) : sites[number->second].Absorb(std::move(site));
  result_.Add(std::move(finding), /*has_site=*/true);
}

void Audit::OnProcessEnded(ProcessAccount account) {
  if (options_.process_ended) options_.process_ended(account);
  NoteShortage(indexer_.EndProcess(account.pid));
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
  if (!options_.show_healthy) {
    std::erase_if(result_.shown, [&](const ProcessAccount& it) {
      return !blamed_.contains(it.pid) && !ListsCounters(it);
    });
  }
  RankSites();
  if (options_.most_lost_lines) JudgeLostLines();
  result_.index = std::move(indexer_.index);
  if (unobserved_) result_.index.AddGap("part of the run could not be observed");
  return std::move(result_);
}

void Audit::RankSites() {
  NoteShortage(GroupByLine(result_.sites));
  Result<LineCost> cost = MeasureLines(result_.modules, result_.sites);
  NoteShortage(cost.status());
  if (cost.ok()) result_.lines = *std::move(cost);
  std::ranges::stable_sort(result_.sites, std::greater(), [](const Site& site) {
    return std::pair(CountLines(site.lines), site.total);
  });
}

void Audit::JudgeLostLines() {
  const uint64_t lost = CountLines(result_.lines.lost);
  const std::string limit = absl::StrCat("--max-lost-lines=", *options_.most_lost_lines);
  Finding finding(kTooManyLostLines, absl::StrCat(Plural(lost, "line"), " lost, above ", limit));
  if (lost <= *options_.most_lost_lines) {
    if (!result_.lines.unknown.empty()) {
      finding.cause = result_.lines.unknown.front() + ".";
      finding.cause[0] = absl::ascii_toupper(finding.cause[0]);
      finding.remedy = "Build with -fcoverage-mapping, and keep programs and profiles to the end.";
    } else if (unobserved_ && std::ranges::count(options_.allowed, &kNotAudited) == 0) {
      finding.cause = std::string(kNotAudited.meaning);
      finding.remedy = "To hold only the rest to the limit, add --allow not-audited.";
    } else {
      return;
    }
    finding.message = absl::StrCat("more lines may be lost, so ", limit, " cannot be promised");
  }
  OnFinding(std::move(finding));
}

void Audit::NoteCollected(const std::string& path, uint64_t counts) {
  if (!IsCollected(path)) return;
  uint64_t& total = result_.collected[BaseName(path)];
  total = SaturatingAdd(total, counts);
}

void Audit::NoteShortage(const Status& status) {
  if (result_.shortage.ok()) result_.shortage = status;
}

}  // namespace profvet::audit
