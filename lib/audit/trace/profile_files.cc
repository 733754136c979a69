#include "audit/trace/profile_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/threshold.h"
#include "instr/io/raw_segment.h"
#include "instr/io/sections.h"
#include "os/input_file.h"

namespace profvet::audit {
namespace {

// Valid until the next call.
Bytes ReadPiece(int fd, uint64_t offset, uint64_t size) {
  char* bytes = ScratchSpace(size);
  return {bytes, static_cast<size_t>(std::max<ssize_t>(pread(fd, bytes, size, offset), 0))};
}

bool IsInMemory(const std::string& path) {
  struct statfs system = {};
  return statfs(path.c_str(), &system) == 0 &&
         (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

}  // namespace

bool IsCollected(const std::string& path) { return absl::StrContains(path, "/profvet-inbox-"); }

StoredProfile StoredProfile::Read(int fd, uint64_t start) {
  StoredProfile stored;
  struct stat status = {};
  if (fstat(fd, &status) != 0) return stored;
  stored.file_size = status.st_size;
  const std::string head(ReadPiece(fd, start, 512));
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(head);
  if (!segment.ok()) return stored;
  const instr::RawSections& sections = segment->sections();
  stored.header = segment->header();
  stored.counters_offset = start + sections.counters.offset;
  Cursor ids = segment->CursorOver(sections.binary_ids);
  for (const std::string& id : instr::ReadRawBinaryIds(ids, segment->version())) {
    stored.build_id = absl::BytesToHexString(id);
  }
  // Old releases leave out the padding after the last section.
  const uint64_t end = std::max(sections.counters.end(), sections.names.end());
  if (start + end <= stored.file_size) {
    const Bytes counters = ReadPiece(fd, stored.counters_offset, sections.counters.size);
    stored.counts =
        segment->counter_size() == 1 ? CountsOfCoverageBytes(counters) : CountsOfWords(counters);
  }
  return stored;
}

std::optional<Counts> StoredProfile::CountsFor(const CounterMap& counter_map) const {
  if (file_size == 0) return Counts();
  if (!counts || header->num_counters != counter_map.num_counters()) return std::nullopt;
  return counter_map.WithoutTimestamps(*counts);
}

void ProfileFiles::Add(const std::string& path, FileId id,
                       std::shared_ptr<const CounterMap> counter_map) {
  if (const File* earlier = files_.Find(path); earlier != nullptr && earlier->id != id)
    HandOver(path);
  files_.Use(path) = {id, std::move(counter_map)};
  if (const std::string device = PrivateDevice(path); !device.empty())
    private_devices_.insert(device);
  if (files_.size() > Threshold(kMostFilesFollowed)) Inspect(files_.entries().front().first);
}

bool ProfileFiles::HandOver(const std::string& path) {
  if (!IsCollected(path) || !Has(path)) return false;
  sink_({events::HandOver{files_.Take(path).first}});
  return true;
}

void ProfileFiles::Rename(Pid pid, const std::string& from, const std::string& to) {
  if (HandOver(from)) return;
  std::vector<std::string> moved;
  struct stat status = {};
  if (Has(from) || Has(to)) {
    moved.push_back(from);
  } else if (stat(to.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) {
    for (const auto& [path, file] : files_.entries()) {
      if (absl::StartsWith(path, from + "/")) moved.push_back(path);
    }
  }
  for (const std::string& path : moved) {
    const std::string target = to + path.substr(from.size());
    if (Has(path)) {
      const File file = files_.Take(path).second;
      files_.Use(target) = file;
    }
    sink_({events::Rename{path, target}, pid});
  }
}

// Events know only renames, which replace what has the new name. So one of the two steps aside.
void ProfileFiles::Exchange(Pid pid, const std::string& one, const std::string& other) {
  const std::string aside = one + " (exchanged)";
  Rename(pid, one, aside);
  Rename(pid, other, one);
  Rename(pid, aside, other);
}

void ProfileFiles::Inspect(const std::string& name, Tid viewer) {
  if (HandOver(name)) return;
  const auto [path, file] = files_.Take(name);
  const std::shared_ptr<const CounterMap>& counter_map = file.counter_map;
  std::optional<std::string> source = path;
  if (!PrivateDevice(path).empty()) source = PathToPrivateFile(viewer, path);
  if (!source || (viewer != 0 && IsInMemory(*source))) {
    return sink_({events::Unobserved{
        path + " can be reached only inside a sandbox, and may be gone with it"}});
  }
  const Descriptor fd = OpenToInspect(*source, O_RDONLY);
  if (!fd.valid() && errno != ENOENT && errno != ENOTDIR) {
    return sink_({events::Unobserved{"cannot read " + path + " again"}});
  }
  events::File event{.path = path, .removed = !fd.valid()};
  if (counter_map != nullptr && fd.valid()) {
    const StoredProfile stored = StoredProfile::Read(fd.get(), 0);
    event.size = stored.file_size;
    event.after = stored.CountsFor(*counter_map).value_or(Counts());
  } else if (fd.valid()) {
    event.size = lseek(fd.get(), 0, SEEK_END);
  }
  sink_({std::move(event)});
}

void ProfileFiles::InspectDevice(const std::string& device, Tid viewer) {
  std::vector<std::string> names;
  for (const auto& [name, file] : files_.entries()) {
    if (PrivateDevice(name) == device) names.push_back(name);
  }
  for (const std::string& name : names) Inspect(name, viewer);
  private_devices_.erase(device);
}

void ProfileFiles::InspectAll() {
  while (!empty()) Inspect(files_.entries().front().first);
}

}  // namespace profvet::audit
