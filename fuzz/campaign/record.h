// What a campaign leaves behind: a folder for each new finding, and a JSON report, which a later
// campaign can take as its baseline.

#ifndef PROFVET_FUZZ_CAMPAIGN_RECORD_H_
#define PROFVET_FUZZ_CAMPAIGN_RECORD_H_

#include <set>
#include <string>

#include "fuzz/campaign/campaign.h"

namespace profvet::fuzz {

inline constexpr char kCampaignReportName[] = "findings.json";

absl::string_view StandingName(Standing standing);

// It also lists what the baseline knows and this campaign did not meet, so that nothing is
// forgotten when each night's report is the next night's baseline.
std::string CampaignJson(const Subject& subject, const CampaignOptions& options,
                         const Campaign& campaign);

// The findings of such a report, except those that were only allowed.
Result<std::set<DefectKey>> ReadBaseline(const std::string& path);

// Makes the folder and those above it, and fails if nothing can be written there.
Status PrepareFolder(const std::string& folder);

// Writes FOLDER/ID/ whole, in place of any earlier one: the files, reproduce.sh and report.txt.
Status WriteDefectFolder(const std::string& folder, const Subject& subject,
                         const DefectGroup& group);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_CAMPAIGN_RECORD_H_
