// The profiles that a traced run has written.

#ifndef PROFVET_AUDIT_TRACE_PROFILE_FILES_H_
#define PROFVET_AUDIT_TRACE_PROFILE_FILES_H_

#include <memory>
#include <optional>
#include <string>

#include "audit/ledger/event.h"
#include "audit/ledger/layout.h"
#include "audit/ledger/recent.h"
#include "format/raw.h"

namespace profvet::audit {

// The header and counters of one profile in a raw file. The rest is not read.
struct StoredProfile {
  static StoredProfile Read(int fd, uint64_t start);

  // Nothing unless it is whole, and has the counters of `layout`. An empty file has no counts.
  std::optional<Counts> CountsFor(const Layout& layout) const;

  uint64_t file_size = 0;
  std::optional<format::RawHeader> header;
  std::string build_id;  // In hex.
  uint64_t counters_offset = 0;
  std::optional<Counts> counts;
};

class ProfileFiles {
 public:
  explicit ProfileFiles(const EventSink& sink) : sink_(sink) {}

  bool empty() const { return files_.size() == 0; }
  bool Has(const std::string& path) { return files_.Find(path) != nullptr; }
  // `layout` is that of a pool file; null for one that is appended to.
  void Add(const std::string& path, std::shared_ptr<const Layout> layout);
  // After a file or folder was renamed.
  void Rename(Pid pid, const std::string& from, const std::string& to);
  // Gives a `file` event for each, and forgets them.
  void InspectAll();

 private:
  void InspectOldest();

  const EventSink& sink_;
  Recent<std::shared_ptr<const Layout>> files_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_PROFILE_FILES_H_
