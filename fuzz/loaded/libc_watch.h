// Holds each of the runtime's system calls against the promises of docs/runtime.md. It also plays
// a system that interrupts calls, cuts writes short or lacks new calls, none of which may show.

#ifndef PROFVET_FUZZ_LOADED_LIBC_WATCH_H_
#define PROFVET_FUZZ_LOADED_LIBC_WATCH_H_

#include <map>
#include <set>

#include "fuzz/loaded/setting.h"

namespace profvet::fuzz::runtime_calls {

class LibcWatch {
 public:
  LibcWatch(const Setting& setting, uint64_t seed) : setting_(setting), random_(seed) {}

  void See(LibcCall& call);

  // The signal mask, the parent-death signal and whether the thread can be cancelled.
  static std::string ThreadState();
  bool HasDescriptors() const { return !descriptors_.empty(); }
  size_t mappings() const { return mappings_.size(); }
  // Without those that free memory.
  uint64_t calls() const { return calls_; }

  // Sees each call first, and may answer it. The kind is the function's name, with " log", " pipe",
  // " path" or " stderr" unless it is about a profile. Locks are "lock", "wait" and "unlock".
  std::function<void(LibcCall&, const std::string& kind)> trouble;
  bool cuts_writes = true;

 private:
  std::string KindOf(const LibcCall& call) const;
  void Judge(const LibcCall& call, const std::string& kind) const;
  void Hinder(LibcCall& call, const std::string& kind);
  void Note(LibcCall& call, const std::string& kind);

  const Setting& setting_;
  Random random_;
  std::map<int, std::string> descriptors_;  // With the end of their calls' kinds.
  std::set<int> locked_;
  std::map<int64_t, int64_t> mappings_;
  uint64_t calls_ = 0;
};

}  // namespace profvet::fuzz::runtime_calls

#endif  // PROFVET_FUZZ_LOADED_LIBC_WATCH_H_
