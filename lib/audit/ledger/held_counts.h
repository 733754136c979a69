// The counts that one process has in memory for one module, as batches: see ledger.h.

#ifndef PROFVET_AUDIT_LEDGER_HELD_COUNTS_H_
#define PROFVET_AUDIT_LEDGER_HELD_COUNTS_H_

#include "audit/ledger/module_book.h"

namespace profvet::audit {

// What a file has gained since it was last emptied.
struct FileContent {
  // Takes over counts that no process holds any more. They are lost if the content is destroyed.
  void Keep(ModuleBook& module, const Earnings& earnings);
  // The file now has these counters. That matters only if they are one-byte counters.
  void Reach(ModuleBook& module, const Counts& counts);
  // Forgets all but the largest count of each module.
  void Abridge();
  void Destroy(const LossCause& cause);

  std::optional<LossCause> destroyed;
  std::vector<std::pair<ModuleBook*, Earnings>> kept;
  std::vector<std::pair<ModuleBook*, Counts>> reached;  // Its share of ModuleBook::files_reaching.
};

struct Batch : Earnings {
  bool merged_in = false;  // Not earned, but read from a pool file into memory.
  bool excused = false;    // It may have been written unseen, so it is never called lost.
  std::shared_ptr<FileContent> content;  // Where it was written.
  Pid first_writer = 0;
  std::shared_ptr<const Actor> first_actor;  // The first writer's.
  std::optional<LossCause> cause;  // Why the process that earned it dropped it, once it has.
  uint64_t holders = 0;  // The sum of its holders' random keys. Equal sums mean equal sets.
};

struct Holding {
  std::shared_ptr<Batch> batch;
  bool written = false;  // By this holder.
};

class HeldCounts {
 public:
  // No two may have the same `serial`.
  HeldCounts(ModuleBook& module, Pid pid, uint64_t serial, bool inherits,
             std::shared_ptr<const Actor> actor);
  HeldCounts(const HeldCounts&) = delete;
  ~HeldCounts() { module_.holders.erase(this); }

  // As of the last look: the sum of the batches.
  const Counts& memory() const { return memory_; }
  uint64_t earned() const { return earned_; }
  size_t batches() const { return holdings_.size(); }

  void Earn(Counts counts);
  // For counts that never pass through memory, because they were made in a mapped file.
  Earnings Credit(Counts counts);
  // At a fork. `memory` is what the child starts with.
  void InheritFrom(HeldCounts& parent, const Counts& memory);
  // `counts` of the memory have reached the file at `path`. Reports those that were on file before.
  void Commit(const Counts& counts, const std::shared_ptr<FileContent>& content,
              const std::string& path);
  // The runtime has added a pool file's `counts` to the memory.
  void Absorb(const Counts& counts, const std::shared_ptr<FileContent>& content);
  // Drops `counts` of the memory. Those that are neither on file nor held by another process are
  // lost, and are reported if there is a `cause`.
  void Release(const Counts& counts, const std::optional<LossCause>& cause);
  void ReleaseAll(const std::optional<LossCause>& cause) { Release(Counts(memory_), cause); }

  bool stripped = false;    // Resets cannot be seen.
  bool unobserved = false;  // Something else could not be seen, so no loss is certain.

 private:
  void Hold(std::shared_ptr<Batch> batch, bool written = false);
  std::vector<size_t> HoldingsThatMakeUp(const Counts& counts);

  ModuleBook& module_;
  const Pid pid_;
  const std::shared_ptr<const Actor> actor_;
  const uint64_t key_;
  Counts memory_;
  std::vector<Holding> holdings_;
  uint64_t earned_ = 0;
  bool from_start_;  // The process loaded the module itself, and has earned nothing yet.
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_HELD_COUNTS_H_
