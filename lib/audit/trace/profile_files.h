// The profiles that a traced run has written.

#ifndef PROFVET_AUDIT_TRACE_PROFILE_FILES_H_
#define PROFVET_AUDIT_TRACE_PROFILE_FILES_H_

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "audit/ledger/counter_map.h"
#include "audit/ledger/event.h"
#include "audit/ledger/recent.h"
#include "audit/trace/file_view.h"
#include "format/raw.h"

namespace profvet::audit {

// The header and counters of one profile in a raw file. The rest is not read.
struct StoredProfile {
  static StoredProfile Read(int fd, uint64_t start);

  // Nothing unless it is whole, and has the counters of `counter_map`. An empty file has no counts.
  std::optional<Counts> CountsFor(const CounterMap& counter_map) const;

  uint64_t file_size = 0;
  std::optional<format::RawHeader> header;
  std::string build_id;  // In hex.
  uint64_t counters_offset = 0;
  std::optional<Counts> counts;
};

// Whether the file is in the inbox of a `profvet collect`, which may take it at any time.
bool IsCollected(const std::string& path);

class ProfileFiles {
 public:
  explicit ProfileFiles(const EventSink& sink) : sink_(sink) {}

  bool empty() const { return files_.size() == 0; }
  bool Has(const std::string& path) { return files_.Find(path) != nullptr; }
  // `counter_map` is that of a pool file; null for one that is appended to.
  void Add(const std::string& path, FileId id, std::shared_ptr<const CounterMap> counter_map);
  // After a file or folder was renamed.
  void Rename(Pid pid, const std::string& from, const std::string& to);
  // After two swapped names.
  void Exchange(Pid pid, const std::string& one, const std::string& other);
  // Stops following the file if it is collected. False if it is not.
  bool HandOver(const std::string& path);

  // The devices that have private files.
  const std::set<std::string>& private_devices() const { return private_devices_; }
  // Both give a `file` event for each file, and forget it. `viewer` has the device mounted.
  void InspectDevice(const std::string& device, Tid viewer);
  void InspectAll();

 private:
  struct File {
    FileId id;
    std::shared_ptr<const CounterMap> counter_map;
  };

  void Inspect(const std::string& name, Tid viewer = 0);

  const EventSink& sink_;
  Recent<File> files_;
  std::set<std::string> private_devices_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_PROFILE_FILES_H_
