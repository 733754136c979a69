// A campaign tries one subject on many seeded cases, groups what goes wrong by cause, and minimises
// one case for each group.

#ifndef PROFVET_FUZZ_CAMPAIGN_CAMPAIGN_H_
#define PROFVET_FUZZ_CAMPAIGN_CAMPAIGN_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "fuzz/campaign/subject.h"

namespace profvet::fuzz {

// A kind and a cause.
using DefectKey = std::pair<std::string, std::string>;

// In --allow, it stands for every erratum.
inline constexpr char kAllErrata[] = "errata";

struct CampaignOptions {
  uint64_t seed = 0;
  // The search ends at the first of these two. Run N is the same whatever they and `threads` are.
  uint64_t runs = UINT64_MAX;
  std::optional<Clock::duration> search_time;
  // For all groups together. Without it, each is minimised to the end.
  std::optional<Clock::duration> shrink_time;
  unsigned threads = 1;
  RunLimits limits;  // For each command. Its `stop` also ends the campaign.
  std::set<DefectKey> baseline;
  std::set<std::string> allowed;  // Kinds and errata.
  // Given a short line, from one thread at a time.
  std::function<void(const std::string&)> on_progress;
};

// Only a new defect fails the campaign.
enum class Standing { kNew, kKnown, kAllowed };

struct DefectGroup {
  Defect defect;     // The one with the smallest files, and of those the earliest.
  uint64_t run = 0;  // That one's.
  uint64_t first_run = 0;
  uint64_t count = 0;
  Standing standing = Standing::kNew;
  bool minimised = false;  // Minimising ran to its end.

  // "crash-1f0c9a2e": the same for the same kind and cause.
  std::string Id() const;
};

struct Campaign {
  uint64_t runs = 0;
  uint64_t excused = 0;  // Of those runs.
  std::map<std::string, uint64_t> activities;
  std::vector<DefectGroup> groups;  // By kind, then cause.
  bool interrupted = false;         // Before the search had ended.
  Status failure;                   // Of the run that interrupted it, if one did.

  uint64_t Count(Standing standing) const;
};

Result<Campaign> RunCampaign(const Subject& subject, const CampaignOptions& options);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_CAMPAIGN_CAMPAIGN_H_
