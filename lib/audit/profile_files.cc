#include "audit/profile_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/input_file.h"
#include "instr/raw_segment.h"
#include "instr/sections.h"

namespace profvet::audit {
namespace {

std::string ReadPiece(int fd, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(pread(fd, bytes.data(), size, offset), 0));
  return bytes;
}

}  // namespace

StoredProfile StoredProfile::Read(int fd, uint64_t start) {
  StoredProfile stored;
  struct stat status = {};
  if (fstat(fd, &status) != 0) return stored;
  stored.file_size = status.st_size;
  const std::string head = ReadPiece(fd, start, 512);
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(head);
  if (!segment.ok()) return stored;
  const instr::RawSections& sections = segment->sections();
  stored.header = segment->header();
  stored.counters_offset = start + sections.counters.offset;
  Cursor ids = segment->CursorOver(sections.binary_ids);
  for (const std::string& id : instr::ReadBinaryIds(ids))
    stored.build_id = absl::BytesToHexString(id);
  // Old releases leave out the padding after the last section.
  const uint64_t end = std::max(sections.counters.end(), sections.names.end());
  if (start + end <= stored.file_size) {
    stored.counters = ReadPiece(fd, stored.counters_offset, sections.counters.size);
  }
  return stored;
}

std::optional<Counts> StoredProfile::CountsFor(const Layout& layout) const {
  if (file_size == 0) return Counts();
  if (!counters || counters->size() != layout.counters * layout.counter_size()) return std::nullopt;
  return layout.CountsOf(*counters);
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
