// ListFiles of os/input_file.h.

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "os/input_file.h"

namespace profvet {
namespace {

// Links that fork and join again double the number of ways with each level.
constexpr int kMostWaysToOneFolder = 100;

struct FolderEntry {
  std::string path;
  unsigned char type;  // As readdir gives it.
};

// The folder is closed before those below it are opened, so a tree of any depth needs one
// descriptor.
Result<std::vector<FolderEntry>> EntriesOf(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (stream == nullptr) return ErrnoFinding(folder, "list the folder");
  const absl::string_view slash = absl::EndsWith(folder, "/") ? "" : "/";
  std::vector<FolderEntry> entries;
  for (errno = 0; const dirent* entry = readdir(stream.get()); errno = 0) {
    const absl::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    entries.push_back({absl::StrCat(folder, slash, name), entry->d_type});
  }
  if (errno != 0) return ErrnoFinding(folder, "list the folder");
  return entries;
}

struct FolderWalk {
  struct Visit {
    std::string first_path;
    int ways = 0;
    bool in_progress = false;
  };

  bool each_folder_once = false;
  bool met_cycle = false;
  std::vector<std::string> files;
  std::vector<Finding> warnings;
  std::map<std::pair<dev_t, ino_t>, Visit> visits;

  Status AddFolder(const std::string& path, const struct stat& info) {
    Visit& visit = visits.try_emplace({info.st_dev, info.st_ino}, Visit{path}).first->second;
    met_cycle |= visit.in_progress;
    if (met_cycle) return {};
    if (++visit.ways > 1) {
      const std::string same = "is the same folder as " + visit.first_path;
      if (each_folder_once) {
        warnings.push_back(FileFinding(kSkippedEntry, path, same + ", which is read once"));
        return {};
      }
      if (visit.ways > kMostWaysToOneFolder) {
        Finding finding = FileFinding(
            kLimitExceeded, visit.first_path,
            absl::StrCat("links lead to this folder in more than ", kMostWaysToOneFolder, " ways"));
        finding.cause = "The folder would count once for each way.";
        finding.remedy = "Remove the links, or name the folders that hold the files.";
        return finding;
      }
      warnings.push_back(FileFinding(kRepeatedFolder, path, same));
    }
    Result<std::vector<FolderEntry>> entries = EntriesOf(path);
    if (!entries.ok()) return visits.size() == 1 ? entries.status() : Unreadable(entries.finding());
    // Real folders go before links, so that files are known by their real paths where possible.
    std::ranges::sort(*entries, {}, [](const FolderEntry& entry) {
      return std::pair(entry.type == DT_LNK, absl::string_view(entry.path));
    });
    visit.in_progress = !each_folder_once;
    for (FolderEntry& entry : *entries) RETURN_IF_ERROR(AddEntry(std::move(entry)));
    visit.in_progress = false;
    return {};
  }

  Status AddEntry(FolderEntry entry) {
    struct stat info{};
    if (entry.type != DT_REG && stat(entry.path.c_str(), &info) != 0) {
      if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP) {
        return Unreadable(ErrnoFinding(entry.path, "open"));
      }
      warnings.push_back(FileFinding(kSkippedEntry, entry.path, "is a link that leads nowhere"));
    } else if (entry.type == DT_REG || S_ISREG(info.st_mode)) {
      files.push_back(std::move(entry.path));
    } else if (S_ISDIR(info.st_mode)) {
      return AddFolder(entry.path, info);
    } else {
      warnings.push_back(
          FileFinding(kSkippedEntry, entry.path, "is a pipe, socket or device, not a file"));
    }
    return {};
  }

  Status Unreadable(const Finding& why) {
    if (why.rule == &kOutOfResources) return why;
    warnings.push_back(FileFinding(kUnreadableFolder, why.file, why.message));
    return {};
  }
};

}  // namespace

Result<std::vector<std::string>> ListFiles(const std::string& path, Findings* warnings) {
  if (path == "-") return std::vector{path};
  struct stat info{};
  const std::optional<int> named = DescriptorNamedBy(path);
  if ((named ? fstat(*named, &info) : stat(path.c_str(), &info)) != 0) {
    return ErrnoFinding(path, "open");
  }
  if (!S_ISDIR(info.st_mode)) return std::vector{path};
  FolderWalk walk;
  RETURN_IF_ERROR(walk.AddFolder(path, info));
  // LLVM goes round a cycle until the kernel refuses, and counts each file some 40 times. With no
  // answer to agree with, each folder counts once.
  if (walk.met_cycle) {
    walk = {.each_folder_once = true};
    RETURN_IF_ERROR(walk.AddFolder(path, info));
  }
  for (Finding& warning : walk.warnings) {
    if (warnings != nullptr) {
      warnings->Add(std::move(warning));
    } else if (warning.rule == &kUnreadableFolder) {
      return FileFinding(kIoError, warning.file, warning.message);
    }
  }
  std::ranges::sort(walk.files);
  return std::move(walk.files);
}

}  // namespace profvet
