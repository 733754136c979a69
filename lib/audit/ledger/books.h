// The ledger's state. ledger.cc follows processes, ledger_lots.cc memory and ledger_files.cc files.

#ifndef PROFVET_AUDIT_LEDGER_BOOKS_H_
#define PROFVET_AUDIT_LEDGER_BOOKS_H_

#include <deque>
#include <map>
#include <tuple>

#include "audit/ledger/ledger.h"
#include "audit/ledger/recent.h"

namespace profvet::audit {

// Why counts are not on file.
struct Fate {
  const Rule* rule = nullptr;
  std::string how;
  std::string file;
  Pid culprit = 0;  // If it is not the process that earned them.

  bool operator==(const Fate&) const = default;
};

// Counts, and who earned them.
struct Earnings {
  Counts counts;
  Pid earner = 0;
  bool with_others = false;
  bool from_start = false;  // They begin with the module's first instruction.
  bool abridged = false;    // Only the largest are kept.
};

struct BinaryBook : BinaryAccount {
  std::optional<std::vector<const Function*>> selected;
  bool called_stripped = false;
  // One-byte counters only say "reached", so another process can make up for a loss.
  Counts reached_on_file;
  std::vector<std::pair<Earnings, Fate>> unsettled_losses;
};

// What a file has gained since it was last emptied.
struct Deposit {
  std::optional<Fate> destroyed;
  std::vector<std::pair<BinaryBook*, Earnings>> settled;  // The lots that nobody holds any more.
};

struct Lot : Earnings {
  bool merged_in = false;  // Not earned, but read from a pool file into memory.
  bool excused = false;    // It may have been written unseen.
  std::shared_ptr<Deposit> deposit;
  Pid first_writer = 0;
  std::optional<Fate> fate;  // Set when the earner lets go.
  uint64_t holders = 0;      // The sum of their marks: equal sums mean equal sets.
};

struct Holding {
  std::shared_ptr<Lot> lot;
  bool written = false;  // By this holder.
};

struct FileBook {
  std::string path;
  std::shared_ptr<Deposit> deposit = std::make_shared<Deposit>();
  Pid last_writer = 0;
  BinaryBook* binary = nullptr;
  uint64_t size = 0;
  uint64_t first_offset = 0;
  std::optional<Counts> counts;    // Of a pool file that is mapped, or among the latest.
  std::optional<uint64_t> digest;  // Stands in for them afterwards.
  bool damaged = false;
};

// One module in one process.
struct Instance {
  uint64_t id = 0;  // The address of its counters.
  Pid pid = 0;
  uint64_t mark = 0;
  BinaryBook* binary = nullptr;
  size_t account = 0;  // Index into ProcessAccount::modules.
  bool stripped = false;
  bool wants_mapping = false;

  Counts memory;  // At the last look: the sum of `holdings`.
  std::vector<Holding> holdings;

  bool fresh = false;  // Loaded, not inherited, and not looked at yet.
  bool loaded_here = false;
  bool wrote = false;
  bool wrote_at_exit = false;
  bool dumped = false;
  bool unobserved = false;
  std::optional<Counts> writing;  // Memory at an `open` whose `write` has not come.
  std::string writing_to;
  std::optional<Fate> failure;  // Of the last write.
  std::shared_ptr<FileBook> mapping;
};

struct ProcessBook {
  ProcessAccount account;
  std::map<uint64_t, Instance> instances;
  bool traced = false;  // An `end` will come.
  bool exiting = false;
};

class Ledger::Books {
 public:
  explicit Books(LedgerOptions options) : options_(std::move(options)) {}

  void Add(const Event& event);
  std::vector<BinaryAccount> Finish();
  size_t Footprint() const;

 private:
  // ledger.cc
  ProcessBook& ProcessOf(const Event& event);
  BinaryBook& BinaryOf(const Event& event);
  void OnModuleEvent(const Event& event, ProcessBook& process, Instance& instance);
  void OnLoad(const Event& event);
  void OnDamage(const Event& event, const Instance& instance);
  void OnUnobserved(const Event& event, Instance* instance);
  void CloseInstance(Instance& instance, const Event& ending);
  void CloseUnseen(Instance& instance);
  void CloseProcess(Pid pid);
  Fate FateOf(const Instance& instance, const Event& ending) const;
  ModuleAccount& AccountOf(const Instance& instance);
  void AddStep(const Instance& instance, const Event& event, const Counts& memory);
  const std::vector<const Function*>& Selected(BinaryBook& binary) const;
  void Report(const Rule& rule, Pid pid, std::string message, std::string file = "",
              std::optional<Severity> severity = std::nullopt) const;

  // ledger_lots.cc
  void Observe(Instance& instance, const Counts& memory);
  void Earn(Instance& instance, Counts counts);
  void Suspect(const Instance& instance, const Counts& gained) const;
  void Credit(Instance& instance, const Counts& counts);
  void Inherit(Instance& child, Instance& parent, const Counts& memory);
  std::vector<size_t> HoldingsThatMakeUp(Instance& instance, const Counts& counts);
  void Commit(Instance& instance, const Counts& counts, FileBook& file);
  void Absorb(Instance& instance, const Counts& counts, const FileBook& file);
  // Lets go of `counts` of the instance's memory. With no fate, they are written off in silence.
  void Release(Instance& instance, const Counts& counts, const std::optional<Fate>& fate);
  void Settle(Deposit& deposit, BinaryBook& binary, const Earnings& earnings);
  void Lose(BinaryBook& binary, Earnings earnings, const Fate& fate);
  void ReportLoss(BinaryBook& binary, const Earnings& earnings, const Fate& fate);
  // "10 calls of work"; also sets the finding's function.
  std::string Describe(BinaryBook& binary, const Earnings& earnings, std::string* function) const;

  // ledger_files.cc
  void OnWrite(const Event& event, const ProcessBook& process, Instance& instance);
  void OnSample(const Event& event, Instance& instance);
  void OnFileEvent(const Event& event);
  std::shared_ptr<FileBook> FileBeforeWrite(const Event& event, Instance& instance);
  void CompareWithLastWrite(const FileBook& file, const Counts& now, Pid reader);
  void JudgeWrite(const Event& event, Instance& instance, const Counts& memory, FileBook& file);
  void RememberWrite(const Event& event, const std::shared_ptr<FileBook>& file);
  void Destroy(FileBook& file, const Fate& fate);

  LedgerOptions options_;
  std::map<Pid, ProcessBook> processes_;
  std::map<std::tuple<std::string, std::string, uint64_t>, BinaryBook> binaries_;
  Recent<std::shared_ptr<FileBook>> files_;
  std::deque<std::weak_ptr<FileBook>> files_in_full_;
  uint64_t serial_ = 0;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_BOOKS_H_
