#include "collect/collector.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "instr/io/rules.h"
#include "instr/merge/rules.h"
#include "os/output_file.h"

namespace profvet::collect {
namespace {

// Bounds the memory and the disk that one commit takes when there is a backlog.
constexpr uint64_t kMostFilesInCommit = 64;

Finding RefusalOfPart(Finding finding, const Folder& folder) {
  if (finding.rule != &instr::kNeedsCorrelation) return finding;
  finding.message += "; collect does not take correlated profiles";
  finding.remedy =
      absl::StrCat("Run `profvet merge ", ShellQuote(folder.Held("")),
                   " -o FILE` with --binary-file or --debug-info. It holds all intact counts.");
  return finding;
}

}  // namespace

Status Collector::CountWaiting(bool all) {
  RETURN_IF_ERROR(folder_.Take(all));
  ASSIGN_OR_RETURN(const std::vector<std::string> waiting, folder_.Waiting());
  for (auto name = waiting.begin(); name != waiting.end();) {
    State next = folder_.state();
    for (; name != waiting.end() && next.files < folder_.state().files + kMostFilesInCommit;
         ++name) {
      if (all || HasNoWriter(folder_.Held(*name))) RETURN_IF_ERROR(Count(*name, next));
    }
    if (next.files == folder_.state().files) continue;
    RETURN_IF_ERROR(CommitSums(next));
    const bool last_merge_follows = all && name == waiting.end();
    if (!last_merge_follows &&
        HeldBytes() > std::max(options_.most_held_bytes, 4 * merged_bytes_)) {
      RETURN_IF_ERROR(MergePartsIntoOne());
    }
  }
  return {};
}

Status Collector::Count(const std::string& name, State& next) {
  ASSIGN_OR_RETURN(const InputFile input, InputFile::Open(folder_.Held(name)));
  ASSIGN_OR_RETURN(const Bytes file, buffer_.Read(input));
  const check::Examination examined = check::Examine(file, *layouts_, nullptr);
  if (examined.needs_salvage || check::HasError(examined.findings)) return folder_.SetAside(name);
  RETURN_IF_ERROR(KeepSibling(file, examined.layouts));
  Place(name, file, examined, next);
  ++next.files;
  next.counts += examined.yield.counts_kept;
  next.largest = std::max(next.largest, examined.yield.counts_kept);
  return {};
}

void Collector::Place(const std::string& name, Bytes file, const check::Examination& examined,
                      State& next) {
  const double counts = examined.yield.counts_kept;
  // A profile whose layout drew a finding is not among the layouts, so nothing identifies it.
  if (examined.is_raw && examined.layouts.size() == examined.version_words.size()) {
    const auto running = sums_.find(examined.layouts);
    if (running != sums_.end() && running->second.sum.Add(file, counts)) {
      running->second.changed = true;
      next.spent.insert(name);
      return;
    }
    std::optional<RawSum> sum = running == sums_.end() ? RawSum::Start(file, counts) : std::nullopt;
    if (sum) sums_.emplace(examined.layouts, RunningSum{*std::move(sum), name});
  }
  next.parts.insert(name);
}

Status Collector::KeepSibling(Bytes file, const Layouts& layouts) {
  for (const auto& layout : layouts) {
    if (!have_sibling_.insert(layout).second) continue;
    const std::string path = absl::StrCat(folder_.Siblings(), "/", Md5Hash(layout->names));
    if (sibling_bytes_ > options_.most_held_bytes || access(path.c_str(), F_OK) == 0) continue;
    sibling_bytes_ += file.size();
    have_sibling_.insert(layouts.begin(), layouts.end());
    return WriteFile(path, file);
  }
  return {};
}

Status Collector::CommitSums(State& next) {
  for (auto& [layouts, running] : sums_) {
    if (!std::exchange(running.changed, false)) continue;
    next.parts.erase(running.part);
    next.spent.insert(running.part);
    ASSIGN_OR_RETURN(running.part, folder_.WriteSum(running.sum.bytes()));
    next.parts.insert(running.part);
  }
  return folder_.Commit(next);
}

uint64_t Collector::HeldBytes() const {
  uint64_t total = 0;
  for (const std::string& name : folder_.state().parts) {
    struct stat file{};
    if (stat(folder_.Held(name).c_str(), &file) == 0) total += file.st_size;
  }
  return total;
}

Result<ops::MergeResult> Collector::MergeParts(ops::MergeRequest request) {
  for (const std::string& name : folder_.state().parts) {
    request.trusted.inputs.push_back({folder_.Held(name)});
  }
  request.options.threads = options_.threads;
  ops::MergeResult merged = ops::Merge(request);
  if (merged.failure.ok() || !merged.inputs.empty()) return merged;
  return RefusalOfPart(merged.failure.finding(), folder_);
}

Status Collector::MergePartsIntoOne() {
  ASSIGN_OR_RETURN(const ops::MergeResult merged,
                   MergeParts({.output = {.keep_vtable_names = true}}));
  RETURN_IF_ERROR(merged.failure);
  for (const Finding& finding : merged.findings.list()) {
    // An encoding's notes say what the final one will say again.
    if (finding.rule != &merge::kLeftOut && finding.rule != &merge::kVersionSkew) {
      findings_.Add(finding);
    }
  }
  const std::string& file = *merged.file;
  ASSIGN_OR_RETURN(const std::string name, folder_.WriteSum(file));
  State next = folder_.state();
  next.parts = {name};
  merged_bytes_ = file.size();
  sums_.clear();
  have_sibling_.clear();
  layouts_ = std::make_unique<check::LayoutCache>();
  return folder_.Commit(std::move(next));
}

Result<Collected> Collector::Finish(const ops::MergePolicy& policy,
                                    const ops::OutputShape& output) {
  // A step that failed has left the running sums ahead of the state.
  sums_.clear();
  RETURN_IF_ERROR(folder_.Sweep());
  RETURN_IF_ERROR(CountWaiting(true));
  sums_.clear();

  const State& state = folder_.state();
  ASSIGN_OR_RETURN(const std::vector<std::string> damaged, ListFiles(folder_.Damaged()));
  Collected collected;
  collected.files = state.files + damaged.size();
  ops::MergeRequest request{
      .trusted = {.name = folder_.path(), .detail = Plural(state.files, "intact file")},
      .known_loss = {.kept = state.counts, .largest_input = state.largest},
      .policy = policy,
      .binaries = options_.binaries,
      .siblings = {folder_.Siblings()},
      .output = output};
  request.policy.failure_mode = FailureMode::kWarn;
  for (const std::string& path : damaged) request.inputs.push_back({path});
  ASSIGN_OR_RETURN(collected.merged, MergeParts(std::move(request)));
  for (const Finding& finding : findings_.list()) collected.merged.findings.Add(finding);
  return collected;
}

}  // namespace profvet::collect
