#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "os/parallel.h"

namespace profvet::fuzz {
namespace {

Standing StandingOf(const Defect& defect, const CampaignOptions& options) {
  const std::set<std::string>& allowed = options.allowed;
  if (allowed.contains(defect.kind) ||
      (!defect.erratum.empty() &&
       (allowed.contains(defect.erratum) || allowed.contains(kAllErrata)))) {
    return Standing::kAllowed;
  }
  return options.baseline.contains({defect.kind, defect.cause}) ? Standing::kKnown : Standing::kNew;
}

size_t SizeOf(const Defect& defect) {
  size_t size = 0;
  for (const auto& [name, content] : defect.reproducer.files) size += content.size();
  return size;
}

class Campaigner {
 public:
  Campaigner(const Subject& subject, const CampaignOptions& options)
      : subject_(subject), options_(options) {}

  Result<Campaign> Run() {
    for (unsigned i = 0; i < options_.threads; ++i) {
      ASSIGN_OR_RETURN(Scratch scratch, Scratch::Make(options_.limits));
      scratches_.push_back(std::move(scratch));
    }
    ParallelFor(options_.threads, options_.threads,
                [&](size_t, unsigned worker) { Search(scratches_[worker]); });
    campaign_.interrupted = Stopped() || !campaign_.failure.ok();
    for (auto& [key, group] : groups_) campaign_.groups.push_back(std::move(group));
    if (!campaign_.interrupted) MinimiseNewGroups();
    return std::move(campaign_);
  }

 private:
  bool Stopped() const { return options_.limits.stop != nullptr && *options_.limits.stop != 0; }

  std::optional<uint64_t> NextRun() {
    const std::scoped_lock lock(mutex_);
    // A campaign without a single run would be clean for no reason.
    const bool late =
        next_run_ > 0 && options_.search_time && Clock::now() - began_ >= *options_.search_time;
    if (late || next_run_ == options_.runs || Stopped() || !campaign_.failure.ok())
      return std::nullopt;
    return next_run_++;
  }

  void Search(const Scratch& scratch) {
    while (const std::optional<uint64_t> run = NextRun()) {
      Random random(Md5Hash(absl::StrCat(options_.seed, "/", *run)));
      const Status cleared = scratch.Clear();
      Result<RunResult> result = cleared.ok() ? subject_.Run(random, scratch) : cleared;
      const std::scoped_lock lock(mutex_);
      if (Stopped()) return;
      if (result.ok()) {
        Record(*run, *std::move(result));
      } else if (campaign_.failure.ok()) {
        campaign_.failure = result.status();
      }
    }
  }

  void Record(uint64_t run, RunResult result) {
    ++campaign_.runs;
    campaign_.excused += result.excused ? 1 : 0;
    ++campaign_.activities[result.activity];
    for (Defect& defect : result.defects) {
      // Reports are JSON, which holds only valid text, and a baseline must match what it stored.
      defect.cause = Printable(defect.cause);
      DefectGroup& group = groups_[{defect.kind, defect.cause}];
      const bool first = group.count++ == 0;
      group.first_run = first ? run : std::min(group.first_run, run);
      if (!first && std::pair(SizeOf(group.defect), group.run) < std::pair(SizeOf(defect), run))
        continue;
      group.standing = StandingOf(defect, options_);
      group.defect = std::move(defect);
      group.run = run;
    }
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - began_);
    Tell(absl::StrCat("fuzzing: ", seconds.count(), " s, ", Plural(campaign_.runs, "run"), ", ",
                      Plural(groups_.size(), "finding")));
  }

  void MinimiseNewGroups() {
    std::vector<DefectGroup*> todo;
    for (DefectGroup& group : campaign_.groups) {
      if (group.standing == Standing::kNew && group.defect.minimise) todo.push_back(&group);
    }
    const Clock::time_point start = Clock::now();
    ParallelFor(todo.size(), options_.threads, [&](size_t index, unsigned worker) {
      Clock::time_point deadline = Clock::time_point::max();
      if (options_.shrink_time) {
        // Each gets an equal share of the time that is left.
        const Clock::time_point now = Clock::now();
        const int64_t rounds = (todo.size() - index + options_.threads - 1) / options_.threads;
        deadline = now + (start + *options_.shrink_time - now) / rounds;
      }
      const auto give_up = [&] { return Stopped() || Clock::now() >= deadline; };
      if (give_up()) return;
      DefectGroup& group = *todo[index];
      const Status cleared = scratches_[worker].Clear();
      Result<Reproducer> smaller =
          cleared.ok() ? group.defect.minimise(scratches_[worker], give_up) : cleared;
      group.minimised = smaller.ok() && !give_up();
      const std::scoped_lock lock(mutex_);
      // If minimising fails, the finding still stands with its first reproducer.
      if (smaller.ok()) group.defect.reproducer = *std::move(smaller);
      Tell(absl::StrCat("minimising: ", index + 1, "/", todo.size()));
    });
  }

  void Tell(const std::string& line) const {
    if (options_.on_progress) options_.on_progress(line);
  }

  const Subject& subject_;
  const CampaignOptions& options_;
  const Clock::time_point began_ = Clock::now();
  std::vector<Scratch> scratches_;

  std::mutex mutex_;  // For all that follows.
  uint64_t next_run_ = 0;
  std::map<DefectKey, DefectGroup> groups_;
  Campaign campaign_;
};

}  // namespace

std::string DefectGroup::Id() const {
  return absl::StrCat(defect.kind, "-", absl::Hex(Md5Hash(defect.cause) >> 32, absl::kZeroPad8));
}

uint64_t Campaign::Count(Standing standing) const {
  return std::ranges::count(groups, standing, &DefectGroup::standing);
}

Result<Campaign> RunCampaign(const Subject& subject, const CampaignOptions& options) {
  return Campaigner(subject, options).Run();
}

}  // namespace profvet::fuzz
