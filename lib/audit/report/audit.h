// An audit: takes events from the tracer or from a log, and gives a verdict.

#ifndef PROFVET_AUDIT_REPORT_AUDIT_H_
#define PROFVET_AUDIT_REPORT_AUDIT_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/ledger/ledger.h"
#include "audit/report/baseline.h"
#include "audit/report/indexer.h"
#include "audit/report/lost_lines.h"
#include "audit/trace/image.h"

namespace profvet::audit {

enum class Verdict {
  kClean,       // No error, and everything was observed.
  kNotAudited,  // No error in what could be observed.
  kFaulty,
};

struct AuditOptions {
  std::vector<FunctionQuery> functions;
  std::vector<const Rule*> allowed;  // Their findings become notes.
  EventSink log;                     // Gets every event, and the counters of `functions`.
  std::function<void(const ProcessAccount&)> process_ended;
  std::optional<Baseline> baseline;  // Findings at these sites become notes.
  // More lost lines are an error. Unless there is a baseline too, single losses become notes.
  std::optional<uint64_t> most_lost_lines;
  bool show_healthy = false;  // Processes, in AuditResult::shown.
  bool make_index = false;
};

struct AuditResult {
  // Also makes the verdict as bad as the finding calls for.
  void Add(Finding finding, bool has_site = false);

  Verdict verdict = Verdict::kClean;
  Findings findings{1000};
  Findings without_site{1000};  // Those of `findings` that are in none of `sites`.
  std::vector<Site> sites;      // The most lines first, then the most counts.
  LineCost lines;
  std::vector<ModuleTotals> modules;
  uint64_t instrumented_processes = 0;
  // A screenful of instrumented processes: the first that are to blame, or whose counters are
  // listed.
  std::vector<ProcessAccount> shown;
  // The counts that were written to the inbox of a `profvet collect`, by the file's name.
  std::map<std::string, uint64_t> collected;
  coverage::TestIndexWriter index;
  Status shortage;  // If it has failed, the sites, the lines and the index are not to be trusted.
};

class Audit {
 public:
  explicit Audit(AuditOptions options);

  ImageCache& images() { return images_; }
  void Add(const Event& event);
  AuditResult Finish();

 private:
  bool Allows(const Finding& finding) const;
  void Blame(const Finding& finding);
  void OnFinding(Finding finding);
  void OnCharge(Finding finding, const Charge& charge);
  void OnProcessEnded(ProcessAccount account);
  void RankSites();
  void JudgeLostLines();
  void NoteCollected(const std::string& path, uint64_t counts);
  void NoteShortage(const Status& status);

  AuditOptions options_;
  ImageCache images_;
  Ledger ledger_;
  AuditResult result_;
  std::set<Pid> blamed_;
  PlaceFinder places_;
  std::map<std::pair<std::string, Call>, size_t> site_numbers_;  // By key and call.
  Indexer indexer_;
  bool unobserved_ = false;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_AUDIT_H_
