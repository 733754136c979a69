#include "instr/salvage/loss.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "instr/check/rules.h"

namespace profvet::salvage {
namespace {

// %m expands to a long decimal signature, an underscore and the number within the pool.
bool IsNamedLikePoolFile(absl::string_view path) {
  constexpr size_t kShortestSignature = 12;
  path.remove_prefix(path.rfind('/') + 1);
  size_t digits = 0;
  for (size_t i = 0; i + 1 < path.size(); ++i) {
    if (digits >= kShortestSignature && path[i] == '_' && absl::ascii_isdigit(path[i + 1])) {
      return true;
    }
    digits = absl::ascii_isdigit(path[i]) ? digits + 1 : 0;
  }
  return false;
}

// Never rounds a loss to none, or a part to all.
std::string PercentText(double percent) {
  if (percent > 99.9 && percent < 100) return "over 99.9%";
  return percent > 0 && percent < 0.001 ? "under 0.001%" : absl::StrFormat("%.3g%%", percent);
}

}  // namespace

void Loss::Add(const std::string& path, const check::Retention& retention, uint64_t weight) {
  const auto scale = static_cast<double>(weight);
  kept += scale * retention.counts_kept;
  lost += scale * (retention.counts_lost + retention.counts_estimated);
  estimated += scale * retention.counts_estimated;
  largest_input = std::max(largest_input, retention.counts_kept + retention.counts_lost);
  if (!retention.counts_unknown) return;
  unknown_in.push_back(path);
  unknown_weight += scale;
}

double Loss::Percent(bool guess) const {
  const double charged = lost + (guess ? unknown_weight * largest_input : 0);
  // Rounding can carry the quotient just past 100.
  return charged == 0 ? 0 : std::min(100 * charged / (kept + charged), 100.0);
}

std::string Loss::Describe() const {
  if (unknown_in.empty() && lost == 0) return "no counts are lost";
  const std::string share =
      absl::StrCat(estimated > 0 ? "an estimated " : "", PercentText(Percent()));
  if (unknown_in.empty()) return absl::StrCat(share, " of the counts are lost");
  return absl::StrCat("the loss is unknown: ", Plural(unknown_in.size(), "file"),
                      " held counts that cannot be read",
                      lost > 0 ? absl::StrCat("; of the other counts, ", share, " are lost") : "");
}

Status Loss::Within(double most_percent, bool guess) const {
  if (most_percent >= 100) return {};
  const std::string limit = absl::StrFormat("--max-loss=%g", most_percent);
  if (Percent() > most_percent) {
    return Finding(check::kTooMuchLoss,
                   absl::StrCat(PercentText(Percent()), " of the counts are lost, above ", limit));
  }
  for (const std::string& path : unknown_in) {
    const bool pool = IsNamedLikePoolFile(path);
    if (guess && !pool && largest_input > 0) continue;
    Finding finding(check::kTooMuchLoss, absl::StrCat("how much this file held is unknown, so ",
                                                      limit, " cannot be promised"));
    if (pool) {
      finding.cause = "It is named like a %m pool file, which can hold most of a run.";
    } else if (!guess) {
      finding.remedy =
          "If each file holds one process, --unknown-loss=estimate counts it as the largest input.";
    }
    return Status(finding).In(path);
  }
  if (Percent(guess) <= most_percent) return {};
  return Finding(check::kTooMuchLoss, absl::StrCat("by estimate, ", PercentText(Percent(guess)),
                                                   " of the counts are lost, above ", limit));
}

}  // namespace profvet::salvage
