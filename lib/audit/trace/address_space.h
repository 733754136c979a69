// The memory of a traced process: its modules, their counters and the breakpoints in them.

#ifndef PROFVET_AUDIT_TRACE_ADDRESS_SPACE_H_
#define PROFVET_AUDIT_TRACE_ADDRESS_SPACE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/ledger/event.h"
#include "audit/trace/image.h"
#include "audit/trace/tracee.h"
#include "os/input_file.h"

namespace profvet::audit {

// The file that holds a module's live counters in continuous mode.
struct CounterMapping {
  Descriptor file;  // Not valid if the audit has none to spare; then `path` is opened each time.
  FileId id;
  std::string path;
  uint64_t offset = 0;
};

// A merge or a reset that has begun, and may or may not have changed the counters yet.
struct CounterChange {
  const void* maker = nullptr;  // Null for a reset.
  // A counter that is at least `amount` above `base` is taken to include `amount` that is not newly
  // earned: what the merge has added, or what the reset has yet to clear.
  Counts base, amount;
  bool interrupted = false;  // Its thread has lost its turn.
};

// An image in one process.
struct LoadedImage {
  std::shared_ptr<const Image> image;
  uint64_t bias = 0;
  FileId file;
  bool armed = false;
  bool code_differs = false;  // From the file's, so it gets no breakpoints.

  std::string pattern;
  bool pattern_from_environment = false;
  bool renamed = false;
  std::string directory;  // Where the process was when the pattern was set.
  bool dumped = false;
  bool is_opaque = false;  // Its counters may include unknown others, so they are not read.
  Counts unearned;         // What a merge has added to them, until the ledger is told of it.
  std::optional<CounterChange> change;
  Look spare_look;  // From the latest stop, if it was cheap to take.
  bool damage_reported = false;
  std::shared_ptr<CounterMapping> mapping;
  std::weak_ptr<std::string> write_under_way;  // Its path. Expires when the write ends.

  bool IsAudited() const {
    return image->counter_map != nullptr && image->obstacle.empty() && !code_differs;
  }
  const CounterMap& map() const { return *image->counter_map; }
  uint64_t id() const { return bias + map().counters.address; }
};

// Shared by threads, and by a vfork child with its parent. All events carry the pid of the process
// that made it. A `tid` is any stopped thread that uses it.
class AddressSpace {
 public:
  struct Breakpoint {
    std::shared_ptr<LoadedImage> module;
    const Hook* hook = nullptr;
  };

  AddressSpace(Tid owner, ImageCache& images, const EventSink& sink)
      : owner_(owner), images_(images), sink_(sink) {}

  // The copy that a fork gave to `child`.
  std::shared_ptr<AddressSpace> ForkedInto(Tid child) const;

  Tid owner() const { return owner_; }
  std::vector<std::shared_ptr<LoadedImage>> Audited() const;
  bool SeesExit() const;
  // The file that was being written at its fork, if any. It has a copy of that write's stdio
  // buffer, which exit flushes.
  const std::string& inherited_write() const { return inherited_write_; }

  // Finds the modules that came and went, and arms their breakpoints.
  void Rescan(Tid tid);
  // At the dynamic linker's hook.
  void OnLoaderChange(Tid tid, const LoadedImage& loader);
  // At a hook in an audited module's runtime. `argument` is the function's first.
  void OnRuntimeCall(Tid tid, LoadedImage& module, Hook::Kind kind, uint64_t argument) const;
  // False if the end of the reset will not be seen.
  bool BeginReset(Tid tid, LoadedImage& module) const;
  // Ends the module's change, by what the counters show of it.
  void Settle(Tid tid, LoadedImage& module) const;
  // The runtime has no lock, so what such a call does to a write cannot be worked out.
  void EmitOverlap(const LoadedImage& module) const;
  // Around a call that may make the process unreadable. Breakpoints could not be lifted afterwards,
  // so they are lifted before, and planted again if the process can still be read.
  void BeforePossibleLockOut(Tid tid);
  void AfterPossibleLockOut(Tid tid);
  // Plants every breakpoint again, in a child whose parent may have had one lifted at the fork.
  void Replant(Tid tid);
  // Lifts those of its breakpoints that `tid` has, which may be any thread. Allocates nothing.
  void LiftAll(Tid tid) const;

  std::optional<Breakpoint> BreakpointAt(uint64_t address) const;
  void Rearm(Tid tid, uint64_t address) const;
  // Arms or lifts the breakpoint on fclose. False if there is none.
  bool StopAtClose(Tid tid, bool stop) const;

  bool Read(Tid tid, uint64_t address, char* into, size_t size) const;
  std::string ReadString(Tid tid, uint64_t address) const;

  // The counters in memory. If they cannot be read, the first reports that as unobserved.
  Look LookAt(Tid tid, const LoadedImage& module) const;
  Look TryToLookAt(Tid tid, const LoadedImage& module) const;
  void Emit(uint64_t module, events::Payload payload) const {
    sink_({std::move(payload), static_cast<Pid>(owner_), module});
  }
  void EmitUnobserved(std::string reason) const { Emit(0, events::Unobserved{std::move(reason)}); }
  void EmitUnobserved(const LoadedImage& module, std::string reason) const {
    Emit(module.id(), events::Unobserved{std::move(reason)});
  }
  void ReadMappedCounts(const LoadedImage& module) const;
  void SnapshotAll(Tid tid) const;
  // A thread that is killed just as it is resumed does not stop at its exit. So small modules are
  // looked at during each stop, and those looks stand in for the last one. A `tid` of 0 drops them.
  void KeepSpareLooks(Tid tid) const;
  void EmitSpareLooks() const;
  // Reports overwritten records, and value nodes that have run out.
  void InspectForDamage(Tid tid, LoadedImage& module) const;

 private:
  void Admit(Tid tid, LoadedImage& module);
  void ArmAll(Tid tid);
  void Disarm(Tid tid, LoadedImage& module) const;
  void EmitDoubt(const LoadedImage& module) const;
  std::optional<format::RawRecord> FirstChangedRecord(Tid tid, const LoadedImage& module) const;

  Tid owner_;
  ImageCache& images_;
  const EventSink& sink_;
  std::vector<std::shared_ptr<LoadedImage>> modules_;  // Those that are instrumented or have hooks.
  std::vector<std::pair<uint64_t, FileId>> other_code_;  // Mappings that need no second look.
  int lock_outs_under_way_ = 0;
  bool locked_out_ = false;
  std::string inherited_write_;
  Descriptor memory_file_;  // Opened before a lock-out, it still works afterwards.
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_ADDRESS_SPACE_H_
