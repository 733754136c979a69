// Follows one thread's system calls from an open that may be the runtime's, to its close.
//
// The stock runtime writes in one of three ways:
//
//   append      open(O_APPEND)                             write...        close
//   %m          open(O_RDWR)   lock   add file to memory   write...        close
//   %c          open(O_RDWR)   lock                        write if new    mmap   close
//
// So memory is read at the open, and the file once the lock is held and again just before it is
// released. The merge, which adds the file to memory, lies between an mmap and the next system
// call. Later looks leave out what it has added, until the ledger has heard of the write.

#ifndef PROFVET_AUDIT_TRACE_WRITE_WATCH_H_
#define PROFVET_AUDIT_TRACE_WRITE_WATCH_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/trace/address_space.h"
#include "audit/trace/profile_files.h"

namespace profvet::audit {

// Where the user expects profiles: the audit's own directory and LLVM_PROFILE_FILE.
struct Expectation {
  std::string directory;
  std::string pattern;
};

class WriteWatch {
 public:
  struct Opening {
    Tid tid;
    std::string name;
    int flags;
    std::shared_ptr<LoadedImage>
        writer;  // The module whose write function the thread is in, if known.
    bool alone;  // The process has no other thread, and this is no write within a write.
  };

  // Null if the open cannot be a runtime's.
  static std::unique_ptr<WriteWatch> Begin(Opening opening, std::shared_ptr<AddressSpace> space,
                                           ProfileFiles& files, const Expectation& expectation);
  WriteWatch(Opening opening, std::shared_ptr<AddressSpace> space, ProfileFiles& files,
             const Expectation& expectation);

  // Each is false once there is nothing more to watch.
  bool OnEntry(const SystemCall& call);
  bool OnExit(const SystemCall& call, int64_t result);
  // `signal` is 0 if the thread is not dying of one.
  void OnDeath(int signal);
  // 0 stands for a stop by job control.
  void OnSignal(int signal);

  // While it is skipping, it needs to see no system call, but only the call of fclose.
  bool skipping() const { return skipping_; }
  void OnClosing();

  bool opened() const { return fd_ >= 0; }

  // While it is merging, the thread has a turn on its memory, and its signals are held back.
  bool merging() const { return merging_; }
  // The file on which the thread has a turn, and the one whose turn it must wait for; or none.
  std::string FileHeld() const;
  std::string FileAwaited() const { return asked_for_lock_ ? path_ : ""; }

 private:
  bool OnOpened(int64_t result);
  bool OnFirstWrite(const SystemCall& call);
  bool OnLocked();
  bool IsPlainRewrite() const;
  void BeginMerge();
  void EndMerge(bool is_complete);
  void Interrupt();
  void OnMapped();
  void Announce();
  void Identify(const format::RawHeader& header);
  void Conclude(std::optional<int> fatal_signal);
  bool ReadBack(events::Write& event);
  bool Explains(const events::Write& event) const;
  void NoteMisplacement(events::Write& event) const;
  events::Write WriteEvent(WriteOutcome outcome) const;
  void Emit(events::Write write) const;
  void LoseSight();
  Descriptor OpenFile() const;
  std::optional<StoredProfile> ReadFileAt(uint64_t start) const;
  bool FileIsReadableUpTo(uint64_t end) const;
  uint64_t Position() const;
  bool appends() const;

  Opening opening_;
  std::shared_ptr<AddressSpace> space_;
  ProfileFiles& files_;
  const Expectation& expectation_;
  std::vector<std::shared_ptr<LoadedImage>> candidates_;
  std::shared_ptr<LoadedImage> module_;  // Null while there are several candidates.
  bool is_profile_ = false;  // Known to be one: by its writer, its name or its first bytes.
  // Memory at the open, for as long as nothing else can have counted.
  std::optional<Counts> memory_;
  Counts at_open_;  // The same, whatever has happened since.
  int calls_seen_ = 0;
  std::shared_ptr<std::string> under_way_;

  int fd_ = -1;  // The thread's.
  FileId id_;
  std::string path_;
  std::optional<StoredProfile> before_;  // Read once the lock is held.
  bool asked_for_lock_ = false;
  bool tried_to_write_ = false;
  bool truncated_ = false;
  uint64_t written_ = 0;
  uint64_t start_ = 0;  // Where an append begins.
  int error_ = 0;
  bool merging_ = false;
  bool changing_file_ = false;  // By the system call that the thread is in.
  bool skipping_ = false;
  bool skipped_ = false;
  bool concluded_ = false;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_WRITE_WATCH_H_
