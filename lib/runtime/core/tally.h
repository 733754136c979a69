// Keeps track of which counts have not reached a file yet, so that each does so once.
//
//   live counters - baseline  -->  pending  -->  file
//   (this process)                 (shared by a family: a process and those forked from it)
//
// The live counters cannot just be cleared: another thread may be in the middle of an increment,
// and would put the old value back. The baseline is a copy of what has been passed on.
//
// Before a fork, the parent passes its counts on to the pending ones, and whichever process writes
// first takes them along. What a failed or killed writer leaves there, the next one writes.

#ifndef PROFVET_RUNTIME_CORE_TALLY_H_
#define PROFVET_RUNTIME_CORE_TALLY_H_

#include <errno.h>
#include <sys/types.h>

#include "runtime/core/counts.h"

namespace profvet::runtime {

// One thread at a time may call it, while any others count.
class Tally {
 public:
  constexpr Tally() = default;
  void Start(const Module& module, ValueStore& store);

  // From now on these sections are mapped from a file, and need no writing.
  void LeaveOutSections() { sections_mapped_ = true; }

  // Whether the live counts have changed since they were last passed on.
  bool HasNewCounts();
  bool HasPendingCounts() const;

  // Calls `store(counts)` with all that is unwritten. If that returns false, the counts wait for
  // the next write. Returns an errno value if it could not be called. `may_clear` promises that
  // nothing counts meanwhile, which saves the baseline.
  template <typename StoreCounts>
  int Write(const StoreCounts& store, bool may_clear = false) {
    Scratch values(ValueRoom());
    Scratch flags(may_clear ? NumChunks(*module_) : 0);
    if (!values.ok() ||
        !BeginWrite(values.region(), may_clear && flags.ok() ? flags.data() : nullptr)) {
      return ENOMEM;
    }
    EndWrite(store(writing_));
    return 0;
  }

  // Calls `store(counts)` with the pending counts alone. True if they were stored.
  template <typename StoreCounts>
  bool WritePending(const StoreCounts& store) {
    Scratch empty_values(Census().empty_size);
    if (!empty_values.ok() || !BeginWriteOfPending(empty_values.region())) return false;
    const bool stored = store(writing_);
    EndWrite(stored);
    return stored;
  }

  // For a signal handler that has interrupted this thread: ends a write in progress as a failed
  // one.
  void AbandonWrite() { EndWrite(false); }

  void BeforeFork();
  void AfterForkInChild();

  // The process whose fork began the family, or 0 if this process shares no pending counts.
  pid_t FamilyFounder() const;
  // Leaves the pending counts to the rest of the family.
  void LeaveFamily() { Unmap(pending_); }

  // Clears the live counts, and leaves the family.
  void Reset();
  // Frees the memory. The live counts would then be written again.
  void Release();

  // What this process has counted at `index` and not passed on. A one-byte counter gives 0 or 1.
  uint64_t NewCount(uint64_t index) const;
  uint64_t PendingCount(uint64_t index) const;

 private:
  struct Pending;

  // Where a write takes its counts from.
  enum class WriteMode {
    kNone,  // No write is in progress.
    // A first write, while nothing counts. The live counters are stored and then cleared.
    kFromLive,
    // A first write, while other threads may count. A copy is stored, and stays as the baseline.
    kFromBaseline,
    // After a fork or an earlier write. What is new joins the pending counts, which are stored.
    kFromPending,
  };

  // Counters, a flag for each chunk of them, and a bitmap.
  Counts CountsAt(char* memory) const;
  uint64_t CountsSize() const;
  const SiteCensus& Census();
  uint64_t ValueRoom();
  bool ChunkChanged(uint64_t chunk) const;
  bool MakeBaseline();
  bool MakePending();
  // Gives up after a second, since another process of the family may be stopped in its write.
  bool LockPending();
  void UnlockPending();
  Counts PendingCounts() const;
  void Rebase();
  void ClearSections(uint64_t chunks, const char* flags);
  void PassOnCounters();
  void PassOnValues(ValueData values);
  // With `flags`, room for one for each chunk, the live counters may be written and cleared.
  bool BeginWrite(Region value_room, char* flags);
  bool BeginWriteOfPending(Region value_room);
  // Gives kNone if there is no memory for any mode.
  WriteMode PrepareMode(bool may_clear);
  void SetWriting(WriteMode mode, const Counts& counts);
  void EndWrite(bool stored);

  const Module* module_ = nullptr;
  ValueStore* store_ = nullptr;
  SiteCensus census_;
  bool census_taken_ = false;
  bool sections_mapped_ = false;
  bool has_passed_on_ = false;  // Since the start, or the last reset.
  Region baseline_;
  Region pending_;
  bool pending_locked_ = false;
  WriteMode mode_ = WriteMode::kNone;
  Counts writing_;
  Progress progress_;
};

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_TALLY_H_
