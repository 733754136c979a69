#include "collect/collector.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/threshold.h"
#include "collect/build_ids.h"
#include "collect/files.h"
#include "collect/receipts.h"
#include "collect/rules.h"
#include "instr/check/rules.h"
#include "instr/io/rules.h"
#include "instr/merge/rules.h"
#include "os/output_file.h"

namespace profvet::collect {
namespace {

// Bounds the memory and the disk that one commit takes when there is a backlog.
constexpr uint64_t kMostFilesInCommit = 64;

Finding RefusalOfPart(Finding finding) {
  if (finding.rule != &instr::kNeedsCorrelation) return finding;
  finding.remedy = "Resume with --binary, --debug-info or --debug-file-directory.";
  return finding;
}

Finding DescribeLoss(const NotedLoss& loss, const Folder& folder) {
  if (loss.rule == &kStillRunning) return StoppedWaiting();
  if (loss.rule == &kInboxUnreachable) {
    Finding finding(kInboxUnreachable, "cannot write to the inbox, so its counts are lost");
    finding.pid = LeadingNumber(loss.subject);
    return finding;
  }
  const std::string message =
      loss.rule == &kSharedPid ? "several processes may have used the name " + Quoted(loss.subject)
      : loss.subject == kWholeInbox
          ? "the inbox is gone, with whatever waited in it"
          : Quoted(loss.subject) + " in the inbox was deleted, or was not a plain file";
  return FileFinding(*loss.rule, folder.path(), message);
}

// Such a loss may be that of any number of processes, so there is no estimate for it.
void ChargeLosses(const std::vector<NotedLoss>& losses, const Folder& folder,
                  const ops::MergePolicy& policy, ops::MergeResult& merged) {
  for (const NotedLoss& loss : losses) {
    merged.examined.findings.Add(DescribeLoss(loss, folder));
    if (loss.rule == &kStillRunning || policy.most_loss >= 100) continue;
    Finding failure(check::kTooMuchLoss, "the loss is unknown, so --max-loss cannot be promised");
    failure.cause = std::string(loss.rule->meaning);
    failure.remedy = std::string(loss.rule->remedy);
    merged.failure = failure;
    merged.file.reset();
  }
}

}  // namespace

Finding StoppedWaiting() {
  return {kStillRunning, "stopped waiting for processes that the command left running"};
}

bool PatternHas(absl::string_view pattern, char specifier) {
  for (size_t at = pattern.find('%'); at < pattern.size(); at = pattern.find('%', at + 1)) {
    at = pattern.find_first_not_of("0123456789", at + 1);
    if (at >= pattern.size()) break;
    if (pattern[at] == specifier) return true;
  }
  return false;
}

bool IsNoteOnEncoding(const Finding& finding) {
  return finding.severity == Severity::kNote &&
         (finding.rule == &merge::kLeftOut || finding.rule == &merge::kVersionSkew);
}

Collector::Collector(Folder& folder, CollectorOptions options)
    : folder_(folder),
      options_(std::move(options)),
      open_to_all_users_(folder.inbox() && folder.inbox()->OpenToWorkers()),
      processes_(folder.resumed()),
      intake_(folder, PatternHas(options_.pattern, 'm')),
      // An earlier run's pattern is not known.
      backlog_(folder, processes_, folder.resumed() || PatternHas(options_.pattern, 'c')) {
  backlog_.Add(folder.left_waiting());
}

Status Collector::Step() {
  RETURN_IF_ERROR(LookAtProcesses());
  ASSIGN_OR_RETURN(const std::vector<std::string> taken, intake_.Take());
  backlog_.Add(taken);
  return CountAll(backlog_.PopComplete(), false);
}

Status Collector::LookAtProcesses() {
  if (!folder_.inbox()) return {};
  const Processes::Sighting sighting = processes_.Look(folder_.inbox()->drop(), open_to_all_users_,
                                                       PatternHas(options_.pattern, 'c'));
  if (sighting.pid_namespace) intake_.ExpectSharedPids();
  for (const pid_t pid : sighting.cut_off) {
    RETURN_IF_ERROR(folder_.Note({&kInboxUnreachable, absl::StrCat(pid)}));
  }
  return {};
}

Status Collector::CountAll(const std::vector<std::string>& names, bool is_last) {
  bool may_merge = true;
  for (auto name = names.begin(); name != names.end();) {
    State next = folder_.state();
    const uint64_t full = next.files + Threshold(kMostFilesInCommit);
    for (; name != names.end() && next.files < full; ++name) RETURN_IF_ERROR(Count(*name, next));
    if (next.files == folder_.state().files) continue;
    RETURN_IF_ERROR(CommitSums(next));
    if (is_last && name == names.end()) break;
    if (!may_merge || HeldBytes() <= std::max(options_.most_held_bytes, 4 * merged_bytes_))
      continue;
    const Status merged = MergePartsIntoOne();
    if (!is_last) RETURN_IF_ERROR(merged);
    may_merge =
        merged.ok();  // Every file must leave the inbox. The last merge will say what fails.
  }
  return {};
}

Status Collector::Count(const std::string& name, State& next) {
  ASSIGN_OR_RETURN(const InputFile input, InputFile::Open(folder_.PathOfWaiting(name)));
  ASSIGN_OR_RETURN(const Bytes file, buffer_.Read(input));
  const check::Examination examined =
      salvage::Examine(file, *layouts_, nullptr, {}, ops::RestorerOf(options_.correlator));
  const check::Retention& held = examined.retention;
  RETURN_IF_ERROR(AddReceipt(folder_, name, held.counts_kept + held.counts_lost));
  if (examined.needs_salvage || check::HasError(examined.findings)) {
    RETURN_IF_ERROR(intake_.Reconcile(name, std::nullopt));
    return folder_.SetAside(name, file);
  }
  RETURN_IF_ERROR(intake_.Reconcile(name, examined.flags.size()));
  RETURN_IF_ERROR(KeepSibling(file, examined.layouts));
  RETURN_IF_ERROR(Place(name, file, examined, next));
  ++next.files;
  next.counts += examined.retention.counts_kept;
  next.largest = std::max(next.largest, examined.retention.counts_kept);
  return {};
}

Status Collector::Place(const std::string& name, Bytes file, const check::Examination& examined,
                        State& next) {
  const double counts = examined.retention.counts_kept;
  // A file cannot be matched with a sum unless the layout of each of its profiles is known.
  if (examined.is_raw && examined.layouts.size() == examined.version_words.size()) {
    const auto running = sums_.find(examined.layouts);
    if (running != sums_.end() && running->second.sum.Add(file, counts)) {
      running->second.changed = true;
      next.spent.insert(name);
      return {};
    }
    std::optional<RawSum> sum = running == sums_.end() ? RawSum::Start(file, counts) : std::nullopt;
    if (sum) sums_.emplace(examined.layouts, RunningSum{*std::move(sum), name});
  }
  next.parts.insert(name);
  return folder_.Hold(name, file);
}

Status Collector::KeepSibling(Bytes file, const Layouts& layouts) {
  for (const auto& layout : layouts) {
    if (!have_sibling_.insert(layout).second) continue;
    const std::string path = absl::StrCat(folder_.Siblings(), "/", Md5Hash(layout->names()));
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
  request.correlator = options_.correlator;
  ASSIGN_OR_RETURN(std::set<std::string> ids, SavedBuildIds(folder_));
  if (!ids.empty()) {
    request.adjust = [&ids](instr::Profile& sum, Findings&) {
      ids.insert(sum.binary_ids.begin(), sum.binary_ids.end());
      sum.binary_ids.assign(ids.begin(), ids.end());
    };
  }
  ops::MergeResult merged = ops::Merge(request);
  if (merged.failure.ok() || !merged.inputs.empty()) return merged;
  // A run can lose too much without leaving any file. The caller has the causes to add.
  if (merged.failure.finding().rule == &check::kTooMuchLoss) return merged;
  return RefusalOfPart(merged.failure.finding());
}

Status Collector::MergePartsIntoOne() {
  ASSIGN_OR_RETURN(const ops::MergeResult merged,
                   MergeParts({.output = {.keep_vtable_names = true}}));
  RETURN_IF_ERROR(merged.failure);
  for (const Finding& finding : merged.findings.list()) {
    if (finding.rule == &merge::kLeftOut) {
      RETURN_IF_ERROR(SaveBuildIds(folder_, merged.profile.binary_ids));
    }
    if (!IsNoteOnEncoding(finding)) findings_.Add(finding);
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

Result<Collected> Collector::Finish(const ops::MergePolicy& policy, const ops::OutputShape& output,
                                    bool command_has_ended) {
  RETURN_IF_ERROR(TakeRest(command_has_ended));
  return Total(policy, output);
}

Status Collector::TakeRest(bool command_has_ended) {
  // After a step that failed, the sums in memory may hold files that were never committed.
  sums_.clear();
  if (!command_has_ended) RETURN_IF_ERROR(folder_.Note({&kStillRunning, kWholeInbox}));
  RETURN_IF_ERROR(folder_.Sweep());
  RETURN_IF_ERROR(intake_.TakeAll());
  ASSIGN_OR_RETURN(const std::vector<std::string> waiting, folder_.Waiting());
  RETURN_IF_ERROR(CountAll(waiting, true));
  RETURN_IF_ERROR(intake_.ReconcileStarts());
  if (command_has_ended) RETURN_IF_ERROR(folder_.CloseInbox(true));
  sums_.clear();
  return {};
}

Result<Collected> Collector::Total(const ops::MergePolicy& policy, const ops::OutputShape& output) {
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
  ASSIGN_OR_RETURN(const std::vector<NotedLoss> losses, folder_.NotedLosses());
  if (!losses.empty()) request.known_loss.unknown_in.push_back(folder_.path());
  request.known_loss.unknown_weight = losses.size();
  ASSIGN_OR_RETURN(collected.merged, MergeParts(std::move(request)));
  ChargeLosses(losses, folder_, policy, collected.merged);
  for (const Finding& finding : findings_.list()) collected.merged.findings.Add(finding);
  return collected;
}

}  // namespace profvet::collect
