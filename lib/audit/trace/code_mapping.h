// The files that a process has mapped as code, and how the audit can open the very same ones.

#ifndef PROFVET_AUDIT_TRACE_CODE_MAPPING_H_
#define PROFVET_AUDIT_TRACE_CODE_MAPPING_H_

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "audit/trace/file_view.h"

namespace profvet::audit {

// An executable line of /proc/PID/maps.
struct CodeMapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  FileId file;
  std::string path;  // Without " (deleted)".
};

std::vector<CodeMapping> CodeMappings(const std::string& maps);

// A path that the audit can open, and the status of the file there.
struct FoundFile {
  static std::optional<FoundFile> At(std::string path);

  // Differs between any two files, also if one takes over the inode of the other.
  using Version = std::tuple<FileId, int64_t, int64_t, int64_t>;
  Version version() const {
    return {FileId::Of(status), status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  }

  std::string path;
  struct stat status = {};
};

class MappedFileFinder {
 public:
  // Also finds a file that was deleted or replaced, or that is in another root or mount namespace.
  std::optional<FoundFile> Find(Tid tid, const CodeMapping& mapping);

 private:
  std::optional<FoundFile> Try(std::string path, const CodeMapping& mapping);

  std::map<FoundFile::Version, FileId> ids_in_maps_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_CODE_MAPPING_H_
