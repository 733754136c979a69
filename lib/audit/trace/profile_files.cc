#include "audit/trace/profile_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "audit/trace/tracee.h"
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

}  // namespace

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
  for (const std::string& id : instr::ReadBinaryIds(ids)) {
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

std::optional<Counts> StoredProfile::CountsFor(const Layout& layout) const {
  if (file_size == 0) return Counts();
  if (!counts || header->num_counters != layout.counters) return std::nullopt;
  return layout.WithoutTimestamps(*counts);
}

void ProfileFiles::Add(const std::string& path, std::shared_ptr<const Layout> layout) {
  files_.Use(path) = std::move(layout);
  if (files_.size() > kMostFilesFollowed) InspectOldest();
}

void ProfileFiles::Rename(Pid pid, const std::string& from, const std::string& to) {
  std::vector<std::string> moved;
  struct stat status = {};
  if (stat(to.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    for (const auto& [path, layout] : files_.entries()) {
      if (absl::StartsWith(path, from + "/")) moved.push_back(path);
    }
  } else if (Has(from) || Has(to)) {
    moved.push_back(from);
  }
  for (const std::string& path : moved) {
    const std::string target = to + path.substr(from.size());
    if (Has(path)) {
      std::shared_ptr<const Layout> layout = files_.Take(path).second;
      files_.Use(target) = std::move(layout);
    }
    sink_({.kind = EventKind::kRename, .pid = pid, .path = path, .to = target});
  }
}

void ProfileFiles::InspectOldest() {
  const auto [path, layout] = files_.TakeOldest();
  const Descriptor fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!fd.valid() && errno != ENOENT && errno != ENOTDIR) {
    return sink_({.kind = EventKind::kUnobserved, .reason = "cannot read " + path + " again"});
  }
  Event event{.kind = EventKind::kFile, .path = path, .removed = !fd.valid()};
  if (layout != nullptr && fd.valid()) {
    const StoredProfile stored = StoredProfile::Read(fd.get(), 0);
    event.size = stored.file_size;
    event.after = stored.CountsFor(*layout).value_or(Counts());
  } else if (fd.valid()) {
    event.size = lseek(fd.get(), 0, SEEK_END);
  }
  sink_(event);
}

void ProfileFiles::InspectAll() {
  while (!empty()) InspectOldest();
}

}  // namespace profvet::audit
