// What the ledger knows of one module over all processes, and the findings that speak of it.

#ifndef PROFVET_AUDIT_LEDGER_MODULE_BOOK_H_
#define PROFVET_AUDIT_LEDGER_MODULE_BOOK_H_

#include <set>
#include <utility>

#include "audit/ledger/ledger.h"

namespace profvet::audit {

class HeldCounts;
struct Advice;

Finding FindingFor(const Rule& rule, Pid pid, std::string message, std::string file = "",
                   std::optional<Severity> severity = std::nullopt);

// Why counts are not on file.
struct LossCause {
  const Rule* rule = nullptr;
  std::string how;
  std::string file;
  Pid culprit = 0;  // If it is not the process that earned them.
  const Advice* advice = nullptr;
  std::vector<Call> calls;
  uint64_t signal = 0;

  bool operator==(const LossCause&) const = default;
};

class ModuleBook : public ModuleTotals {
 public:
  ModuleBook(const events::Load& load, const LedgerOptions& options);

  void Report(Finding finding) const { options_.report(std::move(finding)); }
  // The message is `start`, a phrase like "10 calls of work", and `end`.
  void Report(Finding start, const Earnings& earnings, const std::string& end,
              const Charge* charge = nullptr) const;

  // Each counter of the selected functions. `address` is that of the counters in the process.
  std::vector<events::Counter> SelectedCounters(uint64_t address, const Counts& memory,
                                                const events::Write& write) const;

  void NoteGain(const std::string& path, const Counts& counts) const {
    if (options_.file_gained) options_.file_gained(path, Total(counts));
  }
  void AddToEarned(const Counts& counts) {
    earned = IsCoverageOnly() ? Greatest(earned, counts) : Sum(earned, counts);
  }
  void Credit(const Earnings& earnings);
  void Lose(Earnings earnings, const LossCause& cause);
  ModuleTotals Finish();

  const std::vector<const Function*> selected;  // By LedgerOptions::functions.
  std::set<HeldCounts*> holders;                // One for each process that has the module loaded.
  bool said_stripped = false;
  // One-byte counters only say "reached", so another process can make up for a loss. This says
  // how many files have each counter.
  Counts files_reaching;
  // Those that abridged files had. Nobody knows any more which file had which.
  Counts presumed_on_file;

 private:
  void ReportLoss(const Earnings& earnings, const LossCause& cause);
  void ReportDoubt(const Earnings& earnings, const LossCause& cause);

  const LedgerOptions& options_;
  bool said_doubt_ = false;
  std::vector<std::pair<Earnings, LossCause>> coverage_losses_;  // Judged at the end of the run.
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_MODULE_BOOK_H_
