// Which kind a file is. A family is the formats that hold one kind of data, with what check,
// explain, diff, blame, salvage and reduce do for them.

#ifndef PROFVET_OPS_FAMILY_H_
#define PROFVET_OPS_FAMILY_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnosis.h"
#include "base/status.h"
#include "ops/comparison.h"

namespace profvet::correlate {
class Correlator;
}

namespace profvet::ops {

// The family that is surest gets the file.
enum class Likeness {
  kNone,
  kFaint,   // Only the file name fits, or it is text of some sort.
  kLikely,  // The format has no magic number, but the first fields or lines make sense.
  kCertain  // The magic number.
};

inline constexpr size_t kSniffedBytes = 4096;

// Every path below is a file that can be opened and read more than once, so a family may stream.

struct CheckRequest {
  std::vector<std::string> paths;     // All of this family, so that they can be compared.
  std::vector<std::string> binaries;  // --binary
  unsigned threads = 1;
  std::function<void()> on_file;  // May be called, from any thread, once for each file.
  std::function<void(Comparison)> on_comparison;  // Called if the files were held against binaries.
};

struct ExplainRequest {
  std::string path;
  std::optional<FunctionQuery> function;  // Map only what belongs to it.
  int depth = 1;                          // Deeper entries are not shown, so need not be made.
  std::vector<std::string> binaries;
};

struct SalvageRequest {
  std::vector<std::string> paths;
  std::string output;
  std::vector<std::string> binaries;
  std::vector<std::string> siblings;  // Intact files that lend their layout, but no counts.
  unsigned threads = 1;
  std::function<void()> on_file;  // May be called, from any thread, twice for each file.
  std::shared_ptr<const correlate::Correlator> correlator;  // See MergeRequest.
};

// Gives what one file holds for the functions in question. Called from several threads.
using ShareFinder = std::function<Result<std::vector<Share>>(Bytes file)>;

// The first four hooks are required. If another is null, its command does without it, or says that
// it does not apply. Damage in an input goes into `findings`; a failed Status means that the job
// could not be done.
struct Family {
  absl::string_view name;  // Plural, for messages: "sample profiles".
  // `head` is the first kSniffedBytes, or the whole file if it is shorter.
  Likeness (*sniff)(absl::string_view path, Bytes head) = nullptr;
  Status (*check)(const CheckRequest& request, Findings& findings) = nullptr;
  // `findings` starts empty, and need not name the file.
  Status (*explain)(const ExplainRequest& request, MapSink sink, Findings& findings) = nullptr;
  Status (*diff)(const std::string& left, const std::string& right, DifferenceSink sink,
                 Findings& warnings) = nullptr;
  // Which LLVM releases and tools read the file. Empty if damage hides that.
  Result<std::string> (*readers)(const std::string& path) = nullptr;
  ShareFinder (*blame)(const FunctionQuery& function) = nullptr;
  // Writes the output, unless nothing could be recovered.
  Result<SalvageReport> (*salvage)(const SalvageRequest& request) = nullptr;
  // Shrinks `file` by its structure. Returns the last candidate that `still_fails`, or `file`.
  std::string (*reduce)(std::string file, absl::FunctionRef<bool(Bytes)> still_fails,
                        absl::FunctionRef<bool()> give_up) = nullptr;
};

// Null if no family claims the file.
const Family* Sniff(absl::string_view path, Bytes head);

// The first kSniffedBytes of a file.
Result<std::string> ReadHead(const std::string& path);

// Fails with `unknown-format` or `empty-file` if no family claims it.
Result<const Family*> FamilyOf(const std::string& path);

struct SortedFiles {
  struct Group {
    const Family* family;
    std::vector<std::string> paths;
  };

  std::vector<Group> groups;
  std::vector<Finding> unclaimed;  // One for each file that has no family.
  size_t total = 0;
  Findings warnings;  // About the folders.
};

// The files at or below `paths`, by family. Fails if there is none, if a folder cannot be
// listed, or if a resource runs out.
Result<SortedFiles> SortByFamily(const std::vector<std::string>& paths);

// The one group of `files`. Fails if there are none or several.
Result<SortedFiles::Group> OnlyGroup(const SortedFiles& files);

// "COMMAND does not apply to FAMILY".
Finding DoesNotApply(absl::string_view command, const Family& family);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_FAMILY_H_
