// An audit: takes events from the tracer or from a log, and gives a verdict.

#ifndef PROFVET_AUDIT_REPORT_AUDIT_H_
#define PROFVET_AUDIT_REPORT_AUDIT_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/ledger/ledger.h"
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
};

struct AuditResult {
  // Also makes the verdict as bad as the finding calls for.
  void Add(Finding finding);

  Verdict verdict = Verdict::kClean;
  Findings findings{1000};
  std::vector<ModuleTotals> modules;
  uint64_t instrumented_processes = 0;
  // A screenful of instrumented processes: the first ones, and the first that are to blame.
  std::vector<ProcessAccount> shown;
};

class Audit {
 public:
  explicit Audit(AuditOptions options);

  ImageCache& images() { return images_; }
  void Add(const Event& event);
  AuditResult Finish();

 private:
  void OnFinding(Finding finding);
  void OnProcessEnded(ProcessAccount account);

  AuditOptions options_;
  ImageCache images_;
  Ledger ledger_;
  AuditResult result_;
  std::set<Pid> blamed_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_AUDIT_H_
